"""npy and npz files, read as sheets whose columns are 0, 1, 2..."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import ID_NAME as ID_NAME
from oof.data.sheet import Sheet, refuse_too_many
from oof.errors import OutfoldError, some, suggest

PREDICTION_NAME = re.compile(r"pred|prob|logit|oof|score|y_?hat|output", re.IGNORECASE)
TRUTH_NAME = re.compile(r"^y$|(^|[\W_])(true|truth|targets?|labels?|gt|actual)($|[\W_])", re.I)


@dataclass(frozen=True)
class ArraySheet(Sheet):
    """An array that stays where it is, so that thousands of columns cost no copy each.
    Its `frame` holds only the columns that were saved beside it, such as the ids."""

    values: Array = field(kw_only=True)  # (rows, columns)

    @classmethod
    def around(cls, source: Path | str, values: Array, **beside: pl.Series) -> "ArraySheet":
        lines, columns = np.arange(1, len(values) + 1), values.reshape(len(values), -1)
        return cls(Path(source), pl.DataFrame(beside), lines, numbered=True, values=columns)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def columns(self) -> list[str]:
        return [*map(str, range(self.values.shape[1])), *self.frame.columns]

    def cells(self, column: str) -> pl.Series:
        if column.isdigit():
            return pl.Series(np.array(self.values[:, int(column)], float))
        return super().cells(column)

    def parse(self, names: Sequence[str], dtype: type[np.floating] = np.float64) -> Array:
        if not all(self.find(name).isdigit() for name in names):
            return super().parse(names, dtype)
        whole = list(names) == self.columns[: self.values.shape[1]]
        with np.errstate(over="ignore"):
            return np.array(self.values if whole else self.values[:, list(map(int, names))], dtype)

    def head(self, rows: int = 200) -> Sheet:
        return self.take(np.arange(min(rows, len(self))))

    def take(self, rows: Array) -> Sheet:
        frame = self.frame[rows] if self.frame.width else self.frame
        return replace(self, frame=frame, lines=self.lines[rows], values=self.values[rows])


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def load_arrays(path: Path) -> dict[str, Array]:
    try:
        loaded = np.load(path, mmap_mode="r")
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        if not re.search("pickle|Python objects", str(error)):
            raise OutfoldError(f"{path}: damaged or cut off ({error}); save it again") from error
        raise OutfoldError(
            f"{path}: pickled objects are not read; if you trust the file, save each array again "
            "as numpy.array(a.tolist()), from numpy.load(file, allow_pickle=True)"
        ) from error


def read_array(path: Path, name: str | None, test: bool) -> list[Sheet]:
    """A sheet of (rows, labels), or one per fold of (folds, rows, labels)."""
    arrays = load_arrays(path)
    values = arrays[_prediction_name(path, arrays, name, test)]
    if values.dtype.kind not in "biuf" or not values.size or not 1 <= values.ndim <= 2 + test:
        raise OutfoldError(
            f"{path}: expected numbers shaped (rows, labels), not {values.dtype} {values.shape}"
        )
    parts = list(values) if values.ndim == 3 else [values]
    refuse_too_many(path, len(parts[0]))
    beside = {}
    for column, pattern in (("id", ID_NAME), ("fold", re.compile("fold"))):
        fitting = [
            n for n, a in arrays.items() if pattern.search(n) and a.shape == (len(parts[0]),)
        ]
        if fitting:
            best = max(fitting, key=lambda n: ("test" in n) == test)
            beside[column] = pl.Series(arrays[best].astype(str))
    return [ArraySheet.around(path, part, **beside) for part in parts]


def _prediction_name(path: Path, arrays: Mapping[str, Array], name: str | None, test: bool) -> str:
    if name is not None:
        if name not in arrays:
            raise OutfoldError(f"{path}: no array {name!r}; {suggest(name, arrays)}")
        return name
    names = [n for n, a in arrays.items() if a.dtype.kind == "f" and not TRUTH_NAME.search(n)]
    names = [n for n in names if ("test" in n.lower()) == test] or names
    names = [n for n in names if PREDICTION_NAME.search(n)] or names or list(arrays)
    if len(names) != 1:
        key = "test_array" if test else "array"
        raise OutfoldError(f"{path}: which of {some(names)} is the prediction? Set the key `{key}`")
    return names[0]
