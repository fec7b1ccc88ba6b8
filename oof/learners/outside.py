"""Any scikit-learn estimator. It takes no offset, so the blend's logit is its first feature."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.base import Features, Learner
from oof.learners.parameters import booster_params
from oof.serialisation import load_estimator, save_estimator

FLOOR = 1e-3  # a forest's exact 0 or 1 would otherwise swamp an average of logits


class Outside(Learner):
    libraries = ("sklearn.base",)
    estimator: Any  # an import path, or an estimator to clone
    params: dict[str, Any] = Field(default_factory=dict)

    @property
    def path(self) -> str:
        kind = type(self.estimator)
        return self.estimator if kind is str else f"{kind.__module__}:{kind.__qualname__}"

    def save(self, model: list[Any], folder: Path) -> None:
        save_estimator(model, folder / "estimators.skops")

    def load(self, folder: Path) -> list[Any]:
        return load_estimator(folder / "estimators.skops", self.path)

    def build(self, seed: int = 0) -> Any:
        from sklearn.base import clone

        source = self.estimator
        params = booster_params(plugins.package_of(self.path), self.params, self.path)
        try:
            made = plugins.load(source)(**params) if isinstance(source, str) else clone(source)
            if made.get_params().get("random_state", 0) is None:
                made.set_params(random_state=seed)
        except (TypeError, AttributeError) as error:
            raise OutfoldError(f"{source} is not a usable estimator: {error}") from error
        return made

    def fit(self, features: Features, y: Array, seed: int) -> list[Any]:
        try:
            return [self._fit_label(features, at, truth, seed) for at, truth in enumerate(y.T)]
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise OutfoldError(f"{self.estimator} cannot be fitted: {cause}") from error

    def _fit_label(self, features: Features, label: int, y: Array, seed: int) -> Any:
        from sklearn.base import is_classifier

        estimator, weights, rows = (
            self.build(seed),
            features.label_weights(label),
            np.arange(len(y)),
        )
        if features.target.probabilistic and is_classifier(estimator):
            # A soft label becomes a yes and a no, each weighted by its share.
            shares = np.column_stack([1 - y, y]) * weights[:, None]
            rows, y = np.nonzero(shares)
            weights = shares[rows, y]
        rows, y, weights = (each[weights > 0] for each in (rows, y, weights))
        if not len(y) or not np.ptp(y):
            return None
        weighted = sample_weight(self.path, estimator, weights)
        return estimator.fit(features.of_label(label, rows), y, **weighted)

    def correct(self, model: list[Any], features: Features) -> Array:
        target, predictions = features.target, features.target.activate(features.blend).copy()
        for label, fitted in enumerate(model):
            if fitted is None:
                continue
            x = features.of_label(label)
            if hasattr(fitted, "predict_proba"):
                predictions[:, label] = fitted.predict_proba(x)[:, 1]
            elif hasattr(fitted, "decision_function"):
                predictions[:, label] = (1 + np.tanh(fitted.decision_function(x) / 2)) / 2
            else:
                predictions[:, label] = fitted.predict(x)
        if target.probabilistic:
            predictions = target.normalise(np.clip(predictions, FLOOR, 1 - FLOOR))
        return target.link(predictions) - features.blend


def sample_weight(place: str, estimator: Any, weights: Array) -> dict[str, Array]:
    """The argument that gives an estimator or a pipeline these weights, unless all are equal."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if not np.ptp(weights):
        return {}
    step, last = estimator.steps[-1] if isinstance(estimator, Pipeline) else ("", estimator)
    if not has_fit_parameter(last, "sample_weight"):
        raise OutfoldError(
            f"{place}: {type(last).__name__} takes no sample_weight, which weights, soft labels "
            "and pseudo-labels need; name another estimator"
        )
    return {f"{step}__sample_weight" if step else "sample_weight": weights}
