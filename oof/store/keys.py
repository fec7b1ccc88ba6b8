"""Hashes of content, which do not depend on where a file lies."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xxhash
from pydantic import BaseModel


def digest(value: object) -> str:
    """A key for anything made of JSON values, arrays, settings and files (by their bytes)."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, default=_plain).encode())


def digest_files(paths: Iterable[Path]) -> str:
    total = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                total.update(chunk)
            total.update(file.tell().to_bytes(8))
    return total.hexdigest()


def digest_bytes(content: bytes) -> str:
    """What `digest_files` gives for one file with this content."""
    return xxhash.xxh3_128_hexdigest(content + len(content).to_bytes(8))


def checksums(folder: Path, but: str = "") -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / but)
    return {file.relative_to(folder).as_posix(): digest_files([file]) for file in files}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        content = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(value).reshape(-1).data)
        return [value.dtype.str, value.shape, content]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, Path):
        return digest_files([value])
    raise TypeError(f"cannot hash a {type(value).__name__}")
