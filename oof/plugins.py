"""Users' own code, named as `module:attribute`."""

import ast
import contextlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from oof.errors import OutfoldError, UserCodeError
from oof.store import digest

_FOLDERS: list[Path] = []


def search_in(folder: Path) -> None:
    """Let modules in `folder` be named."""
    _FOLDERS[:] = [*(other for other in _FOLDERS if other != folder), folder]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load(path: str) -> Any:
    """The object at `package.module:name` or `package.module.name`."""
    module, name = _split(path)
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise OutfoldError(
            f"cannot load {path!r} ({error}); write module:name, for a module that is "
            "installed or lies beside the recipe"
        ) from error


def import_module(name: str) -> ModuleType:
    return importlib.import_module(name)


@contextmanager
def users_code(place: str) -> Iterator[None]:
    """An error in the block is shown with the user's frames, and none of ours."""
    try:
        yield
    except Exception as error:
        told = traceback.TracebackException.from_exception(error)
        ours = (
            str(Path(__file__).parent),
            contextlib.__file__,
            str(Path(importlib.__file__).parent),
        )
        told.stack[:] = [f for f in told.stack if not f.filename.startswith((*ours, "<frozen"))]
        raise UserCodeError(
            f"{place}: your code failed\n{''.join(told.format()).rstrip()}"
        ) from None


def source_digest(path: str) -> str:
    """Changes with the named module, with the modules that it imports from folders given to
    `search_in`, and with the version of an installed package.

    `path` names an object, or a whole module if it is one of the user's own.
    """
    if _own_module(path):  # not imported, since its libraries may take seconds
        return digest(sorted(map(digest, own_files(path).values())))
    name = path if ":" not in path and _is_module(path) else _split(path)[0]
    if name != path:
        load(path)
    source = getattr(importlib.import_module(name), "__file__", None)
    version = getattr(sys.modules[package_of(name)], "__version__", None)
    files = own_files(name).values()
    return digest([str(version), source and Path(source), sorted(map(digest, files))])


def own_files(path: str) -> dict[Path, Path]:
    """The files, in folders given to `search_in`, that the named code imports or is in, each by
    its path below its folder."""
    files: dict[Path, Path] = {}
    waiting = [path if _own_module(path) else _split(path)[0]]
    while waiting:
        module = waiting.pop()
        for below, file in _own_module(module).items():
            if below not in files:
                files[below] = file
                package = module if file.stem == "__init__" else module.rpartition(".")[0]
                waiting += _imports(file, package)
    return files


def package_of(path: str) -> str:
    return path.replace(":", ".").partition(".")[0]


def _own_module(name: str) -> dict[Path, Path]:
    stem = Path(*name.split("."))
    names = (Path(f"{stem}.py"), stem / "__init__.py")
    return {n: folder / n for folder in _FOLDERS for n in names if (folder / n).is_file()}


def _is_module(path: str) -> bool:
    try:
        found = find_spec(path) is not None
    except ImportError:
        found = False
    if not found and "." not in path:
        raise OutfoldError(f"no module {path!r}; put {path}.py beside the recipe")
    return found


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
