"""An exported segmentation model."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from ensemble.decisions.masks import MaskDecision
from ensemble.export.model import Card, Model, Paths, as_paths, fold_folder, images_by_id
from ensemble.stacking.masks import MaskSources, MaskStack
from oof.arrays import Array
from oof.data import run_length
from oof.data.masks import read_sizes
from oof.data.metadata import Feature
from oof.errors import OutfoldError
from oof.models.imported.masks import find_masks, list_masks, read_levels
from oof.models.networks import unet
from oof.tables.masks import TOP, read_masks, write_masks


class MaskCard(Card):
    sources: dict[str, list[int]]  # each model's folds; none where the user brings its masks
    own: int
    features: list[Feature]
    chosen: str
    decision: MaskDecision

    def frame(
        self, ids: list[str], stack: MaskStack, sources: MaskSources, probabilities: bool
    ) -> pl.DataFrame:
        """Codes; or, as a mask does not fit a cell, two figures about its probabilities."""
        made = stack.predict(self.chosen, sources)
        if probabilities:
            rows = [(min(levels.max() / TOP, p), levels.mean() / TOP) for levels, p in made]
            figures = pl.DataFrame(rows, ["present", "coverage"], orient="row")
            return figures.insert_column(0, pl.Series(self.id, ids))
        codes = [run_length.encode(self.decision.mask(*each)) for each in made]
        return self.one_column(ids, codes)


class SegmentationModel(Model[MaskCard]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, MaskCard)
        self.stack = MaskStack.load(folder / "stack", self.card.chosen)

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame:
        with self._sources(images, tables or {}, metadata, ids) as (ids, sources):
            return self.card.frame(ids, self.stack, sources, probabilities)

    def probability_masks(
        self, images: Paths = (), tables: Mapping[str, Any] | None = None, metadata: Paths = ()
    ) -> Iterator[tuple[str, Array]]:
        """Each image's id and its pixels' probabilities, before any threshold or blanking."""
        with self._sources(images, tables or {}, metadata, None) as (ids, sources):
            masks = sources.candidate(self.card.chosen, self.stack.weights)
            yield from zip(ids, (levels / TOP for levels in masks), strict=True)

    @contextmanager
    def _sources(
        self, images: Paths, tables: Mapping[str, Any], metadata: Paths, ids: Sequence[str] | None
    ) -> Iterator[tuple[list[str], MaskSources]]:
        card, files = self.card, images_by_id(images)
        wanted = [name for name, folds in card.sources.items() if not folds]
        self._check_given(wanted, tables, "masks", "FOLDER")
        ids = list(ids or files)
        paths = self._images_for(ids, files) if files or len(wanted) < len(card.sources) else []
        homes = {name: _one_folder(name, tables[name]) for name in wanted}
        listed = {name: list_masks(homes[name]) for name in wanted}
        ids = ids or list(listed[wanted[0]])
        brought = {name: find_masks(ids, homes[name], listed[name]) for name in wanted}
        paths = paths or brought[wanted[0]]
        extra = self._features(card.features, metadata, ids)

        sizes = read_sizes(paths)
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(position)) for position in range(len(card.sources))]
            for position, (name, folds) in enumerate(card.sources.items()):
                if trained := [fold_folder(self.folder, position, fold) for fold in folds]:
                    unet.predict(folders[position], trained, paths, sizes)
                else:
                    write_masks(folders[position], read_levels(brought[name], sizes), sizes)

            def read() -> Iterator[Sequence[Array]]:
                return zip(*map(read_masks, folders), strict=True)

            yield ids, MaskSources(list(card.sources), card.own, read, extra)


def _one_folder(name: str, given: Paths) -> Path:
    first, *more = as_paths(given)
    if more:
        raise OutfoldError(f"{name!r} is given {1 + len(more)} folders of masks; give it one")
    return first
