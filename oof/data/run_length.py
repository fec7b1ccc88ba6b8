"""Run-length codes: pairs of a start and a length, counted from 1."""

import re
from typing import Literal

import numpy as np

from oof.arrays import Array

PixelOrder = Literal["columns", "rows"]  # down each column first, or along each row
NOTHING = "-1"  # how some competitions write an empty mask
# Twelve digits are more than any image needs, and keep every sum within 64 bits.
NUMBERS = re.compile(r"\s*(?:[0-9]{1,12}(?:\s+|$))*+")


class BadCode(ValueError):
    """Its message completes the phrase "the code ..."."""


def encode(mask: Array, order: PixelOrder = "columns") -> str:
    pixels = mask.ravel(order="F" if order == "columns" else "C")
    framed = np.concatenate([[False], pixels != 0, [False]])
    edges = np.flatnonzero(framed[1:] != framed[:-1]) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges.tolist()))


def decode(code: str, size: tuple[int, int], order: PixelOrder = "columns") -> Array:
    """The boolean mask of this height and width."""
    height, width = size
    edges = np.concatenate([[0], spans(code, height * width).ravel(), [height * width]])
    stretches = np.diff(edges)
    pixels = np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)
    return pixels.reshape(height, width, order="F" if order == "columns" else "C")


def spans(code: str, pixels: int | None = None) -> Array:
    """Where each run starts and stops, as slices count: (runs, 2)."""
    if code.strip() == NOTHING:
        return np.zeros((0, 2), np.int64)
    if not NUMBERS.fullmatch(code):
        raise BadCode("is not made of whole numbers")
    numbers = np.array(code.split(), np.int64)
    if len(numbers) % 2:
        raise BadCode("has a start without a length")
    starts, lengths = numbers[::2] - 1, numbers[1::2]
    stops = starts + lengths
    if (lengths == 0).any():
        raise BadCode("has a run of length 0")
    if (starts < 0).any():
        raise BadCode("runs out of bounds: pixels count from 1")
    if (starts[1:] < starts[:-1]).any():
        raise BadCode("has runs out of order")
    if (starts[1:] < stops[:-1]).any():
        raise BadCode("has runs that overlap")
    if pixels is not None and (stops > pixels).any():
        raise BadCode(past(pixels))
    return np.column_stack([starts, stops])


def past(pixels: int) -> str:
    return f"runs out of bounds: the image has {pixels:,} pixels"


def area(runs: Array) -> int:
    return int(np.diff(runs).sum())


def shared_area(a: Array, b: Array) -> int:
    """The pixels in both lists of spans. It needs no image size."""
    edges = np.concatenate([a.ravel(), b.ravel()])
    order = np.argsort(edges, kind="stable")
    depth = np.cumsum(np.where(order % 2, -1, 1))
    return int(np.diff(edges[order])[depth[:-1] == 2].sum())
