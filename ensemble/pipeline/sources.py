"""A job's labelled rows, from the labels file and from each [extra.NAME]."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Self

import numpy as np

from ensemble.pipeline.recipe import DataSettings
from oof.arrays import Array
from oof.data.metadata import Metadata
from oof.errors import OutfoldError
from oof.targets import Truth
from oof.targets.helper_targets import with_helpers
from oof.targets.labels import Labels
from oof.targets.weights import read_weights, with_label_weights, with_transform


@dataclass(frozen=True)
class LabelSource:
    """Some labelled rows, and where their metadata and their images are."""

    prefix: str  # sets its ids apart from those of other sources
    labels: Labels
    truth: Truth
    metadata: Metadata
    image_folders: Sequence[Path]

    def take(self, rows: Array) -> Self:
        return replace(self, truth=self.truth.take(rows))

    def has(self, column: str | None) -> bool:
        """Whether some file gives this column for all of these rows."""
        offered = self.metadata.columns_for(self.truth.ids) if column else ()
        return (column or "").casefold() in map(str.casefold, offered)

    def weighted(self, weight: str | float | None, data: DataSettings, recipe: Path) -> Self:
        """With its row weights, which are a column or one number, and those of `data`."""
        truth, labels = self.truth, self.labels
        if isinstance(weight, str):
            weights = read_weights(self.metadata.column(weight, truth.ids), weight)
            truth = replace(truth, weights=weights)
        elif weight is not None:
            truth = replace(truth, weights=np.full(len(truth.ids), weight, np.float32))
        own = {n: w for n, w in data.label_weights.items() if n not in data.helper_targets}
        if not self.prefix or truth.classes:  # otherwise the scored rows' weights hold for all
            truth = with_label_weights(truth, own, f"{recipe}: data.label_weights")
        truth = with_transform(truth, data.transform, labels.sheet, labels.columns)
        return replace(self, truth=truth)

    def helper_cells(self, column: str) -> list[str]:
        """Outside rows may lack the column, and are then unknown in it."""
        if self.labels.is_target(column):
            raise OutfoldError(f"[data] helper_targets: {column!r} is the target; remove it")
        if not self.prefix or self.has(column):
            return self.metadata.column(column, self.truth.ids).text(column)
        return [""] * len(self.truth.ids)


def training_truth(sources: Sequence[LabelSource], data: DataSettings) -> Truth:
    """What the base models learn: every source's rows, with the helper targets."""
    first, *others = sources
    truth = reduce(lambda own, more: own.followed_by(more.truth, more.prefix), others, first.truth)
    cells = {
        column: [cell for source in sources for cell in source.helper_cells(column)]
        for column in data.helper_targets
    }
    return with_helpers(truth, cells, data.unknown, data.label_weights)
