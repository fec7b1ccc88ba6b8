"""The exported folder: what every task's has in common."""

import json
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import polars as pl
from pydantic import BaseModel

from ensemble.tasks import task_named
from oof import plugins
from oof.arrays import Array
from oof.data.files import read_sheet
from oof.data.images import list_images
from oof.data.metadata import Feature, Metadata, feature_matrix
from oof.data.names import locate, pick
from oof.errors import OutfoldError, some
from oof.store import checksums

FORMAT = 1
CARD, CONTENTS = "model.json", "export.json"
Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]


class Card(BaseModel):
    task: str
    id: str
    header: tuple[str, ...]

    def one_column(self, ids: Sequence[str], cells: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame({name: ids if name == self.id else cells for name in self.header})

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=1), encoding="utf-8")


C = TypeVar("C", bound=Card)


class Model(ABC, Generic[C]):
    def __init__(self, folder: Path, card: type[C]) -> None:
        self.folder, self.card = folder, card.model_validate_json((folder / CARD).read_bytes())

    @abstractmethod
    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame:
        """Rows as the submission has them, for `ids` or else for all that is given."""

    def _check_given(
        self, wanted: Sequence[str], tables: Collection[str], what: str, form: str
    ) -> None:
        if set(tables) != set(wanted):
            raise OutfoldError(
                f"{self.folder}: this model takes the {what} {some(wanted, 100) or '(none)'}, and "
                f"was given {some(tables) or 'none'}; pass each as --table NAME={form}"
            )

    def _features(self, features: Sequence[Feature], metadata: Paths, ids: Sequence[str]) -> Array:
        sheets = [read_sheet(path, self.card.id) for path in as_paths(metadata)]
        return feature_matrix(features, Metadata(sheets, self.card.id), ids)

    def _images_for(self, ids: Sequence[str], files: Mapping[str, Path]) -> list[Path]:
        if not files:
            raise OutfoldError(f"{self.folder}: this model has networks; pass --images")
        at, paths = locate(ids, list(files)), list(files.values())
        if (at < 0).any():
            raise OutfoldError(f"no image for {some(pick(ids, at < 0))}; add its folder")
        return [paths[row] for row in at]


def load(folder: str | PathLike[str]) -> Model:
    """Open a folder that `outfold export` wrote."""
    folder = Path(folder)
    try:
        contents = json.loads((folder / CONTENTS).read_bytes())
        found = contents["format"]
    except (OSError, ValueError, KeyError) as error:
        raise OutfoldError(f"{folder}: not an export; make one with `outfold export`") from error
    if found != FORMAT:
        raise OutfoldError(
            f"{folder}: this export has format {found}, not {FORMAT}; upgrade outfold"
        )
    present = checksums(folder)
    if damaged := [name for name, key in contents["files"].items() if present.get(name) != key]:
        raise OutfoldError(f"{folder}: {some(damaged)} missing or damaged; copy the export again")
    return plugins.load(task_named(contents["task"]).model)(folder)


def fold_folder(export: Path, position: int, fold: int) -> Path:
    return export / "networks" / str(position) / f"fold-{fold}"


def check_destination(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutfoldError(f"{folder}: already exists; export to a new or empty folder")


def write_export(folder: Path, task: str, fill: Callable[[Path], None]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch) / "export"
        draft.mkdir()
        fill(draft)
        contents = {"format": FORMAT, "task": task, "files": checksums(draft)}
        (draft / CONTENTS).write_text(json.dumps(contents, indent=1))
        if folder.exists():
            folder.rmdir()
        shutil.move(draft, folder)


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
