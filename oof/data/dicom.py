"""DICOM files as a viewer shows them: rescaled, windowed, and with black as the lowest value."""

from pathlib import Path
from typing import Any

import numpy as np

from oof.arrays import Array
from oof.data.optional import MissingReader
from oof.data.picture import Picture, refuse_too_large

SUFFIXES = (".dcm", ".dicom")
HOUNSFIELD = (-1024, 3071)  # the whole range of a CT scan
DECODERS = "pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg pyjpegls"


def is_dicom(path: Path, start: bytes) -> bool:
    return start[128:132] == b"DICM" or path.suffix.lower() in SUFFIXES


def dicom_size(path: Path) -> tuple[int, int]:
    header = _dataset(path, stop_before_pixels=True)
    return header.Rows, header.Columns


def read_dicom(path: Path) -> Picture:
    """Bytes, with a band for each frame, or three if it is in colour."""
    dataset = _dataset(path)
    from pydicom.pixels import apply_color_lut, get_decoder

    if not get_decoder(dataset.file_meta.TransferSyntaxUID).is_available:
        raise MissingReader(path, DECODERS)
    frames = int(dataset.get("NumberOfFrames") or 1)
    refuse_too_large((frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel))
    stored, kind = dataset.pixel_array, dataset.PhotometricInterpretation
    if kind.startswith("MONOCHROME"):
        levels = _shown(stored, dataset)
        levels = 1 - levels if kind == "MONOCHROME1" else levels
    elif kind == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)
        levels = colours / np.float32(np.iinfo(colours.dtype).max)
    else:  # pydicom has made it RGB
        levels = stored / np.float32(2**dataset.BitsStored - 1)
    pixels = np.rint(255 * levels).astype(np.uint8)
    return Picture(np.dstack(pixels.reshape(frames, dataset.Rows, dataset.Columns, -1)))


def _dataset(path: Path, stop_before_pixels: bool = False) -> Any:
    try:
        from pydicom import dcmread
        from pydicom.uid import ImplicitVRLittleEndian
    except ImportError as error:
        raise MissingReader(path, "pydicom") from error
    # Old scanners write no preamble, and name no transfer syntax.
    dataset = dcmread(path, stop_before_pixels=stop_before_pixels, force=True)
    if "Rows" not in dataset:
        raise ValueError("it holds no DICOM picture")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def _shown(stored: Array, dataset: Any) -> Array:
    """Grey values from 0 to 1, through the file's first window or else over their whole range."""
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    places = None
    if stored.dtype.kind in "ui" and stored.itemsize <= 2:
        # A scan has millions of pixels and thousands of values, so each value is worked out once.
        least = int(stored.min())
        stored, places = np.arange(least, int(stored.max()) + 1), stored.astype(np.int32) - least
    values = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        values = np.rint(values).astype(np.int64)
    if dataset.get("VOILUTSequence") or dataset.get("WindowWidth"):
        with np.errstate(over="ignore"):  # in a sigmoid window
            low, high = np.sort(apply_voi_lut(np.array([-(2**30), 2**30]), dataset))
            values = apply_voi_lut(values, dataset)
    elif dataset.get("Modality") == "CT":
        low, high = HOUNSFIELD
    else:
        low, high = values.min(), values.max()
    levels = np.clip((values - float(low)) / (float(high) - float(low) or 1), 0, 1)
    return levels if places is None else levels.astype(np.float32)[places]
