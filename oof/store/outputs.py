"""The one rule for outputs: only an earlier output of the same kind is replaced unasked."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fsspec.utils import glob_translate

from oof.errors import OutfoldError
from oof.store.atomic import draft_for, is_stream, is_writable, replacing
from oof.store.keys import checksums, digest, digest_files

RECORD = ".outfold-outputs"  # beside the outputs: a line with the kind and checksum of each


class Output:
    """A file or folder that the user asked for. It is checked at once, before any work.

    Args:
        path: Where it goes. Links are followed, and pipes are written to.
        kind: What it is, in a word, such as "submission".
        force: Replace a file that is not an unedited earlier output of this kind.
        inputs: Paths and globs that the command reads. Not even `force` replaces these.
        index: For a folder, the name of a file that every output of this kind holds.
        recognises: Tells an earlier output that has no record, as those of version 0.1 have not.
    """

    def __init__(
        self,
        path: Path,
        kind: str,
        force: bool = False,
        inputs: Iterable[Path] = (),
        index: str | None = None,
        recognises: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self.path, self.kind, self.force = path, kind, force
        self._index, self.folder = index, index is not None
        self._recognises, self._record = recognises, path.resolve().parent / RECORD
        refuse_inputs(path, inputs)
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path of the same name to write to. It becomes the output if all goes well."""
        with self._replacing_folder() if self.folder else replacing(self.path) as draft:
            yield draft
            self._check()  # hours may have passed
            if not is_stream(self.path):
                # In a shared folder the record may be another user's.
                with suppress(PermissionError), self._record.open("a", encoding="utf-8") as record:
                    record.write(f"{self._entry(draft)}\n")

    def _check(self) -> None:
        path, form = self.path, "folder" if self.folder else "file"
        if not is_stream(path) and not is_writable(self._record.parent):
            raise OutfoldError(f"{path}: cannot write in its folder; name another with -o")
        if not path.exists():
            return
        if path.is_dir() != self.folder:
            raise OutfoldError(f"{path}: this is not a {form}; name a {form}")
        if not (self.force or is_stream(path) or _is_empty(path) or self._is_earlier_output()):
            raise OutfoldError(
                f"{path}: already exists, and is no {self.kind} as outfold wrote it; name another "
                f"{form}, or pass --force"
            )

    def _is_earlier_output(self) -> bool:
        if self._index and not (self.path / self._index).exists():
            return False  # without reading what may be a whole data set
        return self._entry(self.path) in recorded_beside(self.path) or self._recognises(self.path)

    def _entry(self, path: Path) -> str:
        return f"{self.kind} {digest(checksums(path)) if self.folder else digest_files([path])}"

    @contextmanager
    def _replacing_folder(self) -> Iterator[Path]:
        """In a folder that is not an earlier output, files of other names stay."""
        target = self.path.resolve()
        with draft_for(target) as draft:
            yield draft
            if target.exists() and self._is_earlier_output():
                target.rename(draft.with_name(f"{draft.name}.replaced"))
            if target.exists():
                shutil.copytree(draft, target, dirs_exist_ok=True)
            else:
                draft.rename(target)


def recorded_beside(path: Path) -> list[str]:
    """A line with the kind and the checksum of each output that was written to its folder."""
    record = path.resolve().parent / RECORD
    try:
        return record.read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def refuse_inputs(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of these paths, or that one of these globs would find."""
    target = output.resolve()
    for pattern in map(Path.absolute, inputs):
        # The folders that exist are taken literally, whatever characters they hold.
        root = next(part for part in (pattern, *pattern.parents) if part.exists())
        glob = glob_translate(pattern.relative_to(root).as_posix())
        if target == pattern.resolve() or (
            target.is_relative_to(root := root.resolve())
            and re.match(glob, target.relative_to(root).as_posix())
        ):
            raise OutfoldError(
                f"{output}: this is an input, or fits the pattern of one; name another"
            )


def _is_empty(path: Path) -> bool:
    return not (any(path.iterdir()) if path.is_dir() else path.stat().st_size)
