"""Reading and writing the files that hold tables."""

import csv
import glob
import io
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from fsspec.compression import compr
from fsspec.utils import infer_compression

from oof.data.dialect import Dialect, sniff
from oof.data.names import natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.store import replacing

UNNAMED = "Unnamed: "  # as pandas calls a column with no name
CONVERSIONS = {
    (".pkl", ".pickle", ".joblib"): "pandas.DataFrame(joblib.load(FILE)).to_csv('table.csv')",
    (".pth", ".pt"): "numpy.save('table.npy', torch.load(FILE, map_location='cpu').numpy())",
    (".xlsx", ".xls", ".ods"): "pandas.read_excel(FILE, dtype=str).to_csv('table.csv')",
}
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def expand(patterns: Iterable[Path]) -> list[Path]:
    """The files that these paths or globs name, with fold2 before fold10."""
    files = []
    for pattern in patterns:
        # The folders that exist are taken literally, whatever characters they hold.
        root = next(part for part in (pattern, *pattern.parents) if part.exists())
        rest = str(pattern.relative_to(root))
        found = glob.glob(rest, root_dir=root, recursive=True)  # noqa: PTH207
        if root == pattern:
            found = [""]
        if not found:
            raise OutfoldError(f"{pattern}: no such file; correct the path")
        files += [root / name for name in natural_order(found)]
    return files


def read_sheet(path: Path, expect: str | None = None) -> Sheet:
    """Read CSV (perhaps compressed) or Parquet. `expect` names a column, to find the header."""
    for suffixes, conversion in CONVERSIONS.items():
        if set(suffixes) & {suffix.lower() for suffix in path.suffixes[-2:]}:
            raise OutfoldError(
                f"{path}: this format is not read; if you trust the file, convert it with "
                + conversion.replace("FILE", repr(str(path)))
            )
    if not path.is_file():
        raise OutfoldError(f"{path}: no such file; correct the path")
    try:
        sheet = _read_parquet(path) if _is_parquet(path) else _read_csv(path, expect)
    except (*UNREADABLE, csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise OutfoldError(f"{path}: damaged or cut off ({cause}); save it again") from error
    if not len(sheet):
        raise OutfoldError(f"{path}: there is a header but no rows; save it again")
    return sheet


def write_sheet(path: Path, frame: pl.DataFrame) -> None:
    with replacing(path) as draft:
        if _is_parquet(path):
            frame.write_parquet(draft)
            return
        with draft.open("wb") as file:
            # An empty cell is written bare, as sample submissions have it.
            bare = frame.with_columns(pl.col(pl.String).replace("", None))
            pack = compr[infer_compression(path.name.lower())]
            named = {"filename": path.stem} if path.suffix.lower() == ".zip" else {}
            packed = pack(file, mode="w", **named)
            packed.write(bare.write_csv().encode())
            packed.close()


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """`inputs` may be globs."""
    if output.is_dir():
        raise OutfoldError(f"{output}: this is a folder; name a file")
    target = output.resolve()
    if output.exists() and any(
        target == p or target.match(str(p)) for p in map(Path.resolve, inputs)
    ):
        raise OutfoldError(f"{output}: this file is an input, and would be lost; name another")


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _read_parquet(path: Path) -> Sheet:
    frame = pl.read_parquet(path, glob=False)
    frame = frame.rename({"__index_level_0__": f"{UNNAMED}0"}, strict=False)
    return Sheet.of(path, frame.rename(str.strip))


def _read_csv(path: Path, expect: str | None) -> Sheet:
    with path.open("rb") as file:
        data = compr[infer_compression(path.name.lower())](file, mode="r").read()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise OutfoldError(f"{path}, line {line}: not UTF-8 text; save it as CSV UTF-8") from error
    dialect = sniff(data, expect)
    if dialect is None:
        raise OutfoldError(f"{path}: the file is empty; save it again")
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(dialect.header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        place = f"{path}, line {dialect.header_line}"
        raise OutfoldError(f"{place}: the header repeats {some(repeated)}; name each column once")

    stream = io.BytesIO(data)
    for _ in range(dialect.header_line):
        stream.readline()
    # A header of our own fixes the width, whatever the first row looks like.
    body = dialect.separator.join(f"c{i}" for i in range(len(names))).encode() + b"\n"
    body += stream.read()
    try:
        frame = pl.read_csv(body, separator=dialect.separator, infer_schema=False)
    except pl.exceptions.ComputeError:
        frame = _read_by_row(path, body, dialect)
    last = next(csv.reader([body[body.rfind(b"\n") + 1 :].decode()], delimiter=dialect.separator))
    if any(map(str.strip, last)) and len(last) < len(names):
        line = data.count(b"\n") + 1
        raise OutfoldError(f"{path}, line {line}: the file is cut off in this row; save it again")
    frame.columns = names
    return _without_blanks(path, frame, dialect)


def _read_by_row(path: Path, body: bytes, dialect: Dialect) -> pl.DataFrame:
    """For files that the fast reader rejects: accept loose quoting, and name a bad row's line."""
    reader = csv.reader(io.StringIO(body.decode()), delimiter=dialect.separator, strict=True)
    names, rows = next(reader), []
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(names) :])):
                raise csv.Error(f"{len(cells)} cells under a header of {len(names)}")
            rows.append((cells + [""] * len(names))[: len(names)])
    except csv.Error as error:
        line = dialect.header_line + len(rows) + 1
        raise OutfoldError(f"{path}, line {line}: {error}; check its quotes") from error
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _without_blanks(path: Path, frame: pl.DataFrame, dialect: Dialect) -> Sheet:
    def blank(column: pl.Series) -> pl.Series:
        return column.str.strip_chars().fill_null("") == ""

    empty = blank(frame.to_series())
    for column in frame:
        if empty.any():
            empty &= blank(column)
    kept = [c for c in frame if not (c.name.startswith(UNNAMED) and blank(c).all())]
    lines = dialect.header_line + 1 + np.flatnonzero(~empty.to_numpy())
    return Sheet(path, pl.DataFrame(kept).filter(~empty), lines, dialect)
