"""Ids and label names, which are always text."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from oof.arrays import Array

IMAGE_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|gif|dcm)$", re.IGNORECASE)
NUMBER = re.compile(r"-?\d+(\.\d+)?")


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted with numbers by value, so that 2 comes before 10."""
    names = sorted(names)
    if all(map(NUMBER.fullmatch, names)):
        return sorted(names, key=float)
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def locate(ids: Sequence[str], among: Sequence[str]) -> Array:
    """Each id's position in `among`, or -1. One side may add an image extension."""
    if ids == among:
        return np.arange(len(ids))
    found = _positions(ids, among)
    if (found < 0).all():
        bare, bare_among = ([IMAGE_EXTENSION.sub("", id_) for id_ in side] for side in (ids, among))
        if len(set(bare)) == len(ids) and len(set(bare_among)) == len(among):
            return _positions(bare, bare_among)
    return found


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
