"""Opening an export of any task."""

from os import PathLike
from pathlib import Path

from ensemble.export.folder import STACKER, open_export
from ensemble.export.model import ExportedModel
from ensemble.tasks import task_named
from oof import plugins
from oof.errors import OutfoldError


def load(folder: str | PathLike[str]) -> ExportedModel:
    """Open a folder that `outfold export` wrote."""
    task, files = open_export(Path(folder))
    if (files / STACKER).exists():
        raise OutfoldError(f"{folder}: this is a saved Stacker; open it with outfold.load")
    return plugins.load(task_named(task).export)(files)
