"""Ids and label names, which are always text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from oof.arrays import Array
from oof.spelling import without_padding

EXTENSIONS = {
    *("jpg", "jpeg", "jpe", "jfif", "jp2", "j2k", "png", "tif", "tiff", "bmp", "gif", "webp"),
    *("avif", "heic", "heif", "pbm", "pgm", "ppm", "pnm", "dcm", "dicom"),
}
IMAGE_EXTENSION = re.compile(rf"\.({'|'.join(sorted(EXTENSIONS))})$", re.IGNORECASE)
ID_NAME = re.compile(r"(^|_)(ids?|names?|files?|filenames?)$|(?-i:(?<=[a-z])I[dD])$", re.IGNORECASE)
MISSING = ("", "na", "nan", "null", "none", "n/a")
NUMBER = re.compile(r"-?\d+(\.\d+)?")
PADDED_NUMBER = re.compile(r"\n(0\d+|\d+\.0+)\n")


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted with numbers by value, so that 2 comes before 10."""
    names = sorted(names)
    if all(map(NUMBER.fullmatch, names)):
        return sorted(names, key=float)
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def locate(ids: Sequence[str], among: Sequence[str]) -> Array:
    """Each id's position in `among`, or -1. As long as the ids stay distinct, one side may add
    folders or an image extension, or write 007 or 7.0 for 7."""
    if ids == among:
        return np.arange(len(ids))
    found = _positions(ids, among)
    if (found >= 0).all():
        return found
    text = "\n".join(["", *ids, *among, ""])
    if (found >= 0).any() and text.isascii() and not PADDED_NUMBER.search(text):
        return found
    sides = [list(map(plain_path, side)) for side in (ids, among)]
    if (found < 0).all():
        depth = 1 + min((id_.count("/") for side in sides for id_ in side), default=0)
        sides = [[_tail(IMAGE_EXTENSION.sub("", id_), depth) for id_ in side] for side in sides]
    for plain in ([list(map(without_padding, side)) for side in sides], sides):
        if len(set(plain[0])) == len(set(ids)) and len(set(plain[1])) == len(set(among)):
            return _positions(*plain)
    return found


def plain_path(name: str) -> str:
    """One spelling for a path: forward slashes, no leading `./`, and composed accents."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def pick(names: Sequence[str], which: Array) -> list[str]:
    """The names at these positions, or under this mask."""
    return np.asarray(names, dtype=object)[which].tolist()


def encode(values: Iterable[object]) -> Array:
    """Integers for values, numbered by first appearance."""
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], dtype=np.intp)


def _positions(ids: Sequence[str], among: Sequence[str]) -> Array:
    position = dict(zip(among, range(len(among)), strict=True))
    return np.fromiter(map(position.get, ids, repeat(-1)), np.intp, len(ids))


def _tail(path: str, parts: int) -> str:
    return "/".join(path.split("/")[-parts:]) if "/" in path else path
