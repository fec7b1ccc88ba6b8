"""XGBoost, boosting from the blend's logit."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners.base import numbered_files
from oof.learners.booster import Booster
from oof.learners.per_label import Examples

OBJECTIVES = {
    "logistic": "binary:logistic",
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
}


class XgBoost(Booster):
    library, libraries = "xgboost", ("xgboost",)
    n_estimators: PositiveInt = 20
    max_depth: PositiveInt = 3
    max_bin: int = Field(32, ge=2)

    def larger_settings(self, step: int, rows: int) -> dict[str, Any]:
        return super().larger_settings(step, rows) | {"max_depth": self.max_depth + step}

    def fit_label(self, examples: Examples, seed: int) -> Any:
        import xgboost

        params, rounds = self.parameters(
            objective=OBJECTIVES[examples.loss],
            base_score=0.5,  # unused beside a margin; stating it saves estimating it
            learning_rate=0.15 * examples.boldness,
            random_state=seed,
            n_jobs=1,
        )
        matrix = partial(xgboost.QuantileDMatrix, max_bin=params["max_bin"], nthread=1)
        bins = matrix(examples.for_bins())
        data = matrix(
            examples.x, examples.y, weight=examples.weight, base_margin=examples.offset, ref=bins
        )
        try:
            return xgboost.train(params, data, rounds, verbose_eval=False)
        except xgboost.core.XGBoostError as error:
            cause = str(error).partition("\n")[0]
            raise OutfoldError(f"XGBoost: {cause}; check [stack.xgboost]") from error

    def correct_label(self, model: Any, x: Array, offset: Array) -> Array:
        return model.inplace_predict(x, predict_type="margin", base_margin=np.zeros(len(x)))

    def save(self, model: list[Any], folder: Path) -> None:
        for label, booster in enumerate(model):
            (folder / f"{label}.json").write_bytes(booster.save_raw("json"))

    def load(self, folder: Path) -> list[Any]:
        import xgboost

        return [xgboost.Booster({"nthread": 1}, model_file=f) for f in numbered_files(folder)]
