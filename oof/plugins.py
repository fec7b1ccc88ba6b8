"""Users' own code, named as `module:attribute`."""

import contextlib
import importlib
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from oof import own_code
from oof.dependencies import data_files, imported_by, is_outside, module_files
from oof.errors import OutfoldError, UserCodeError
from oof.own_code import search_in as search_in
from oof.store.keys import digest, digest_bytes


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


def source_digest(path: str, as_released: bool = False) -> str:
    """Changes with the named module, with the modules that it imports from folders given to
    `search_in`, with the files that these list in DATA_FILES, and with the version of an
    installed package.

    `path` names an object, or a whole module if it is one of the user's own. `as_released` gives
    the digest of work folder format 1, which missed the `__init__.py` above an imported module.
    """
    snapshot = own_code.current()

    def own_digests(name: str) -> list[str]:
        sources = imported_by(name, as_released).values()
        data = [(below, snapshot.data_checksum(file)) for below, file in data_files(name).items()]
        return sorted(map(digest, [*(digest_bytes(snapshot.source(f)) for f in sources), *data]))

    if module_files(path):  # not imported, since its libraries may take seconds
        return digest(own_digests(path))
    name = path if ":" not in path and _is_module(path) else _split(path)[0]
    if name != path:
        load(path)
    source = getattr(importlib.import_module(name), "__file__", None)
    version = str(getattr(sys.modules[package_of(name)], "__version__", None))
    snapshot.versions[package_of(name)] = version
    content = source and digest_bytes(snapshot.source(Path(source)))
    return digest([version, content, own_digests(name)])


def own_files(path: str) -> dict[Path, Path]:
    """The user's own modules behind an import path, each by its path below its folder."""
    return imported_by(_module_of(path))


def input_files(path: str) -> list[Path]:
    """The user's own modules behind an import path, and the data files that they list."""
    return [*own_files(path).values(), *data_files(_module_of(path)).values()]


def copy_code(path: str, folder: Path) -> None:
    """Copy the user's own modules behind an import path as they ran, with their data files.

    Data files outside the modules' folder stay where they are.
    """
    snapshot = own_code.current()
    snapshot.refuse_changes()
    for below, file in own_files(path).items():
        (folder / below).parent.mkdir(parents=True, exist_ok=True)
        (folder / below).write_bytes(snapshot.source(file))
    for name, file in data_files(_module_of(path)).items():
        if not is_outside(name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)


def package_of(path: str) -> str:
    return path.replace(":", ".").partition(".")[0]


def _is_module(path: str) -> bool:
    try:
        found = find_spec(path) is not None
    except ImportError:
        found = False
    if not found and "." not in path:
        raise OutfoldError(f"no module {path!r}; put {path}.py beside the recipe")
    return found


def _module_of(path: str) -> str:
    return path if module_files(path) else _split(path)[0]


def _split(path: str) -> tuple[str, str]:
    module, _, name = path.rpartition(":" if ":" in path else ".")
    return module, name
