"""Second-level learners, a file each."""

from collections.abc import Mapping
from typing import Any

from oof import plugins
from oof.errors import OutfoldError, suggest
from oof.learners.base import Features, Learner
from oof.learners.lightgbm import LightGbm
from oof.learners.linear import Linear
from oof.learners.mlp import Mlp
from oof.learners.outside import Outside
from oof.learners.xgboost import XgBoost

LEARNERS: dict[str, type[Learner]] = {
    "lightgbm": LightGbm,
    "xgboost": XgBoost,
    "mlp": Mlp,
    "linear": Linear,
}
DEFAULT_LEARNERS = ("lightgbm", "xgboost", "mlp")


def make_learner(which: Any, settings: Mapping[str, Any]) -> tuple[str, Learner]:
    """The board name and the learner for a name, an import path or an estimator.

    `settings` holds the settings of each name or path that has some.
    """
    if not isinstance(which, str):
        if isinstance(which, Learner):
            return type(which).__name__, which
        return type(which).__name__, Outside(estimator=which)
    if which in LEARNERS:
        return which, LEARNERS[which].model_validate(settings.get(which, {}))
    if not {".", ":"} & set(which):
        raise OutfoldError(f"unknown learner {which!r}; {suggest(which, LEARNERS)}")
    name = which.replace(":", ".").rpartition(".")[2]
    if isinstance(kind := plugins.load(which), type) and issubclass(kind, Learner):
        return name, kind.model_validate(settings.get(which, {}))
    return name, Outside(estimator=which, params=settings.get(which, {}))


def describe_learner(learner: Learner) -> tuple[str, dict[str, Any]]:
    """The name or path, and the settings, from which `make_learner` makes its like."""
    if isinstance(learner, Outside):
        return learner.path, {}  # its settings are in its saved estimators
    names = {kind: name for name, kind in LEARNERS.items() if not learner.code()}
    return names.get(type(learner), learner.path), learner.model_dump(
        mode="json", exclude_unset=True
    )


__all__ = [
    "DEFAULT_LEARNERS",
    "LEARNERS",
    "Features",
    "Learner",
    "describe_learner",
    "make_learner",
]
