"""One estimator for the classes of a row, or one for each tag or number."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.utils import get_tags

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.outside import sample_weight
from oof.learners.parameters import booster_params
from oof.targets import Target, Truth

# Quiet, repeatable, and within the worker's share of the cores.
DEFAULTS: dict[str, dict[str, Any]] = {
    "lightgbm": {"verbose": -1, "deterministic": True, "force_row_wise": True, "n_jobs": 0},
    "catboost": {"verbose": 0, "allow_writing_files": False, "random_seed": 0},
}
LEAST_SHARE = 0.05  # of a soft label's likeliest class; less likely ones get no row

# A fitted estimator, or None where every row had the same answer; and the classes that it saw.
Head = list[Any]


def build(place: str, path: str, params: Mapping[str, Any], target: Target) -> Any:
    kind, library = plugins.load(path), plugins.package_of(path)
    params = DEFAULTS.get(library, {}) | booster_params(library, params, f"{place} params")
    try:
        estimator = kind(**params)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=0)
        classifies = is_classifier(estimator)
    except (TypeError, AttributeError) as error:
        raise OutfoldError(f"{place}: cannot make {path}: {error}; correct `params`") from error
    if classifies != target.probabilistic:
        wanted = "classifier" if target.probabilistic else "regressor"
        raise OutfoldError(f"{place}: {path} does not suit {target.name}; name a {wanted}")
    return estimator


def takes_gaps(estimator: Any) -> bool:
    return get_tags(estimator).input_tags.allow_nan


def fit_heads(place: str, estimator: Any, x: Array, truth: Truth, groups: Array) -> list[Head]:
    has_classes = truth.target.activation == "softmax"
    if not has_classes:  # a label with an estimator of its own competes with no other
        truth = replace(truth, label_weights=None)
    weights = np.ones_like(truth.y) if truth.cell_weights is None else truth.cell_weights
    if has_classes:
        weight = _around_one((truth.y * weights).sum(axis=1))
        return [_classifier(place, estimator, x, truth.y, weight, groups)]
    heads = []
    for y, weight in zip(truth.y.T, map(_around_one, weights.T), strict=True):
        if truth.target.probabilistic:
            shares = np.column_stack([1 - y, y])
            heads.append(_classifier(place, estimator, x, shares, weight, groups))
        else:
            rows = weight > 0
            heads.append([_fit(place, clone(estimator), x[rows], y[rows], weight[rows]), None])
    return heads


def predict_heads(heads: list[Head], x: Array, target: Target, labels: int) -> Array:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        if not target.probabilistic:
            return np.column_stack([estimator.predict(x) for estimator, _ in heads])
        if target.activation == "softmax":
            return _probabilities(heads[0], x, labels)
        return np.column_stack([_probabilities(head, x, 2)[:, 1] for head in heads])


def _around_one(weights: Array) -> Array:
    """An estimator's penalties and least leaf sizes are meant for rows that weigh 1."""
    return weights / weights[weights > 0].mean() if weights.any() else weights


def _classifier(
    place: str, estimator: Any, x: Array, shares: Array, weight: Array, groups: Array
) -> Head:
    """A soft label becomes a row for each likely class, weighted by its share."""
    likely = shares >= LEAST_SHARE * shares.max(axis=1, keepdims=True)
    rows, classes = np.nonzero(likely & (weight[:, None] > 0))
    present, y = np.unique(classes, return_inverse=True)
    if len(present) < 2:
        return [None, present]
    weights = shares[rows, classes] * weight[rows]
    made = clone(estimator)
    if not hasattr(made, "predict_proba"):
        sample_weight(place, made, weights)
        made = CalibratedClassifierCV(made, cv=_calibration_splits(y, groups[rows]))
    return [_fit(place, made, x[rows], y, weights), present]


def _calibration_splits(y: Array, groups: Array) -> list[tuple[Array, Array]]:
    """Thirds that keep groups whole, except that every fit sees every class."""
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer than three rows
        thirds = list(StratifiedGroupKFold(3).split(y, y, groups))
    return [(np.r_[fit, out[~np.isin(y[out], y[fit])]], out) for fit, out in thirds if len(out)]


def _fit(place: str, estimator: Any, x: Array, y: Array, weights: Array) -> Any:
    weighted = sample_weight(place, estimator, weights)
    try:
        return estimator.fit(x, y, **weighted)
    except Exception as error:  # each library has its own
        cause = str(error).strip().partition("\n")[0]
        raise OutfoldError(f"{place}: the fit failed: {cause}; check `params`") from error


def _probabilities(head: Head, x: Array, classes: int) -> Array:
    (estimator, present), values = head, np.zeros((len(x), classes))
    values[:, present] = 1 if estimator is None else estimator.predict_proba(x)
    return values
