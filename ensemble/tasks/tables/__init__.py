"""The tasks with a row of numbers per image: tags, classes, yes or no, and numbers."""

from ensemble.tasks.tables.binary import BinaryTask
from ensemble.tasks.tables.multiclass import MulticlassTask
from ensemble.tasks.tables.multilabel import MultilabelTask
from ensemble.tasks.tables.regression import RegressionTask
from ensemble.tasks.tables.task import TableTask

TABLE_TASKS: dict[str, TableTask] = {
    task.name: task for task in (MultilabelTask(), MulticlassTask(), BinaryTask(), RegressionTask())
}

__all__ = ["TABLE_TASKS", "TableTask"]
