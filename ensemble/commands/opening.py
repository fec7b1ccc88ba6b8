"""From a command's options to the job that its recipe describes."""

from pathlib import Path
from typing import Any

from ensemble.pipeline.job import Job
from ensemble.pipeline.options import Options, Workspace
from ensemble.pipeline.recipe import read_toml, validate
from ensemble.pipeline.task import Task
from ensemble.tasks import task_named
from oof import plugins
from oof.errors import OutfoldError
from oof.store.outputs import refuse_inputs


def read_recipe(options: Options) -> tuple[Task, Any]:
    """The recipe's task and its checked keys. No data is read."""
    path, raw = options.recipe, read_toml(options.recipe, options.overrides, options.text)
    data = raw.get("data")
    if not isinstance(data, dict) or "task" not in data:
        place = "data.task" if isinstance(data, dict) else "data"
        raise OutfoldError(f"{path}: {place} is missing; add it")
    plugins.search_in(path.absolute().parent)
    try:
        task = task_named(str(data["task"]))
        task.check_metric(str(data.setdefault("metric", task.default_metric)))
    except OutfoldError as error:
        raise OutfoldError(f"{path}: data: {error}") from error
    return task, validate(plugins.load(task.job).schema, raw, path)


def open_job(options: Options, output: Path | None = None) -> Job:
    """Read the data, and settle the folds. Only stages that the folds depend on are run."""
    task, recipe = read_recipe(options)
    options.recipe_text  # noqa: B018 (kept now, for the ledger)
    if output:  # before it can be read as one of the inputs
        refuse_inputs(output, recipe.paths())
    kind, workspace = plugins.load(task.job), Workspace(options)
    return kind(recipe, task, workspace, kind.reader(recipe, task, workspace).read())
