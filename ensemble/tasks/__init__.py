"""Kinds of task, a file each: their target, metrics, decisions and submission format."""

from ensemble.tasks.base import Task
from ensemble.tasks.binary import BinaryTask
from ensemble.tasks.multiclass import MulticlassTask
from ensemble.tasks.multilabel import MultilabelTask
from ensemble.tasks.ordering import OrderingTask
from ensemble.tasks.regression import RegressionTask
from ensemble.tasks.segmentation import SegmentationTask
from ensemble.tasks.tables import TableTask
from oof.errors import OutfoldError, suggest

TABLE_TASKS: dict[str, TableTask] = {
    task.name: task for task in (MultilabelTask(), MulticlassTask(), BinaryTask(), RegressionTask())
}
TASKS: dict[str, Task] = {
    **TABLE_TASKS,
    "segmentation": SegmentationTask(),
    "ordering": OrderingTask(),
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise OutfoldError(f"unknown task {name!r}; {suggest(name, TASKS)}")
    return TASKS[name]


__all__ = ["TABLE_TASKS", "TASKS", "Task", "task_named"]
