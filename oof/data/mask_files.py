"""Masks in image files: true ones with two values, and predicted ones with probabilities."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oof.arrays import Array
from oof.data.images_decode import decode, read_size, reading, to_unit
from oof.data.picture import Palette, refuse_too_large
from oof.errors import OutfoldError

MaskValue = int | str  # a stored number or palette index, or a colour as "#rrggbb"

MOST_GREY = 0.25  # of a mask's marked pixels; a soft edge or JPEG noise stays below it
MOST_CLASSES = 4  # more values than this are a soft edge, unless they are all small numbers
LARGEST_CLASS = 31
WHITE = (1, 255, 65535)  # each means "on", in a set of any mix of depths
LOSSY = (".jpg", ".jpeg", ".jfif", ".avif")
FIX = "list the object's values under [data] mask_values"


@dataclass(frozen=True)
class _Layers:
    bands: Array  # (height, width, 1 or 3), with 0 where a GeoTIFF has no data
    alpha: Array | None = None  # from 0 to 1; None if the file is opaque
    palette: Palette | None = None

    @cached_property
    def brightness(self) -> Array:
        return reduce(np.maximum, np.moveaxis(self.bands, 2, 0))

    @cached_property
    def in_colour(self) -> bool:
        return self.bands.dtype == np.uint8 and _differ(self.bands)

    @property
    def classes(self) -> Palette | None:
        """The palette, unless it only holds the greys of an ordinary picture."""
        palette = self.palette
        if palette and (_differ(palette.colours) or palette.colours[0, 0] not in (0, 255)):
            return palette
        return None

    def colours(self) -> Array:
        return _packed(np.broadcast_to(self.bands, (*self.bands.shape[:2], 3)))


class _Drawing(NamedTuple):
    """A mask, and the values that drew it, in words, where other files must agree on them."""

    mask: Array
    object: str | None = None
    background: str | None = None


def read_mask(path: Path, on: Sequence[MaskValue] = ()) -> Array:
    return next(read_mask_files([path], on))


def read_mask_files(paths: Iterable[Path], on: Sequence[MaskValue] = ()) -> Iterator[Array]:
    """True where a file has one of the values `on`. Without them the background is black,
    transparent or palette index 0, and files that could be read another way are refused."""
    first: dict[str, tuple[str, Path]] = {}
    for path in paths:
        layers = _layers(path)
        drawing = _Drawing(_having(layers, on)) if on else _drawing(path, layers)
        for role, value in (("object", drawing.object), ("background", drawing.background)):
            if value and first.setdefault(role, (value, path))[0] != value:
                usual, file = first[role]
                raise OutfoldError(f"{path}: its {role} is {value}, but {usual} in {file}; {FIX}")
        yield drawing.mask


def read_probabilities(path: Path) -> Array:
    """Integers count on their full range. Alpha holds them if the colour is the same all over."""
    layers = _layers(path)
    values = to_unit(layers.brightness)
    if layers.alpha is not None and np.ptp(values) == 0:
        values = layers.alpha
    elif layers.classes or (layers.in_colour and len(_distinct(layers.colours())) <= 2):
        values = _drawing(path, layers, "save it in grey").mask.astype(np.float32)
    elif layers.in_colour and layers.bands.any(axis=(0, 1)).sum() > 1:
        raise OutfoldError(f"{path}: a heat map's colours are not probabilities; save it in grey")
    if not (values.min() >= 0 and values.max() <= 1):
        raise OutfoldError(f"{path}: its values are not all from 0 to 1; save probabilities")
    return values


def read_sizes(paths: Sequence[Path]) -> Array:
    """The height and width of each image, as it is once upright."""
    sizes = [_layers(p).bands.shape[:2] if _is_array(p) else read_size(p) for p in paths]
    return np.array(sizes, np.int64).reshape(-1, 2)


def require_size(path: Path, mask: Array, size: Array) -> None:
    if mask.shape != tuple(size):
        found, wanted = (f"{height} x {width}" for height, width in (mask.shape, size))
        raise OutfoldError(f"{path}: it is {found} and its image is {wanted}; save it at that size")


def looks_like_mask(path: Path) -> bool:
    """Whether it is drawn in a few flat values, as no photo is."""
    try:
        layers = _layers(path)
        if len(_distinct(layers.brightness)) > 2 * MOST_CLASSES:
            _bright_part(path, to_unit(layers.brightness), FIX)
    except OutfoldError:
        return False
    return True


def _having(layers: _Layers, on: Sequence[MaskValue]) -> Array:
    stored = layers.palette.indices if layers.palette else layers.brightness
    mask = np.isin(stored, [value for value in on if isinstance(value, int)])
    if colours := [int(value[1:], 16) for value in on if isinstance(value, str)]:
        mask |= np.isin(layers.colours(), colours)
    return mask if layers.alpha is None else mask & (layers.alpha > 0.5)


def _drawing(path: Path, layers: _Layers, fix: str = FIX) -> _Drawing:
    values, alpha, palette = layers.brightness, layers.alpha, layers.palette
    if alpha is not None:
        shown = values[alpha > 0.5]
        if not shown.size:  # some tools leave alpha at 0 under a mask that the colours hold
            if len(_distinct(values)) != 2:
                return _Drawing(alpha > 0.5)
        elif len(_distinct(shown)) == 2 and shown.min() == 0:
            values = values * (alpha > 0.5)
        elif layers.classes and len(_distinct(layers.colours()[alpha > 0.5])) > 1:
            return _two_valued(path, layers.classes.indices, fix)
        else:
            # An opaque black file could then be a full mask or an empty one.
            return _Drawing(alpha > 0.5, background=None if shown.any() else "transparent")
    elif palette:
        # An optimiser may have moved black from index 0, or white may be meant as background.
        if palette.colours[0].any() and (values[palette.indices > 0] == 0).any():
            raise OutfoldError(f"{path}: palette index 0 or black could be the background; {fix}")
        if layers.classes:
            background = int(_packed(palette.colours[0]))
            drawing = _two_valued(path, palette.indices, fix)
            return drawing._replace(background=f"'#{background:06x}'" if background else "0")
    found = _distinct(values)
    numbered = all(value in WHITE or value in range(LARGEST_CLASS + 1) for value in found)
    if path.suffix.lower() in LOSSY or (len(found) > MOST_CLASSES and not numbered):
        return _Drawing(_bright_part(path, to_unit(values), fix))
    if layers.in_colour:
        return _two_valued(path, layers.colours() * (values > 0), fix, "'#{:06x}'")
    return _two_valued(path, values, fix)


def _two_valued(path: Path, values: Array, fix: str, form: str = "{:g}") -> _Drawing:
    found = _distinct(values)
    listed = ", ".join(map(form.format, found[:8]))
    if len(found) > 2:
        raise OutfoldError(f"{path}: a mask has two values, and this has {listed}; {fix}")
    if len(found) == 2 and found[0] != 0:
        raise OutfoldError(f"{path}: of its values {listed}, either could be the object; {fix}")
    value = "1 or white" if found[-1] in WHITE else form.format(found[-1])
    return _Drawing(values > 0, value if found[-1] else None, None if found[0] else "0")


def _bright_part(path: Path, values: Array, fix: str) -> Array:
    """Above half of the brightest pixel, for a mask with a soft edge or with JPEG noise."""
    peak = values.max()
    marked = values > peak / 4
    if (marked & (values < 3 * peak / 4)).sum() > MOST_GREY * marked.sum():
        raise OutfoldError(f"{path}: a mask has two values, and this has many; {fix}")
    return values > peak / 2


def _distinct(values: Array) -> list[float]:
    """Sorted. Most masks have two, which need no sorting."""
    low, high = values.min(), values.max()
    two = ((values == low) | (values == high)).all()
    return np.unique([low, high] if two else values).tolist()


def _differ(colours: Array) -> bool:
    return colours.shape[-1] > 1 and bool((colours != colours[..., :1]).any())


def _packed(colours: Array) -> Array:
    """Red, green and blue as the number 0xRRGGBB."""
    return colours @ np.array([1 << 16, 1 << 8, 1])


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _layers(path: Path) -> _Layers:
    with reading(path):
        if _is_array(path):
            return _Layers(_open_array(path))
        picture = decode(path)
        pixels, alpha = picture.pixels, None
        if picture.no_data is not None:
            pixels = np.where(picture.no_data, 0, pixels)
        if picture.has_alpha or pixels.shape[2] == 4:
            pixels, alpha = pixels[..., :-1], to_unit(pixels[..., -1])
        if pixels.shape[2] not in (1, 3):
            count = "two" if pixels.shape[2] == 2 else pixels.shape[2]
            raise ValueError(f"it has {count} bands, and any of them could be the object")
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinite values")
        opaque = alpha is None or alpha.min() == 1
        return _Layers(pixels, None if opaque else alpha, picture.palette)


def _open_array(path: Path) -> Array:
    values = np.load(path, mmap_mode="r")
    refuse_too_large(values.shape)
    values = values[0] if values.ndim == 3 and len(values) == 1 else values
    if values.ndim < 2 or values.size != math.prod(values.shape[:2]):
        raise ValueError(f"its shape is {values.shape}, not (height, width)")
    return np.asarray(values).reshape(*values.shape[:2], 1)
