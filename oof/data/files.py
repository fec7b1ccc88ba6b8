"""Reading and writing the files that hold tables."""

import csv
import glob
import lzma
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl
from fsspec.compression import compr
from fsspec.utils import infer_compression

from oof.data.delimited import read_delimited
from oof.data.names import natural_order
from oof.data.sheet import UNNAMED, Sheet, refuse_too_many
from oof.errors import OutfoldError
from oof.store import replacing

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


def read_sheet(path: Path, expect: str | None = None, fractions: bool = False) -> Sheet:
    """Read CSV (perhaps compressed) or Parquet. `expect` names a column, to find the header.

    With `fractions`, other columns that hold fractions may come as float32, which is faster.
    """
    for suffixes, conversion in CONVERSIONS.items():
        if set(suffixes) & {suffix.lower() for suffix in path.suffixes[-2:]}:
            raise OutfoldError(
                f"{path}: this format is not read; if you trust the file, convert it with "
                + conversion.replace("FILE", repr(str(path)))
            )
    if not path.is_file():
        raise OutfoldError(f"{path}: no such file; correct the path")
    try:
        sheet = (
            _read_parquet(path) if _is_parquet(path) else read_delimited(path, expect, fractions)
        )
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
    if any(target == p or target.match(str(p)) for p in map(Path.resolve, inputs)):
        raise OutfoldError(
            f"{output}: this file is an input, or fits the pattern of one; name another"
        )


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _read_parquet(path: Path) -> Sheet:
    refuse_too_many(path, pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())
    frame = pl.read_parquet(path, glob=False)
    frame = frame.rename({"__index_level_0__": f"{UNNAMED}0"}, strict=False)
    return Sheet.of(path, frame.rename(str.strip))
