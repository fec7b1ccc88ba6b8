"""A learner's setting either acts or is refused."""

import numpy as np
import pytest

from ensemble.stacking.settings import StackSettings
from oof.learners import LEARNERS, Features
from oof.targets import TARGETS


def correction(name, **settings):
    x = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    nothing = np.zeros((300, 1), np.float32), np.empty((1, 0, 300), np.float32)
    features = Features(TARGETS["regression"], *nothing, np.empty((1, 0), np.intp), x)
    learner = LEARNERS[name](**settings)
    return learner.correct(learner.fit(features, np.sin(3 * x[:, :1]) + x[:, 1:], 0), features)


@pytest.mark.parametrize(
    ("name", "alias", "key", "value"),
    [
        ("lightgbm", "eta", "learning_rate", 0.5),
        ("lightgbm", "max_leaves", "num_leaves", 3),
        ("lightgbm", "lambda", "reg_lambda", 1),
        ("lightgbm", "num_iterations", "n_estimators", 3),
        ("xgboost", "eta", "learning_rate", 0.5),
        ("xgboost", "lambda", "reg_lambda", 1),
        ("xgboost", "n_estimators", "n_estimators", 3),
    ],
)
def test_an_alias_acts_as_its_setting(name, alias, key, value):
    by_alias = correction(name, params={alias: value})
    assert np.array_equal(by_alias, correction(name, **{key: value}))
    assert not np.array_equal(by_alias, correction(name))


def test_lightgbm_samples_rows_when_asked_to():
    assert not np.array_equal(
        correction("lightgbm", params={"subsample": 0.5}), correction("lightgbm")
    )


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lightgbm", {"params": {"extra_tres": True}}, "did you mean 'extra_trees'"),
        ("xgboost", {"params": {"subsampel": 0.5}}, "did you mean 'subsample'"),
        ("xgboost", {"params": {"eta": 1, "learning_rate": 1}}, "are one parameter"),
        ("lightgbm", {"learning_rate": 1, "params": {"eta": 1}}, "also set in params"),
        ("lightgbm", {"params": {"early_stopping_rounds": 5}}, "has no effect"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        StackSettings.model_validate({name: settings})


def test_the_default_step_cap_does_not_override_the_epochs_asked_for():
    mlp = LEARNERS["mlp"]
    assert mlp().steps(25_600) == 400
    assert mlp(epochs=30).steps(25_600) == 3000
    assert mlp(epochs=30, max_steps=500).steps(25_600) == 500


def test_a_size_that_the_user_sets_does_not_grow():
    booster = LEARNERS["lightgbm"]
    assert booster(min_child_weight=5).larger(1, 1000).n_estimators == 75
    assert booster(n_estimators=25).larger(1, 1000) is None
