"""The libraries for rare file formats, which are imported only when such a file is met."""

from pathlib import Path

from oof.errors import OutfoldError


class MissingReader(OutfoldError):
    def __init__(self, path: Path, packages: str) -> None:
        super().__init__(path, packages)
        self.path, self.packages = path, packages

    def __str__(self) -> str:
        return f"{self.path}: its format needs another package; pip install {self.packages}"
