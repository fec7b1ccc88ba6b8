"""Numbers and tables as they are shown, in 80 columns."""

import io
from collections.abc import Iterable, Sequence

WIDTH = 80


def figure(value: float, sign: str = "", like: float | None = None) -> str:
    """Four decimals. From 10 up, five significant digits, and below 0.01, four.

    `like` is the score that a gain or an error belongs to, and decides whether it is tiny.
    """
    if 0 < abs(value if like is None else like) < 0.01:
        return f"{value:{sign}.{4 if like in (None, value) else 2}g}"
    if abs(value) < 10:
        return f"{value:{sign}.4f}"
    return f"{value:{sign}.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:{sign}.5g}"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], names: Sequence[int]) -> str:
    """The columns listed in `names` hold text, and wrap where the line would be too long."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    laid = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0))
    for position, title in enumerate(header):
        if position in names:
            laid.add_column(Text(title), overflow="fold")
        else:
            laid.add_column(Text(title), justify="right", no_wrap=True, overflow="fold")
    for row in rows:
        laid.add_row(*(Text(printable(str(cell))) for cell in row))
    text = io.StringIO()
    Console(file=text, width=WIDTH, color_system=None, force_jupyter=False).print(laid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
