"""Opening an export of any task."""

from os import PathLike
from pathlib import Path

from ensemble.export.folder import checked_task
from ensemble.export.model import ExportedModel
from ensemble.tasks import task_named
from oof import plugins


def load(folder: str | PathLike[str]) -> ExportedModel:
    """Open a folder that `outfold export` wrote."""
    return plugins.load(task_named(checked_task(Path(folder))).export)(Path(folder))
