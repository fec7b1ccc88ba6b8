"""Reading and writing the files that hold tables."""

import csv
import glob
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import polars as pl
from fsspec.compression import compr
from fsspec.utils import infer_compression

from oof.data.delimited import read_delimited
from oof.data.names import natural_order
from oof.data.sheet import UNNAMED, Sheet, refuse_too_many
from oof.data.workbooks import EXCEL_READERS, worksheets
from oof.errors import OutfoldError, some
from oof.store import replacing

MAX_BYTES = 4 << 30
PARQUET, FEATHER = (".parquet", ".pq"), (".feather", ".ftr", ".arrow", ".ipc")
TABLES = (".csv", ".tsv", *PARQUET, *FEATHER)
CONVERSIONS = {
    (".pkl", ".pickle", ".joblib"): "pandas.DataFrame(joblib.load(FILE)).to_csv('table.csv')",
    (".pth", ".pt"): "numpy.save('table.npy', torch.load(FILE, map_location='cpu').numpy())",
    (".tar", ".tgz"): "shutil.unpack_archive(FILE)",
}
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, csv.Error)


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
    """The one table in a file. See `read_sheets`."""
    sheet, *others = read_sheets(path, expect, fractions)
    if others:
        names = some(each.path.name for each in (sheet, *others))
        raise OutfoldError(f"{path}: it holds the tables {names}; save the right one on its own")
    return sheet


def read_sheets(path: Path, expect: str | None = None, fractions: bool = False) -> list[Sheet]:
    """Read text (perhaps compressed), Parquet, Feather or Excel: a sheet for each table in it.

    `expect` names a column, which finds the header, and the table among notes. With `fractions`,
    other columns that hold fractions may come as float32.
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
        sheets = [_parse(*part, expect, fractions) for part in _parts(path)]
    except (*UNREADABLE, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise OutfoldError(f"{path}: damaged or cut off ({cause}); save it again") from error
    if path.suffix.lower() in EXCEL_READERS:
        sheets = [sheet for sheet in sheets if expect and sheet.lookup(expect)] or sheets
        sheets = [sheet for sheet in sheets if len(sheet) and sheet.columns[1:]] or sheets
    if not sheets:
        raise OutfoldError(f"{path}: the file is empty; save it again")
    for sheet in sheets:
        if not len(sheet):
            raise OutfoldError(f"{sheet.path}: there is a header but no rows; save it again")
    return sheets


def write_sheet(path: Path, frame: pl.DataFrame) -> None:
    """Packed in memory first, so that a full disk is a plain `OSError` in every format."""
    suffix, content = path.suffix.lower(), io.BytesIO()
    if suffix in EXCEL_READERS:
        raise OutfoldError(f"{path}: workbooks are read but not written; name a .csv file")
    if suffix in PARQUET:
        frame.write_parquet(content)
    elif suffix in FEATHER:
        frame.write_ipc(content)
    else:
        # An empty cell is written bare, as sample submissions have it.
        text = frame.with_columns(pl.col(pl.String).replace("", None)).write_csv().encode()
        if suffix == ".zip":
            with zipfile.ZipFile(content, "w") as archive:
                # A bare ZipInfo has a fixed date, so the same table gives the same bytes.
                member = zipfile.ZipInfo(path.stem.removesuffix(".csv") + ".csv")
                archive.writestr(member, text, zipfile.ZIP_DEFLATED)
        elif codec := infer_compression(path.name.lower()):
            undated = {"mtime": 0} if codec == "gzip" else {}
            with compr[codec](content, mode="w", **undated) as packed:
                packed.write(text)
        else:
            content.write(text)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


def _parts(path: Path) -> Iterator[tuple[Path, str, bytes | None]]:
    """Each table's name for messages, its format as a suffix, and its bytes if not the file's."""
    suffix = path.suffix.lower()
    if suffix in PARQUET + FEATHER:
        yield path, suffix, None
    elif suffix in EXCEL_READERS:
        texts = worksheets(path)
        for name, text in texts.items():
            yield path / name.replace("/", " ") if len(texts) > 1 else path, ".csv", text
    elif suffix == ".zip":
        yield from _members(path)
    else:
        with path.open("rb") as file:
            stream = compr[infer_compression(path.name.lower())](file, mode="r")
            # Seeking unpacks without keeping, and stops at the end.
            size = path.stat().st_size if stream is file else stream.seek(MAX_BYTES + 1)
            _refuse_too_large(path, size)
            stream.seek(0)
            yield path, ".csv", stream.read()


def _members(path: Path) -> Iterator[tuple[Path, str, bytes]]:
    """The tables in a zip, without its notes and hidden files."""
    with zipfile.ZipFile(path) as archive:
        files = {i.filename: PurePosixPath(i.filename) for i in archive.filelist if not i.is_dir()}
        names = [name for name, file in files.items() if not file.name.startswith(".")]
        names = [name for name in names if files[name].suffix.lower() in TABLES] or names
        _refuse_too_large(path, sum(archive.getinfo(name).file_size for name in names))
        for name in natural_order(names):
            try:
                content = archive.read(name)
            except RuntimeError as error:  # a password, or a rare method of compression
                raise OutfoldError(f"{path}: {error}; unpack it first") from error
            place = path / name.lstrip("/") if len(names) > 1 else path
            yield place, files[name].suffix.lower(), content


def _parse(
    path: Path, suffix: str, content: bytes | None, expect: str | None, fractions: bool
) -> Sheet:
    if content is not None and suffix not in PARQUET + FEATHER:
        return read_delimited(path, content, expect, fractions)
    with path.open("rb") if content is None else io.BytesIO(content) as source:
        scan = pl.scan_parquet(source) if suffix in PARQUET else pl.scan_ipc(source)
        refuse_too_many(path, scan.select(pl.len()).collect().item())
        frame = scan.collect().rename({"__index_level_0__": f"{UNNAMED}0"}, strict=False)
    return Sheet.of(path, frame.rename(str.strip))


def _refuse_too_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise OutfoldError(f"{path}: past the limit of {MAX_BYTES >> 30} GB of text; use Parquet")
