"""The user's own `fit` and `predict`, in any framework."""

import inspect
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError, some
from oof.models.base import TABLE_TARGETS, TrainedModel
from oof.models.samples import Samples, TrainingSet
from oof.settings import OneOrMore
from oof.tables.masks import to_levels
from oof.targets import TARGETS

SAVED, TASK = "saved", "task.json"
ROUNDING = 0.02  # how far half precision may take probabilities from their range and their sum
log = logging.getLogger("outfold")


class Module(TrainedModel):
    """`module` has `fit(rows, y, folder, **params)` and `predict(rows, folder)`."""

    targets: ClassVar = (*TABLE_TARGETS, "segmentation")

    module: str = Field(pattern=r"^\w+(\.\w+)*$")
    params: dict[str, Any] = Field(default_factory=dict)
    features: OneOrMore[str] | None = None  # None for every column that all rows have

    @property
    def needs_images(self) -> bool:
        return False

    def columns(self, available: Sequence[str]) -> Sequence[str]:
        return available if self.features is None else self.features

    def code(self) -> Sequence[str]:
        return [self.module]

    def train(self, out: Path, training: TrainingSet) -> None:
        truth, (fit, _) = training.truth, self._functions()
        (out / SAVED).mkdir(exist_ok=True)
        task = {"target": truth.target.name, "labels": truth.labels, "classes": truth.classes}
        (out / TASK).write_text(json.dumps(task))
        y = truth.masks or (
            truth.y if truth.known is None else np.where(truth.known, truth.y, np.nan)
        )
        params, weights = dict(self.params), truth.weights
        rows = _frame(training.samples, truth.labels)
        if truth.label_weights is not None and truth.target.activation == "softmax":
            weights = truth.y @ truth.label_weights * (1 if weights is None else weights)
        elif truth.label_weights is not None:
            rows.attrs["label_weights"] = tuple(truth.label_weights.tolist())
        if "sample_weight" in inspect.signature(fit).parameters:
            params["sample_weight"] = weights
        elif weights is not None:
            log.warning(f"{training.name}: not weighted, since its fit takes no `sample_weight`")
        with plugins.users_code(training.name):
            fit(rows, y, out / SAVED, **params)

    def predict(self, fitted: Path, samples: Samples) -> Iterable[Array]:
        task, (_, predict) = json.loads((fitted / TASK).read_bytes()), self._functions()
        rows = _frame(samples, tuple(task["labels"]))
        with plugins.users_code(self.module):
            predictions = predict(rows.copy(), fitted / SAVED)
        if samples.mask_sizes is not None:
            return self._masks(predictions, samples.ids, samples.mask_sizes)
        predictions = _in_order_of(rows, predictions)
        return samples.mean_by_row(self._table(predictions, len(samples), **task))

    def _functions(self) -> tuple[Any, Any]:
        with plugins.users_code(self.module):
            module = plugins.import_module(self.module)
        if missing := [name for name in ("fit", "predict") if not hasattr(module, name)]:
            raise OutfoldError(
                f"{module.__file__}: no function {some(missing)}; define "
                "fit(rows, y, folder, **params) and predict(rows, folder)"
            )
        return module.fit, module.predict

    def _table(
        self, predictions: Any, count: int, target: str, labels: list[str], classes: Sequence = ()
    ) -> Array:
        """A frame's columns go by name where they are the labels, or a binary target's classes."""
        names = {str(name): name for name in getattr(predictions, "columns", ())}
        if list(names.values()) != list(range(len(names))):  # pandas' own numbers name nothing
            for wanted in (labels, classes):
                if wanted and set(names) >= set(wanted):
                    predictions = predictions[[names[name] for name in wanted]]
                    break
        try:
            values = np.asarray(predictions, np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise self._refusal(f"no array of numbers ({error})", "probabilities") from error
        values = values[:, None] if values.ndim == 1 else values
        if target == "binary" and values.shape == (count, 2):
            values = values[:, 1:]
        if values.shape != (count, len(labels)):
            raise self._refusal(f"the shape {values.shape}", f"{(count, len(labels))}")
        if not np.isfinite(values).all():
            raise self._refusal("NaN or infinite values", "finite ones")
        if not TARGETS[target].probabilistic:
            return values
        if target == "multiclass" and np.abs(values.sum(axis=1) - 1).max() > ROUNDING:
            raise self._refusal("rows that do not add up to 1", "probabilities, after a softmax")
        return self._probabilities(values)

    def _masks(self, predictions: Any, ids: list[str], sizes: Array) -> Iterator[Array]:
        """They may come from a generator, which runs only as it is read."""
        with plugins.users_code(self.module):
            waiting = iter(predictions)
        for id_, size in zip(ids, map(tuple, sizes.tolist()), strict=True):
            with plugins.users_code(self.module):
                mask = np.asarray(next(waiting, ()), np.float32)
            if mask.shape != size:
                raise self._refusal(f"the shape {mask.shape} for {id_!r}", f"its image's, {size}")
            yield to_levels(self._probabilities(mask))
        if next(waiting, None) is not None:
            raise self._refusal("more masks than rows", "one for each")

    def _probabilities(self, values: Array) -> Array:
        if not ((values >= -ROUNDING) & (values <= 1 + ROUNDING)).all():
            raise self._refusal("values outside 0 to 1", "probabilities, not logits")
        return values.clip(0, 1)

    def _refusal(self, found: str, wanted: str) -> OutfoldError:
        return OutfoldError(f"{self.module}.predict gave {found}; return {wanted}")


def _in_order_of(rows: Any, predictions: Any) -> Any:
    """A frame or a series that has the rows' ids, as a column or as its index, goes by them."""
    if not hasattr(predictions, "loc"):
        return predictions
    if "id" in getattr(predictions, "columns", ()):
        predictions = predictions.set_index("id")
    if predictions.index.is_unique and set(predictions.index) == set(rows["id"]):
        return predictions.loc[rows["id"]]
    return predictions


def _frame(samples: Samples, labels: tuple[str, ...]) -> Any:
    import pandas as pd

    own = {"id": samples.ids} | ({"path": list(map(str, samples.images))} if samples.images else {})
    metadata = {n: column.to_numpy() for n, column in samples.metadata.items() if n not in own}
    rows = pd.DataFrame(own | metadata)
    rows.attrs["labels"] = labels
    return rows
