"""Second-level learners, a file each."""

from collections.abc import Mapping
from typing import Any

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
        return type(which).__name__, Outside(estimator=which)
    if which in LEARNERS:
        return which, LEARNERS[which].model_validate(settings.get(which, {}))
    if not {".", ":"} & set(which):
        raise OutfoldError(f"unknown learner {which!r}; {suggest(which, LEARNERS)}")
    name = which.replace(":", ".").rpartition(".")[2]
    return name, Outside(estimator=which, params=settings.get(which, {}))


__all__ = ["DEFAULT_LEARNERS", "LEARNERS", "Features", "Learner", "make_learner"]
