import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from oof.errors import OutfoldError
from oof.models.estimator.encoding import fit_scaler
from oof.models.estimator.fitting import fit_heads, predict_heads
from oof.serialisation import load_estimator, save_estimator
from oof.tables.storage import read_vectors
from oof.targets import TARGETS, Truth

X = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fitted(estimator, y, target, **more):
    truth = Truth([], (), y.astype(np.float32), TARGETS[target], **more)
    heads = fit_heads("here", estimator, X, truth, np.arange(len(X)))
    return predict_heads(heads, X, truth.target, y.shape[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "sklearn.svm:SVC"])
def test_each_learns_from_categories_and_gaps_with_no_images(project, name):
    del project.recipe["data"]["images"], project.recipe["data"]["test_images"]
    params = {"lightgbm": {"min_child_samples": 3}, "catboost": {"iterations": 20}}.get(name, {})
    model = {"estimator": name, "features": ["warmth", "place"], "params": params}
    project.recipe["base"] = {"it": model}
    job = project.run()
    y, p = job.data.truth.y, read_vectors(job.folder("it OOF"))
    assert roc_auc_score(y[:, 1:], p[:, 1:], average=None).min() > 0.8  # green and red


def test_a_regressor_matches_scikit_learn_on_the_same_folds(project, rng):
    rows = project.read("train.csv").assign(size=rng.normal(size=80), price=rng.normal(size=80))
    project.write("train.csv", rows)
    project.recipe["data"] = {"task": "regression", "labels": "train.csv", "target": "price"}
    project.recipe["base"] = {"it": {"estimator": "sklearn.linear_model:Ridge", "features": "size"}}
    job = project.run()
    held_out = job.shared.folds == 0
    peer = make_pipeline(StandardScaler(), Ridge())
    peer.fit(rows[["size"]][~held_out], rows["price"][~held_out])
    ours = read_vectors(job.folder("it OOF"))[held_out, 0]
    np.testing.assert_allclose(ours, peer.predict(rows[["size"]][held_out]), atol=1e-5)


def test_soft_labels_weigh_as_their_votes_would(rng):
    votes = rng.integers(1, 4, size=(60, 3))
    rows, classes = (np.repeat(each, votes.ravel()) for each in np.nonzero(votes))
    as_sixty_rows = LogisticRegression(C=len(votes) / votes.sum())
    expected = as_sixty_rows.fit(X[rows], classes).predict_proba(X)
    shares, weights = votes / votes.sum(axis=1, keepdims=True), votes.sum(axis=1)
    ours = fitted(LogisticRegression(), shares, "multiclass", weights=weights)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_unknown_cells_are_left_out(rng):
    y, known = X[:, :2] > 0, rng.random((60, 2)) < 0.7
    ours = fitted(LogisticRegression(), y * known, "multilabel", known=known)
    expected = LogisticRegression().fit(X[known[:, 1]], y[known[:, 1], 1]).predict_proba(X)
    np.testing.assert_allclose(ours[:, 1], expected[:, 1], atol=1e-6)


def test_a_column_that_was_constant_in_training_changes_nothing():
    scaler = fit_scaler(np.column_stack([X[:, 0], np.where(X[:, 1] > 0, 0.1, np.nan)]))
    np.testing.assert_array_equal(scaler.transform([[1, 5000]]), scaler.transform([[1, 0.1]]))


def test_absent_and_lone_classes_keep_their_columns():
    classes = np.where(X[:, 0] > 0, 3, 0)
    classes[0] = 1
    p = fitted(SVC(), np.eye(4)[classes], "multiclass")
    assert not p[:, 2].any()
    assert (p.argmax(axis=1) == classes).mean() > 0.9
    assert not fitted(SVC(), np.zeros((60, 1)), "binary").any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimator": "lightgmb"}, "did you mean 'lightgbm'"),
        ({"features": []}, "nothing to learn from"),
        ({"embeddings": "dino"}, "'dino' is no pretrained network"),
        ({"params": {"c": 3}}, "correct `params`"),
        ({"estimator": "lightgbm", "params": {"num_leafs": 3}}, "has no 'num_leafs'"),
        ({"estimator": "sklearn.svm:SVR"}, "name a classifier"),
        ({"features": "colour"}, "no column 'colour'"),
    ],
)
def test_bad_settings_are_refused(project, keys, message):
    project.recipe["base"] = {"it": {"estimator": "sklearn.svm:SVC", "features": "place"} | keys}
    with pytest.raises(OutfoldError, match=message):
        project.run()


def test_a_saved_estimator_cannot_bring_in_other_code(tmp_path):
    save_estimator(FunctionTransformer(pd.read_pickle), tmp_path / "x.skops")
    with pytest.raises(OutfoldError, match="read_pickle"):
        load_estimator(tmp_path / "x.skops", "sklearn.preprocessing:FunctionTransformer")
