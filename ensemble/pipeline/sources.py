"""A job's labelled rows, from the labels file and from each [extra.NAME]."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from oof.data.metadata import Metadata
from oof.targets import Truth
from oof.targets.labels import Labels


@dataclass(frozen=True)
class LabelSource:
    """Some labelled rows, and where their metadata and their images are."""

    prefix: str  # sets its ids apart from those of other sources
    labels: Labels
    truth: Truth
    metadata: Metadata
    image_folders: Sequence[Path]

    def with_rows(self, truth: Truth) -> "LabelSource":
        return replace(self, truth=truth.by_id())

    def group_names(self, column: str, required: bool) -> list[str]:
        """Outside rows that lack the column are each a group of their own."""
        ids = self.truth.ids
        if required or column.casefold() in map(str.casefold, self.metadata.columns_for(ids)):
            return self.metadata.group_names(column, ids)
        return [f"\n{self.prefix}{id_}" for id_ in ids]


def joined_truth(sources: Sequence[LabelSource]) -> Truth:
    first, *others = sources
    return reduce(lambda own, more: own.followed_by(more.truth, more.prefix), others, first.truth)
