"""Excel and OpenDocument workbooks, whose worksheets are then read as any CSV file is."""

import warnings
import zipfile
from pathlib import Path

from oof.data.optional import MissingReader
from oof.errors import OutfoldError

EXCEL_READERS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odfpy"}
MAX_BYTES = 1 << 30  # unpacked


def worksheets(path: Path) -> dict[str, bytes]:
    """Each worksheet that has cells, by name, as CSV."""
    import pandas as pd

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_BYTES:
                raise OutfoldError(f"{path}: past the limit of 1 GB unpacked; save it as CSV")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles
            frames = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
    except ImportError as error:
        raise MissingReader(path, EXCEL_READERS[path.suffix.lower()]) from error
    except Exception as error:  # each library has its own
        raise OutfoldError(f"{path}: not a readable workbook ({error}); save it again") from error
    return {
        str(name): frame.to_csv(header=False, index=False).encode()
        for name, frame in frames.items()
        if frame.size
    }
