"""The whole job on built-in data."""

import importlib
import logging
from importlib.resources import files
from pathlib import Path

from ensemble.commands.actions import submit
from ensemble.commands.checking import score_file
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof.errors import OutfoldError, suggest
from oof.store.atomic import draft_for, replacing

# For each task, the package with `demo.toml`, and with a `demo.write_data(folder)`.
DEMOS = {
    "multilabel": "ensemble.tasks.tables",
    "segmentation": "ensemble.tasks.segmentation",
    "ordering": "ensemble.tasks.ordering",
}
MARK = ".outfold-demo"
log = logging.getLogger("outfold")


def run_demo(folder: Path, task: str) -> str:
    """In a folder that has had this demo, the user's edits are kept and finished work is reused."""
    if task not in DEMOS:
        raise OutfoldError(f"there is no {task!r} demo; {suggest(task, DEMOS)}")
    mark, recipe = folder / f"{MARK}-{task}", folder / "recipe.toml"
    if not mark.exists() and folder.exists() and any(folder.iterdir()):
        raise OutfoldError(f"{folder}: it holds other files; name a new or empty folder")
    if not recipe.exists():
        log.info(f"Writing the demo's data to {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
        _write_missing(folder, DEMOS[task])
    job, submission = open_job(Options(recipe)), folder / "submission.csv"
    submit(job, submission)
    metric = job.metric_name
    score = score_file(submission, folder / "test_truth.csv", metric, task)
    return (
        f"{job.board()}\n\nWrote {submission}. To play: edit {recipe}, and `outfold run` it.\n"
        f"{metric} on the held-out test rows: {score:.4f}"
    )


def _write_missing(folder: Path, package: str) -> None:
    """The recipe comes last, since it marks the data as whole."""
    with draft_for(folder / "data") as draft:
        draft.mkdir()
        importlib.import_module(f"{package}.demo").write_data(draft)
        for entry in list(draft.iterdir()):
            if not (folder / entry.name).exists():
                entry.rename(folder / entry.name)
    with replacing(folder / "recipe.toml") as recipe:
        recipe.write_bytes(files(package).joinpath("demo.toml").read_bytes())
