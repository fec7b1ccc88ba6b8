"""The arrays that pass between modules, and files too large to be held as one."""

import math
import shutil
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oof.errors import OutfoldError

Array: TypeAlias = NDArray[Any]


def start_npy(stream: BinaryIO, dtype: type, shape: tuple[int, ...]) -> None:
    """Write the header of an array whose values follow, unless the disk has no room for them."""
    size, free = np.dtype(dtype).itemsize * math.prod(shape), shutil.disk_usage(stream.name).free
    if size > free:
        raise OutfoldError(
            f"{Path(stream.name).parent}: {size / 1e9:,.1f} GB of pixels do not fit the "
            f"{free / 1e9:,.1f} GB that are free; lower `size`, or use another disk"
        )
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)


def quantile_bins(values: Array, bins: int = 10) -> Array:
    """A boolean column for each of up to `bins` ranges that hold equally many rows."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins))
    which = np.searchsorted(edges, values)
    return which[:, None] == np.unique(which)
