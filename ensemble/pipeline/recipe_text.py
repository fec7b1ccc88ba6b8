"""A recipe as a person would type it, with comments."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w


def toml_section(name: Sequence[str], keys: Mapping[str, Any], remarks: Mapping[str, str]) -> str:
    """`remarks` are comments by key. A section without keys is empty."""
    lines = [
        f"{key} = {_toml(value)}" + (f"  # {remarks[key]}" if key in remarks else "")
        for key, value in keys.items()
    ]
    title = ".".join(map(_toml_key, name))
    return "\n".join([f"[{title}]", *lines, ""]) if lines else ""


def _toml(value: Any) -> str:
    """On one line where that is short, which tomli-w never does for a list or a table."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml_key(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, list) and len(line := ", ".join(map(_toml, value))) < 70:
        return f"[{line}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip()


def _toml_key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
