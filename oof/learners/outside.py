"""Any scikit-learn estimator. It takes no offset, so the blend's logit is its first feature."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.base import Features, Learner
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
        try:
            made = plugins.load(source)(**self.params) if isinstance(source, str) else clone(source)
            if made.get_params().get("random_state", 0) is None:
                made.set_params(random_state=seed)
        except (TypeError, AttributeError) as error:
            raise OutfoldError(f"{source} is not a usable estimator: {error}") from error
        return made

    def fit(self, features: Features, y: Array, seed: int) -> list[Any]:
        try:
            return [
                self.build(seed).fit(features.of_label(label), truth) if np.ptp(truth) else None
                for label, truth in enumerate(y.T)
            ]
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise OutfoldError(f"{self.estimator} cannot be fitted: {cause}") from error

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
