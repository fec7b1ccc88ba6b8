"""An exported segmentation model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator

from ensemble.export.base_models import made_in_scratch
from ensemble.export.model import ExportedModel, ExportSpec, Paths, as_paths, images_by_id
from ensemble.tasks.segmentation.consistency import MaskSummary
from ensemble.tasks.segmentation.decisions import MaskDecision
from ensemble.tasks.segmentation.stack import MaskSources, MaskStack
from oof.arrays import Array
from oof.data import run_length
from oof.data.mask_files import read_sizes
from oof.data.metadata import Feature, feature_matrix
from oof.data.names import encode, pick
from oof.errors import OutfoldError
from oof.models.imported.masks import find_masks, list_masks, masks_stage
from oof.tables.masks import TOP, read_masks


class MaskSpec(ExportSpec):
    sources: Annotated[list[str], BeforeValidator(list)]  # format 1 has them as a dict's keys
    own: int
    features: list[Feature]
    chosen: str
    decision: MaskDecision
    pixel_order: run_length.PixelOrder = "columns"
    empty: str = ""  # the code of an empty mask
    oof: MaskSummary | None = None  # where some model is imported

    def save(self, stack: MaskStack, folder: Path) -> list[str]:
        """Write both, without the models that do not reach the prediction. Returns the others."""
        needed = np.ones(len(self.sources), bool)
        if self.chosen in self.sources:
            needed = np.array(self.sources) == self.chosen
        elif self.chosen == "blend":
            needed = stack.weights > 0
        stacked = self.chosen not in (*self.sources, "mean", "blend")
        MaskStack(stack.weights[needed], stack.emptiness if stacked else None).save(
            folder / "stack"
        )
        kept = {"sources": pick(self.sources, needed), "own": int(needed[: self.own].sum())}
        self.model_copy(update=kept | {"features": self.features if stacked else []}).write(folder)
        return pick(self.sources, needed)

    def check(self, ids: Sequence[str], sources: MaskSources) -> None:
        if self.oof:
            self.oof.require_alike(sources.names, sources.read(), len(ids))

    def frame(
        self, ids: list[str], stack: MaskStack, sources: MaskSources, probabilities: bool
    ) -> pl.DataFrame:
        """Codes; or, as a mask does not fit a cell, two figures about its probabilities."""
        self.check(ids, sources)
        made = stack.predict(self.chosen, sources)
        if probabilities:
            rows = [(min(levels.max() / TOP, p), levels.mean() / TOP) for levels, p in made]
            figures = pl.DataFrame(rows, ["present", "coverage"], orient="row")
            return figures.insert_column(0, pl.Series(self.id, ids))
        masks = (self.decision.mask(*each) for each in made)
        codes = [run_length.encode(mask, self.pixel_order) or self.empty for mask in masks]
        return self.one_column(ids, codes)


class MaskExport(ExportedModel[MaskSpec]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, MaskSpec)
        self.stack = MaskStack.load(folder / "stack", self.spec.chosen)

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
        check_test: bool = True,
    ) -> pl.DataFrame:
        spec = self.spec if check_test else self.spec.model_copy(update={"oof": None})
        once = list(dict.fromkeys(ids or ()))  # a sample may repeat an id
        with self._sources(images, tables or {}, metadata, once) as (found, sources):
            return spec.frame(found, self.stack, sources, probabilities)[encode(ids or found)]

    def probability_masks(
        self, images: Paths = (), tables: Mapping[str, Any] | None = None, metadata: Paths = ()
    ) -> Iterator[tuple[str, Array]]:
        """Each image's id and its pixels' probabilities, before any threshold or blanking."""
        with self._sources(images, tables or {}, metadata, None) as (ids, sources):
            self.spec.check(ids, sources)
            masks = sources.candidate(self.spec.chosen, self.stack.weights)
            yield from zip(ids, (levels / TOP for levels in masks), strict=True)

    @contextmanager
    def _sources(
        self, images: Paths, tables: Mapping[str, Any], metadata: Paths, ids: Sequence[str] | None
    ) -> Iterator[tuple[list[str], MaskSources]]:
        spec, files = self.spec, images_by_id(images)
        wanted = [name for name in spec.sources if name not in self.base.names]
        self._check_given(wanted, tables, "masks", "FOLDER")
        ids = list(ids or files)
        paths = self._images_for(ids, files) if files or len(wanted) < len(spec.sources) else []
        homes = {name: _one_folder(name, tables[name]) for name in wanted}
        listed = {name: list_masks(homes[name]) for name in wanted}
        ids = ids or list(listed[wanted[0]])
        brought = {name: find_masks(ids, homes[name], listed[name]) for name in wanted}
        paths = paths or brought[wanted[0]]
        about, sizes = self._metadata(metadata), read_sizes(paths)
        extra = feature_matrix(spec.features, about, ids)
        stages = {name: masks_stage("test", name, brought[name], sizes, name) for name in wanted}
        if self.base.names:
            stages |= self.base.table_stages(self._samples(ids, files, about, sizes))
        with made_in_scratch(stages) as made:
            folders = [made[name] for name in spec.sources]

            def read() -> Iterator[Sequence[Array]]:
                return zip(*map(read_masks, folders), strict=True)

            yield ids, MaskSources(list(spec.sources), spec.own, read, extra)


def _one_folder(name: str, given: Paths) -> Path:
    first, *more = as_paths(given)
    if more:
        raise OutfoldError(f"{name!r} is given {1 + len(more)} folders of masks; give it one")
    return first
