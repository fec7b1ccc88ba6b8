"""Users' own code, named as `module:attribute`."""

import ast
import importlib
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from oof.errors import OutfoldError
from oof.store import digest

_FOLDERS: set[Path] = set()


def search_in(folder: Path) -> None:
    """Let modules in `folder` be named."""
    _FOLDERS.add(folder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load(path: str) -> Any:
    """The object at `package.module:name` or `package.module.name`."""
    module, name = _split(path)
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise OutfoldError(
            f"cannot load {path!r} ({error}); write module:name, for a module that is "
            "installed or lies beside the recipe"
        ) from error


def source_digest(path: str) -> str:
    """Changes with the named module, with the modules that it imports from folders given to
    `search_in`, and with the version of an installed package."""
    load(path)
    name = _split(path)[0]
    files: set[Path] = set()
    waiting = [name]
    while waiting:
        module = waiting.pop()
        stems = [folder.joinpath(*module.split(".")) for folder in _FOLDERS]
        own = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
        for file in set(filter(Path.is_file, own)) - files:
            files.add(file)
            package = module if file.stem == "__init__" else module.rpartition(".")[0]
            waiting += _imports(file, package)
    source = getattr(sys.modules[name], "__file__", None)
    version = getattr(sys.modules[name.partition(".")[0]], "__version__", None)
    return digest([str(version), source and Path(source), sorted(digest(file) for file in files)])


def _imports(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _split(path: str) -> tuple[str, str]:
    module, _, name = path.rpartition(":" if ":" in path else ".")
    return module, name
