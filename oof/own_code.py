"""The user's own files as they were when a job was opened.

A stage's key holds a hash of the code that it runs. So every process imports that code from one
snapshot, and not from a file edited since, from its bytecode cache, or from an earlier import.
"""

import glob
import importlib
import os
import sys
import threading
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import chain
from pathlib import Path
from types import CodeType
from typing import Any

from oof.errors import OutfoldError
from oof.store import digest_files

NEVER_OWN = {"oof", "ensemble", "outfold", *sys.stdlib_module_names}


@dataclass
class Snapshot:
    """It takes in each file when that is first asked for."""

    folders: tuple[Path, ...] = ()  # in which modules are looked for, the latest first
    sources: dict[Path, bytes] = field(default_factory=dict)
    data: dict[Path, tuple[object, str]] = field(default_factory=dict)  # stamp and checksum
    listings: dict[tuple[Path, str], list[Path]] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # of installed packages
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def source(self, file: Path) -> bytes:
        if file not in self.sources:
            self.sources[file] = file.read_bytes()
        return self.sources[file]

    def listing(self, folder: Path, pattern: str) -> list[Path]:
        """The files that a file's name, a folder's or a glob stands for, as paths from `folder`."""
        if (folder, pattern) not in self.listings:
            self.listings[folder, pattern] = _list_files(folder, pattern)
        return self.listings[folder, pattern]

    def data_checksum(self, file: Path) -> str:
        if file not in self.data:
            self.data[file] = _stamp(file), digest_files([file])
        return self.data[file][1]

    def changed_data(self) -> list[Path]:
        return [file for file, (stamp, _) in self.data.items() if _stamp(file) != stamp]

    def is_outdated(self) -> bool:
        sources = self.sources.items()
        edited = any(not file.exists() or file.read_bytes() != old for file, old in sources)
        relisted = any(_list_files(*asked) != old for asked, old in self.listings.items())
        return edited or relisted or bool(self.changed_data())

    def holds(self, name: str, origin: str | None) -> bool:
        """Whether the module of this name and file lies in one of the folders."""
        if not origin or name.partition(".")[0] in NEVER_OWN:
            return False
        # In plain text, since this is asked of every loaded module.
        below = os.sep + name.replace(".", os.sep)
        endings = (f"{below}.py", f"{below}{os.sep}__init__.py")
        homes = (origin.removesuffix(ending) for ending in endings if origin.endswith(ending))
        return not self._folder_names.isdisjoint(homes)

    @cached_property
    def _folder_names(self) -> frozenset[str]:
        return frozenset(str(folder).rstrip(os.sep) for folder in self.folders)

    def refuse_changes(self) -> None:
        """Called before a result is kept, for what a snapshot can only notice."""
        if changed := self.changed_data():
            raise OutfoldError(f"{changed[0]}: it changed during the run; run again")
        for package, version in self.versions.items():
            found = str(getattr(sys.modules.get(package), "__version__", version))
            if found != version:
                raise OutfoldError(
                    f"a worker has {package} {found}, and this machine {version}; install the "
                    "same everywhere, and restart the workers"
                )


_current, _switching = Snapshot(), threading.Lock()


def current() -> Snapshot:
    return _current


def search_in(folder: Path) -> None:
    """Let the modules in `folder` be named, as they are now."""
    folders = tuple(dict.fromkeys([folder, *_current.folders]))
    if folders != _current.folders or _current.is_outdated():
        activate(Snapshot(folders))


def activate(snapshot: Snapshot) -> None:
    """From now on, this process imports the user's modules from the snapshot."""
    global _current
    with _switching:
        earlier, _current = _current, snapshot
        if earlier.token == snapshot.token:
            return
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
        sys.path[:] = [entry for entry in sys.path if entry not in _added_to_path]
        _added_to_path[:] = [str(each) for each in snapshot.folders if str(each) not in sys.path]
        sys.path += _added_to_path
        _forget_modules({*earlier.sources, *snapshot.sources})
        importlib.invalidate_caches()


def _forget_modules(named: set[Path]) -> None:
    """Those from another snapshot, and those that the user imported and may have edited since."""
    origins = set(map(str, named))
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if not isinstance(spec, ModuleSpec) or not spec.origin or name == "__main__":
            continue
        is_own = spec.origin in origins or _current.holds(name, spec.origin)
        if (
            isinstance(spec.loader, _Loader)
            or (is_own and _edited_since_start(spec.origin))
            or _namesake(name.partition(".")[0], spec)
        ):
            _forget(name)


def _namesake(name: str, found: ModuleSpec) -> ModuleSpec | None:
    """The latest folder's module of this name, where Python found a loose one elsewhere.

    An installed library wins, so that a script named xgboost.py can still import xgboost.
    """
    places = [found.origin] if found.origin else list(found.submodule_search_locations or [""])
    origin, latest = places[0], list(map(str, _current.folders[:1]))
    is_installed = "-packages" in origin or name in NEVER_OWN
    own = None if is_installed or not latest else PathFinder.find_spec(name, latest)
    if not own:
        return None
    if own.origin:
        return None if origin.startswith(own.origin.removesuffix("__init__.py")) else own
    folder = Path(latest[0], name)  # it has no __init__.py, and may hold only data
    if Path(origin).is_relative_to(folder) or not any(folder.rglob("*.py")):
        return None
    own.submodule_search_locations = [str(folder), *(() if found.origin else places)]
    return own


def _forget(name: str) -> None:
    sys.modules.pop(name, None)
    package, _, attribute = name.rpartition(".")
    if parent := sys.modules.get(package):
        vars(parent).pop(attribute, None)
        if getattr(parent, "__file__", None) is None:  # a folder with no __init__.py, so far
            _forget(package)


def _edited_since_start(origin: str) -> bool:
    import psutil

    file = Path(origin)
    return not file.exists() or file.stat().st_mtime > psutil.Process().create_time() - 1


def _list_files(folder: Path, pattern: str) -> list[Path]:
    pattern = glob.escape(pattern) if (folder / pattern).exists() else pattern
    names = (glob.glob(p, root_dir=folder, recursive=True) for p in (pattern, f"{pattern}/**"))  # noqa: PTH207
    return sorted({Path(name) for name in chain(*names) if (folder / name).is_file()})


def _stamp(file: Path) -> object:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(_current.source(Path(self.path)), self.path)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and path is None:
            spec = _namesake(name, spec) or spec
        if spec and spec.origin and _current.holds(name, spec.origin):
            spec.loader = _Loader(name, spec.origin)
        return spec


_FINDER = _Finder()
_added_to_path: list[str] = []
