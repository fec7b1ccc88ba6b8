"""Kinds of task, a folder each: their recipe, job, second level, export, findings and demo."""

from ensemble.pipeline.task import Task
from ensemble.tasks.ordering.task import OrderingTask
from ensemble.tasks.segmentation.task import SegmentationTask
from ensemble.tasks.tables import TABLE_TASKS, TableTask
from oof.errors import OutfoldError, suggest

TASKS: dict[str, Task] = {
    **TABLE_TASKS,
    "segmentation": SegmentationTask(),
    "ordering": OrderingTask(),
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise OutfoldError(f"unknown task {name!r}; {suggest(name, TASKS)}")
    return TASKS[name]


__all__ = ["TASKS", "TableTask", "Task", "task_named"]
