"""The one exception that users see, and helpers for wording it."""

import difflib
from collections.abc import Iterable


class OutfoldError(ValueError):
    """Bad input or settings. The message is one line: the file, the place and the fix."""


class UserCodeError(OutfoldError):
    """The user's own code raised. The message holds its traceback."""


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, and how many were left out."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggest(word: str, known: Iterable[str]) -> str:
    """The nearest known name as a question, or else the choices."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return (
        f"did you mean {by_lower[close[0]]!r}?" if close else f"use {some(by_lower.values(), 30)}"
    )
