"""Finding image files by id."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from oof.data.names import EXTENSIONS, plain_path
from oof.errors import OutfoldError, some


def find_images(ids: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """The file of each id: its name or a path to it, with or without its extension."""
    files = list(walk(folders))
    exact = _by_alias(files, lambda folder, alias: [alias])
    matches = [exact.get(id_, []) for id_ in ids]
    if not all(matches):
        named = _by_alias(files, lambda folder, alias: _loose_spellings(alias))
        roots = {folder: _whole(folder) for folder in folders}
        placed = _by_alias(files, lambda folder, alias: [plain_path(f"{roots[folder]}/{alias}")])
        home = cache(partial(_folder_meant, folders=folders))

        def search(id_: str) -> list[tuple[Path, str]]:
            parent, _, name = id_.rpartition("/")
            return named.get(id_) or (placed.get(f"{home(parent)}/{name}", []) if parent else [])

        matches = [m or search(plain_path(id_)) for id_, m in zip(ids, matches, strict=True)]
    if missing := [id_ for id_, files in zip(ids, matches, strict=True) if not files]:
        raise OutfoldError(
            f"{_names(folders)}: no image for {len(missing):,} of {len(ids):,} ids: "
            f"{some(missing, 20)}; check the folder and the id column"
        )
    for id_, files in zip(ids, matches, strict=True):
        if len(files) > 1:
            raise _ambiguous(id_, files)
    return [folder / relative for ((folder, relative),) in matches]


def list_images(folders: Sequence[Path]) -> dict[str, Path]:
    """Every image by id, sorted. Ids are file names, or relative paths if names repeat."""
    files = list(walk(folders))
    if not files:
        raise OutfoldError(
            f"{_names(folders)}: no images here; looked for {some(sorted(EXTENSIONS), 20)}"
        )
    ids = [_less_extension(relative) for _, relative in files]
    if len(set(map(_name, ids))) == len(ids):
        ids = [_name(id_) for id_ in ids]
    commonest, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise _ambiguous(commonest, [f for i, f in zip(ids, files, strict=True) if i == commonest])
    return {
        id_: folder / relative for id_, (folder, relative) in sorted(zip(ids, files, strict=True))
    }


def walk(
    folders: Sequence[Path], extensions: Collection[str] = EXTENSIONS
) -> Iterator[tuple[Path, str]]:
    """Each image as its folder and its path below it. Text is far quicker than `Path` here."""
    for folder in dict.fromkeys(folders):
        if not folder.is_dir():
            raise OutfoldError(f"{folder}: no such folder of images")
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
            for name in names:
                stem, _, extension = name.rpartition(".")
                if stem and not name.startswith(".") and extension.lower() in extensions:
                    yield folder, prefix + name


def _by_alias(
    files: Sequence[tuple[Path, str]], spellings: Callable[[Path, str], list[str]]
) -> dict[str, list[tuple[Path, str]]]:
    found = defaultdict(list)
    for file in files:
        for alias in (file[1], _less_extension(file[1])):
            for spelling in spellings(file[0], alias):
                found[spelling].append(file)
    return found


def _loose_spellings(alias: str) -> list[str]:
    return list({plain_path(alias), plain_path(_name(alias))})


def _folder_meant(written: str, folders: Sequence[Path]) -> str | None:
    """The folder that a path in an id leads to, from an image folder or from one above it.

    A path from another machine is shortened from the left until it leads to a folder here.
    """
    parts = written.split("/")
    homes = [Path(_whole(folder)) for folder in folders]
    above = [parent for home in homes for parent in home.parents]
    for start in range(len(parts)):
        # A shortened path must still name the image folder, or test/cats could find train/cats.
        for base in above if start else [*homes, *above]:
            found = base / "/".join(parts[start:])
            if os.path.isdir(found):  # noqa: PTH112 (an id may be too long for a path)
                return plain_path(_whole(found))
    return None


def _whole(folder: Path) -> str:
    """Absolute, but with its links kept, as they are in the paths of `walk`."""
    return os.path.abspath(folder)  # noqa: PTH100


def _less_extension(relative: str) -> str:
    return relative.rpartition(".")[0]


def _name(relative: str) -> str:
    return relative.rpartition("/")[2]


def _names(folders: Sequence[Path]) -> str:
    return ", ".join(map(str, folders))


def _ambiguous(id_: str, files: Sequence[tuple[Path, str]]) -> OutfoldError:
    paths = sorted(folder / relative for folder, relative in files)
    return OutfoldError(
        f"the id {id_!r} fits {some(paths)}; keep one of these files, or rename them"
    )
