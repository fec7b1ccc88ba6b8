"""The modules and data files that the user's own code depends on, found without running it."""

import ast
import os
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from oof import own_code
from oof.errors import OutfoldError

DATA_LIST = "DATA_FILES"  # the name under which a module lists the files that it reads


def imported_by(name: str, as_released: bool = False) -> dict[Path, Path]:
    """The modules, in folders given to `search_in`, that this module imports or is, each by
    its path below its folder."""
    files: dict[Path, Path] = {}
    waiting = [name]
    while waiting:
        module = waiting.pop()
        if "." in module and not as_released:
            waiting.append(module.rpartition(".")[0])
        for below, file in module_files(module).items():
            if below not in files:
                files[below] = file
                package = module if file.stem == "__init__" else module.rpartition(".")[0]
                waiting += _imports(file, package)
    return files


def module_files(name: str) -> dict[Path, Path]:
    """The file of one of the user's own modules, by its path below its folder; else empty."""
    if name.partition(".")[0] in own_code.NEVER_OWN:  # a recipe may lie in outfold's own clone
        return {}
    stem = Path(*name.split("."))
    names = (Path(f"{stem}.py"), stem / "__init__.py")
    for folder in own_code.current().folders if name else ():
        if found := {each: folder / each for each in names if (folder / each).is_file()}:
            return found
    return {}


def data_files(name: str) -> dict[str, Path]:
    """What the user's own modules list in DATA_FILES, by its path below their folder."""
    files = {}
    for below, module in imported_by(name).items():
        for pattern in _listed_data(module):
            found = own_code.current().listing(module.parent, pattern)
            # An export has no copy of what lies outside the folder, and may not need it.
            if not found and not is_outside(pattern):
                raise OutfoldError(f"{module}: {DATA_LIST}: no file {pattern!r} beside it")
            for file in found:
                files[Path(os.path.normpath(below.parent / file)).as_posix()] = module.parent / file
    return files


def is_outside(path: str) -> bool:
    return Path(path).is_absolute() or path.startswith("..")


def _listed_data(module: Path) -> list[str]:
    """Read without running the module."""
    for node in _parse(module).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if getattr(target, "id", None) == DATA_LIST:
                try:
                    listed = ast.literal_eval(node.value)
                    return [listed] if isinstance(listed, str) else list(map(os.fspath, listed))
                except (ValueError, TypeError) as error:
                    raise OutfoldError(
                        f"{module}, line {node.lineno}: write {DATA_LIST} as plain text, as in "
                        f'{DATA_LIST} = ["weights.json", "tables/*.csv"]'
                    ) from error
    return []


def _parse(module: Path) -> ast.Module:
    try:
        return ast.parse(own_code.current().source(module), module)
    except SyntaxError as error:
        raise OutfoldError(f"{module}, line {error.lineno}: {error.msg}; correct it") from error


def _imports(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(_parse(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
