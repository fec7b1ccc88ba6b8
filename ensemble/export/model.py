"""An opened export: what every task's has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import polars as pl
from pydantic import BaseModel

from ensemble.export.base_models import SavedModels
from ensemble.export.folder import SPEC, read_json
from oof.arrays import Array
from oof.data.files import read_sheet
from oof.data.images import list_images
from oof.data.metadata import Metadata
from oof.data.names import locate, pick
from oof.errors import OutfoldError, some
from oof.models.samples import Samples, read_samples
from oof.store import digest_files

Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]


class ExportSpec(BaseModel):
    """What turns the base models' predictions into a submission. Each task adds its own."""

    task: str
    id: str
    header: tuple[str, ...]

    def one_column(self, ids: Sequence[str], cells: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame({name: ids if name == self.id else cells for name in self.header})

    def write(self, folder: Path) -> None:
        (folder / SPEC).write_text(self.model_dump_json(indent=1), encoding="utf-8")


S = TypeVar("S", bound=ExportSpec)


class ExportedModel(ABC, Generic[S]):
    def __init__(self, folder: Path, spec: type[S]) -> None:
        self.folder, self.spec = folder, read_json(spec, folder / SPEC)
        self.base = SavedModels.open(folder)

    @abstractmethod
    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
        check_test: bool = True,
    ) -> pl.DataFrame:
        """Rows as the submission has them, for `ids` or else for all that is given.

        With `check_test`, imported predictions that are unlike their OOF ones are refused.
        """

    def _check_given(
        self, wanted: Sequence[str], tables: Collection[str], what: str, form: str
    ) -> None:
        """More tables than it needs are fine, since a recipe has more than its export."""
        if not set(wanted) <= set(tables):
            raise OutfoldError(
                f"{self.folder}: this model takes the {what} {some(wanted, 100)}, and "
                f"was given {some(tables) or 'none'}; pass each as --table NAME={form}"
            )

    def _metadata(self, given: Paths) -> Metadata:
        id_column = self.base.index.id or self.spec.id
        sheets = [read_sheet(path, id_column) for path in as_paths(given)]
        return Metadata(sheets, id_column, image=self.base.index.image)

    def _samples(
        self,
        ids: list[str],
        files: Mapping[str, Path],
        metadata: Metadata,
        mask_sizes: Array | None = None,
    ) -> Samples:
        def find(names: Sequence[str]) -> list[Path]:
            return self._images_for(names, files) if self.base.index.reads_images else []

        if not ids and not self.base.index.reads_images:
            raise OutfoldError(f"{self.folder}: there is nothing to predict; pass --metadata")
        columns = self.base.index.numeric
        return read_samples(ids, metadata, columns, find, each_digest, mask_sizes)

    def _images_for(self, names: Sequence[str], files: Mapping[str, Path]) -> list[Path]:
        if not files:
            raise OutfoldError(f"{self.folder}: this model reads images; pass --images")
        distinct = list(dict.fromkeys(names))
        at, paths = locate(distinct, list(files)), list(files.values())
        if (at < 0).any():
            raise OutfoldError(f"no image for {some(pick(distinct, at < 0))}; add its folder")
        return [paths[row] for row in at[locate(names, distinct)]]


def each_digest(paths: Sequence[Path]) -> list[str]:
    return [digest_files([path]) for path in paths]


def as_paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(each) for each in given]


def images_by_id(given: Paths) -> dict[str, Path]:
    """From folders, single files, or both."""
    paths = as_paths(given)
    folders = [path for path in paths if not path.is_file()]
    found = list_images(folders) if folders else {}
    for file in filter(Path.is_file, paths):
        if found.setdefault(file.stem, file) != file:
            raise OutfoldError(f"{file}: {found[file.stem]} has the same id; rename one")
    return found
