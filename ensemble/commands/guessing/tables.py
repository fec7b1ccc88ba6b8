"""Which files of predictions belong to one model."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from oof.data.arrays import is_array_file, load_arrays
from oof.data.files import expand, read_sheets
from oof.data.sheet import HEAD_ROWS, Sheet
from oof.errors import OutfoldError, some
from oof.targets.labels import guess_id

FOLD_MARK = re.compile(r"[-_. ]?(fold|(?<![a-z])f)[-_ ]?\d+", re.IGNORECASE)
NUMBERED = re.compile(r"_?\d+$")
ROLE_MARK = re.compile(
    r"(?<![a-z])(oofs?|test|sub|submission|val|valid|train|preds?|predictions?)(?![a-z])", re.I
)
SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|pq|feather|arrow|xlsx?|np[yz])(\.\w+)?$", re.I)


@dataclass(frozen=True)
class TableFiles:
    oof: list[Path]
    test: list[Path]

    @property
    def without_ids(self) -> list[Path]:
        return list(filter(_lacks_ids, self.oof[:1] + self.test[:1]))

    def example(self, id_column: str | None) -> Sheet:
        """The first OOF file, to guess from. An array's ids are left blank."""
        if not is_array_file(file := self.oof[0]):
            sheet = read_sheets(file, id_column, fractions=True)[0]
            return _with_blank_ids(file, sheet.frame) if _lacks_ids(file) else sheet
        fractions = [a for a in load_arrays(file).values() if a.dtype.kind == "f" and a.ndim]
        values = max(fractions, key=lambda each: each.size, default=None)
        if values is None or not values.size:
            values = np.zeros((1, 0))
        head = values[: len(values) if values.size == len(values) else HEAD_ROWS].astype(float)
        return _with_blank_ids(file, pl.DataFrame(head.reshape(len(head), -1), orient="row"))


def _with_blank_ids(file: Path, frame: pl.DataFrame) -> Sheet:
    unnamed = frame.rename(lambda name: f"output {name}")  # so that none is taken for a class
    return Sheet.of(file, unnamed.select(pl.lit("").alias("id"), pl.all()))


def pair_tables(
    oof: Sequence[Path], test: Sequence[Path], id_column: str | None
) -> dict[str, TableFiles]:
    """The files that these globs name, by model."""
    oofs, tests = _by_model(expand(oof)), _by_model(expand(test))
    for stem in dict.fromkeys(NUMBERED.sub("", name) for name in list(oofs)):
        names = [name for name in oofs if NUMBERED.sub("", name) == stem]
        if len(names) > 1 and _share_no_rows([oofs[name][0] for name in names], id_column):
            for side in (oofs, tests):
                if joined := [file for name in names for file in side.pop(name, [])]:
                    side[stem or "model"] = joined
    if len(oofs) == len(tests) == 1:
        tests = dict(zip(oofs, tests.values(), strict=True))
    if tests and oofs.keys() != tests.keys():
        raise OutfoldError(
            f"cannot pair --oof and --test for {some(sorted(oofs.keys() ^ tests.keys()))}; "
            "name the files alike, as in oof_a.csv and test_a.csv, or add `test` in the recipe"
        )
    return {name: TableFiles(files, tests.get(name, [])) for name, files in oofs.items()}


def table_with_truth(oof: Sequence[Path], id_column: str | None) -> Path:
    """To stand in for the labels file: the table whose rows most other tables have too."""
    files = [file for file in expand(oof) if not is_array_file(file)]
    if not files or any(len(group) > 1 for group in _by_model(files).values()):
        raise OutfoldError("name the labels file; only a whole OOF table can stand in for it")
    rows = [_ids(file, id_column) for file in files]
    return files[rows.index(Counter(rows).most_common(1)[0][0])]


def _by_model(files: Sequence[Path]) -> dict[str, list[Path]]:
    """Files by model name: the path less what all share, the fold, and words such as oof."""
    if not files:
        return {}
    root = Path(os.path.commonpath([file.resolve().parent for file in files]))
    models: dict[str, list[Path]] = {}
    for file in dict.fromkeys(files):
        name = SUFFIX.sub("", file.resolve().relative_to(root).as_posix())
        short = re.sub(r"[\W_]+", "_", ROLE_MARK.sub("", FOLD_MARK.sub("", name))).strip("_")
        short = short or "model"
        # Only the folds of one model may share a name.
        if short in models and not FOLD_MARK.search(name):
            short = name
        models.setdefault(short, []).append(file)
    return models


def _share_no_rows(files: Sequence[Path], id_column: str | None) -> bool:
    """Numbered files are one model's folds if so, and otherwise several models."""
    if any(map(is_array_file, files)) or _lacks_ids(files[0]):
        return False
    seen: set[str] = set()
    for file in files:
        if not seen.isdisjoint(ids := _ids(file, id_column)):
            return False
        seen |= ids
    return True


def _ids(file: Path, id_column: str | None) -> frozenset[str]:
    sheets = read_sheets(file, id_column)
    return frozenset(id_ for sheet in sheets for id_ in sheet.text(id_column or guess_id(sheet)))


def _lacks_ids(file: Path) -> bool:
    """A lone array, or a file of fractions with no header, as np.savetxt writes."""
    if is_array_file(file):
        return len(load_arrays(file)) == 1
    sheet = read_sheets(file, fractions=True)[0]
    return sheet.numbered and sheet.lookup("id") is None
