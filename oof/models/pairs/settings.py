"""How sets are surveyed, and what a pair model learns with."""

from typing import Any, Self

from pydantic import Field, model_validator

from oof.learners import Learner, make_learner
from oof.learners.parameters import booster_params
from oof.matching.defaults import KEYPOINTS, SIZE
from oof.models.base import TrainedModel
from oof.settings import Settings

# The learners' own defaults only correct a blend. Here they start from nothing.
FROM_SCRATCH: dict[str, dict[str, Any]] = {
    "xgboost": {"n_estimators": 80, "learning_rate": 0.15, "max_depth": 5, "colsample_bytree": 0.3},
    "lightgbm": {"n_estimators": 120, "learning_rate": 0.1, "num_leaves": 24},
    "mlp": {"max_steps": 2000, "weight_decay": 0.3, "dropout": 0.1},
}


class MatchSettings(Settings):
    size: int = Field(default=SIZE, ge=160)
    keypoints: int = Field(default=KEYPOINTS, ge=100)
    patches: int = Field(default=128, ge=8)  # of each pair
    neighbours: int = Field(default=6, ge=0)  # how many each set is compared with


class PairSettings(TrainedModel):
    pairs: str = "xgboost"  # the learner
    # Whether it also sees the homography, inlier count, error and exposure. All patches of a pair
    # share those, so a learner can memorise pairs by them: let the blend weigh such a model.
    context: bool = False
    settings: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _learner_is_known(self) -> Self:
        self.learner()
        if self.folds or self.pseudo_labels:
            raise ValueError("a pair model takes neither `folds` nor `pseudo_labels`; remove them")
        return self

    def learner(self) -> Learner:
        given = {*booster_params(self.pairs, self.settings.get("params", {}), "settings.params")}
        given |= {"max_steps"} if "epochs" in self.settings else set()
        defaults = {k: v for k, v in FROM_SCRATCH.get(self.pairs, {}).items() if k not in given}
        return make_learner(self.pairs, {self.pairs: defaults | self.settings})[1]
