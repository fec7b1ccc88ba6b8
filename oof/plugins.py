"""Users' own code, named as `module:attribute`."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

from oof.errors import OutfoldError
from oof.store import digest_files


def search_in(folder: Path) -> None:
    """Let modules in `folder` be named, here and in workers started later."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load(path: str) -> Any:
    """The object at `package.module:name` or `package.module.name`."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise OutfoldError(
            f"cannot load {path!r} ({error}); write module:name, for a module that is "
            "installed or lies beside the recipe"
        ) from error


def source_digest(path: str) -> str:
    """Changes when the named module does, or a module from its folder that it uses."""
    home = inspect.getmodule(load(path))
    named = sys.modules[path.rpartition(":" if ":" in path else ".")[0]]
    files: set[Path] = set()
    root = Path(getattr(named, "__file__", None) or ".").parent
    waiting = [named, home]
    while waiting:
        module = waiting.pop()
        file = Path(getattr(module, "__file__", None) or "")
        if module and file.is_file() and file.is_relative_to(root) and file not in files:
            files.add(file)
            waiting += [inspect.getmodule(value) for value in list(vars(module).values())]
    return digest_files(sorted(files))
