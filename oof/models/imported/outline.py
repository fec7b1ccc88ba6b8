"""What was learnt from reading a table's files, kept so that unchanged ones are not read again."""

import json
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from oof.store import replacing


class Outline(BaseModel):
    """All that planning needs of an imported table. The values themselves are in its stages."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    labels: tuple[str, ...]
    folds: np.ndarray  # as in `Plan`
    digests: dict[str, str]  # of the values, for the sides "oof" and "test" that it has
    test_ids: list[str]  # only where nothing but the table lists them
    reading: dict[str, Any]
    remarks: list[tuple[int, str]]

    def save(self, path: Path) -> None:
        text = np.frombuffer(self.model_dump_json(exclude={"folds"}).encode(), np.uint8)
        with replacing(path) as draft:
            np.savez(draft, text=text, folds=self.folds.astype(np.int32))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if it is absent or damaged, so that the files are read again."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                fields, folds = json.loads(saved["text"].tobytes()), saved["folds"]
            return cls(**fields, folds=folds.astype(np.intp))
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None
