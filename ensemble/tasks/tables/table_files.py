"""A trained model's predictions as CSV files, to send to a teammate."""

from functools import partial
from pathlib import Path

from oof.data.names import pick
from oof.models.base import NO_ROW, Plan
from oof.store import Stage
from oof.tables import Predictions, Table, write_table
from oof.tables.storage import read_vectors

VERSION = 1


def files_stage(name: str, plan: Plan, ids: list[str]) -> Stage:
    inputs = {"ids": ids, "folds": plan.folds, "test ids": plan.test_ids, "labels": plan.labels}
    needs = tuple(filter(None, (plan.oof, plan.test)))
    make = partial(_write_files, plan, ids)
    return Stage("tables", f"{name} table", VERSION, inputs, make, needs)


def _write_files(
    plan: Plan, ids: list[str], out: Path, oof: Path, test: Path | None = None
) -> None:
    rows = plan.folds != NO_ROW
    held_out = Predictions("", pick(ids, rows), read_vectors(oof), plan.folds[rows])
    new = Predictions("", list(plan.test_ids), read_vectors(test)) if test else None
    write_table(Table(plan.labels, held_out, new), out)
