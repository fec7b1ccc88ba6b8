"""One value, one spelling: when two cells name the same class, group or category."""

import re
import unicodedata
from collections.abc import Callable, Sequence

WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
WORD_BREAK = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")


def without_point_zero(text: str) -> str:
    """pandas writes the class 1 as 1.0 once its column has had a gap."""
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def canonical(text: str) -> str:
    """The same for cells that differ only in letter case, Unicode form, or a trailing .0."""
    return without_point_zero(unicodedata.normalize("NFC", text).casefold())


def without_padding(text: str) -> str:
    """The same for 7, 007 and 7.0, which reading a column as numbers makes of one another."""
    text = without_point_zero(text)
    return (text.lstrip("0") or "0") if text.isdigit() else text


def loose(text: str) -> str:
    """As `canonical`, and the same for "Blue Jay", "blue_jay" and "blue-jay"."""
    return WORD_BREAK.sub(" ", canonical(text))


def respelt(cells: Sequence[str], spell: Callable[[str], str] = canonical) -> list[str]:
    """`spell` is called once for each distinct cell."""
    spellings = {cell: spell(cell) for cell in set(cells)}
    return list(map(spellings.__getitem__, cells))
