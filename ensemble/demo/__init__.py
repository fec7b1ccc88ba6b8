"""The whole job on built-in data."""

import importlib
import logging
from importlib.resources import files
from pathlib import Path

from ensemble.pipeline.actions import submit
from ensemble.pipeline.options import Options
from ensemble.submissions.files import score_file
from oof.errors import OutfoldError, suggest

# For each task, the module whose `write_data(folder)` makes the data, and the recipe's file.
DEMOS = {
    "multilabel": ("digits", "recipe.toml"),
    "segmentation": ("shapes", "segmentation.toml"),
    "ordering": ("flights", "ordering.toml"),
}
MARK = ".outfold-demo"
log = logging.getLogger("outfold")


def run_demo(folder: Path, task: str) -> str:
    """In a folder that has had this demo, the user's edits are kept and finished work is reused."""
    if task not in DEMOS:
        raise OutfoldError(f"there is no {task!r} demo; {suggest(task, DEMOS)}")
    module, recipe_file = DEMOS[task]
    mark, recipe = folder / f"{MARK}-{task}", folder / "recipe.toml"
    if not mark.exists() and folder.exists() and any(folder.iterdir()):
        raise OutfoldError(f"{folder}: it holds other files; name a new or empty folder")
    if not recipe.exists():
        log.info(f"Writing the demo's data to {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
        importlib.import_module(f"{__name__}.{module}").write_data(folder)
        recipe.write_bytes(files(__name__).joinpath(recipe_file).read_bytes())
    job, submission = Options(recipe).open(), folder / "submission.csv"
    submit(job, submission)
    metric = job.data.metric_name
    score = score_file(submission, folder / "test_truth.csv", metric, task)
    return (
        f"{job.board()}\n\nWrote {submission}. To play: edit {recipe}, and `outfold run` it.\n"
        f"{metric} on the held-out test rows: {score:.4f}"
    )
