"""What LightGBM and XGBoost share: their `params`, and how their capacity grows."""

from typing import Any, ClassVar, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from oof.learners.base import boldness
from oof.learners.parameters import booster_params
from oof.learners.per_label import PerLabel

# Keys of the libraries' scikit-learn classes, which their `train` functions would ignore.
UNUSED = {
    *("class_weight", "importance_type", "callbacks", "missing", "enable_categorical"),
    *("feature_types", "feature_weights", "early_stopping_round", "early_stopping_rounds"),
}


class Booster(PerLabel):
    library: ClassVar[str]
    n_estimators: PositiveInt
    learning_rate: PositiveFloat | None = None
    min_child_weight: NonNegativeFloat = 2
    colsample_bytree: float = Field(0.5, gt=0, le=1)
    reg_lambda: NonNegativeFloat = 20
    params: dict[str, Any] = Field(default_factory=dict)  # any other parameter of the library

    @model_validator(mode="after")
    def _every_param_acts(self) -> Self:
        stated = self._params()
        if twice := sorted(stated.keys() & self.model_fields_set):
            raise ValueError(f"{twice[0]} is also set in params, perhaps by an alias; keep one")
        if unused := sorted(stated.keys() & UNUSED):
            raise ValueError(f"params.{unused[0]} has no effect on a stacker; remove it")
        return self

    def _params(self) -> dict[str, Any]:
        return booster_params(self.library, self.params, f"stack.{self.library}.params")

    def parameters(self, **defaults: Any) -> tuple[dict[str, Any], int]:
        """The library's parameters, and the number of rounds."""
        merged = defaults | self.model_dump(exclude={"params"}, exclude_none=True) | self._params()
        return merged, merged.pop("n_estimators")

    def larger_settings(self, step: int, rows: int) -> dict[str, Any]:
        return {
            "n_estimators": self.n_estimators * 3**step,
            "learning_rate": 0.1 * boldness(rows) ** 0.5,
            "colsample_bytree": 0.7,
            "reg_lambda": self.reg_lambda / 2**step,
            "max_bin": 127,
        }
