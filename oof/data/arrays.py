"""npy and npz files, read as sheets whose columns are 0, 1, 2..."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from oof.arrays import Array
from oof.data.names import ID_NAME as ID_NAME
from oof.data.sheet import Sheet, refuse_too_many
from oof.errors import OutfoldError, some, suggest

PREDICTION_NAME = re.compile(r"pred|prob|logit|oof|score|y_?hat|output", re.IGNORECASE)
TRUTH_NAME = re.compile(r"^y$|(^|[\W_])(true|truth|targets?|labels?|gt|actual)($|[\W_])", re.I)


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
    refuse_too_many(path, len(values))
    parts = list(values) if values.ndim == 3 else [values]
    beside = {}
    for column, pattern in (("id", ID_NAME), ("fold", re.compile("fold"))):
        fitting = [
            n for n, a in arrays.items() if pattern.search(n) and a.shape == (len(parts[0]),)
        ]
        if fitting:
            best = max(fitting, key=lambda n: ("test" in n) == test)
            beside[column] = pl.Series(arrays[best].astype(str))
    frames = (numbered_frame(part).with_columns(**beside) for part in parts)
    return [Sheet.of(path, frame, numbered=True) for frame in frames]


def numbered_frame(values: Array) -> pl.DataFrame:
    columns = values.reshape(len(values), -1).T.astype(float)
    return pl.DataFrame({str(position): column for position, column in enumerate(columns)})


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
