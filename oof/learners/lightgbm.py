"""LightGBM, boosting from the blend's logit."""

from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.base import numbered_files
from oof.learners.per_label import BIN_ROWS, Examples, PerLabel


class LightGbm(PerLabel):
    libraries = ("lightgbm",)
    n_estimators: PositiveInt = 25
    learning_rate: PositiveFloat | None = None
    num_leaves: int = Field(6, ge=2)
    min_child_weight: NonNegativeFloat = 2
    colsample_bytree: float = Field(0.5, gt=0, le=1)
    reg_lambda: NonNegativeFloat = 20
    max_bin: int = Field(31, ge=2)
    params: dict[str, Any] = Field(default_factory=dict)  # any other LightGBM parameter

    def fit_label(self, examples: Examples, seed: int) -> Any:
        import lightgbm

        params = {
            "objective": "cross_entropy" if examples.logistic else "l2",
            "learning_rate": 0.11 * examples.boldness,
            "seed": seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "bin_construct_sample_cnt": BIN_ROWS,
            "verbose": -1,
            **self.model_dump(exclude={"params", "n_estimators"}, exclude_none=True),
            **self.params,
        }
        data = lightgbm.Dataset(
            examples.x, examples.y, weight=examples.weight, init_score=examples.offset
        )
        try:
            return lightgbm.train(params, data, self.n_estimators)
        except lightgbm.basic.LightGBMError as error:
            raise OutfoldError(f"LightGBM: {error}; check [stack.lightgbm]") from error

    def correct_label(self, model: Any, x: Array, offset: Array) -> Array:
        return model.predict(x, raw_score=True, num_threads=1)

    def save(self, model: list[Any], folder: Path) -> None:
        for label, booster in enumerate(model):
            (folder / f"{label}.txt").write_text(booster.model_to_string())

    def load(self, folder: Path) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=file.read_text()) for file in numbered_files(folder)]
