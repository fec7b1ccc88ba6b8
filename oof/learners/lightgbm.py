"""LightGBM, boosting from the blend's logit."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.base import numbered_files
from oof.learners.booster import Booster
from oof.learners.per_label import BIN_ROWS, Examples

OBJECTIVES = {"logistic": "cross_entropy", "squared": "l2", "absolute": "l1"}


class LightGbm(Booster):
    library, libraries = "lightgbm", ("lightgbm",)
    n_estimators: PositiveInt = 25
    num_leaves: int = Field(6, ge=2)
    max_bin: int = Field(31, ge=2)

    def larger_settings(self, step: int, rows: int) -> dict[str, Any]:
        return super().larger_settings(step, rows) | {"num_leaves": self.num_leaves * 2**step}

    def fit_label(self, examples: Examples, seed: int) -> Any:
        import lightgbm

        params, rounds = self.parameters(
            objective=OBJECTIVES[examples.loss],
            learning_rate=0.11 * examples.boldness,
            min_child_samples=min(20, max(len(examples.y) // 80, 2)),
            random_state=seed,
            n_jobs=1,
            deterministic=True,
            force_col_wise=True,
            feature_pre_filter=False,
            subsample_for_bin=BIN_ROWS,
            verbose=-1,
        )
        data = lightgbm.Dataset(
            examples.x, examples.y, weight=examples.weight, init_score=examples.offset
        )
        try:
            return lightgbm.train(params, data, rounds)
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
