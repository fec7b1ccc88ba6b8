import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from oof.models.kernel_ridge import calibrate, rbf, solve_dual
from oof.targets import TARGETS


def test_the_solve_matches_scikit_learn_with_weights():
    rng = np.random.default_rng(0)
    x, new, y = rng.normal(size=(50, 4)), rng.normal(size=(9, 4)), rng.normal(size=(50, 2))
    weights = rng.uniform(0.2, 3, 50)
    peer = KernelRidge(0.3, kernel="rbf", gamma=0.25).fit(x, y, sample_weight=weights)
    ours = rbf(new, x, 0.25) @ solve_dual(rbf(x, x, 0.25), y, 0.3 / weights)
    np.testing.assert_allclose(ours, peer.predict(new), atol=1e-4)


def test_calibration_is_a_logistic_regression_on_the_score():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 1))
    y = (rng.logistic(size=scores.shape) < 1.5 * scores - 1).astype(float)
    peer = LogisticRegression(C=1e6).fit(scores, y[:, 0])
    slope, bias = calibrate(scores, y, np.ones_like(y), TARGETS["binary"], y.mean(axis=0))
    np.testing.assert_allclose([slope, *bias], [*peer.coef_[0], *peer.intercept_], atol=0.01)
