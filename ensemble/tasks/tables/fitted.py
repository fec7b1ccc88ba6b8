"""What a fitted `Stacker` holds: all that predicts new rows, and that `save` writes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError
from sklearn.metrics import accuracy_score, r2_score

from ensemble.decisions.fitted import Decision
from ensemble.export.base_models import save_code, use_code
from ensemble.export.folder import CONTENTS, STACKER, read_json, write_export
from ensemble.selection.board import Board
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.aligner import Aligner
from ensemble.tasks.tables.frames import RowOrder
from ensemble.tasks.tables.second_level import Predictor
from oof.arrays import Array
from oof.errors import OutfoldError, some
from oof.spelling import without_point_zero
from oof.store import Output
from oof.tables.reference import OofReference
from oof.targets import Truth
from oof.threads import threads


class Spelling(BaseModel):
    """How the user wrote `y`, and so how predictions are handed back."""

    flat: bool
    probabilistic: bool
    classes: list[bool | int | float | str] = []  # of a flat `y`, in the order of their columns

    @classmethod
    def of(cls, y: Any, truth: Truth) -> Self:
        # A lone column of classes counts as flat, as in scikit-learn. One of 0 and 1 is a label.
        lone = np.shape(y)[1:] == (1,) and not np.array_equal(np.asarray(y), truth.y)
        of_classes = lone and (len(truth.labels) > 1 or bool(truth.classes))
        self = cls(flat=np.ndim(y) == 1 or of_classes, probabilistic=truth.target.probabilistic)
        if self.flat and self.probabilistic:
            distinct = np.unique(np.asarray(y)).tolist()
            spelt = {without_point_zero(str(value)): value for value in distinct}
            names = truth.classes or truth.labels
            if len(names) > 1:
                self.classes = [spelt[name] for name in names]
            else:
                self.classes = distinct if distinct == [0, 1] else [0, 1]
        return self

    def values(self, p: Array) -> Array:
        if not self.flat or p.shape[1] > 1:
            return p
        return np.hstack([1 - p, p]) if self.probabilistic else p[:, 0]

    def decisions(self, decided: Array) -> Array:
        if not self.probabilistic:
            return self.values(decided)
        if not self.flat:
            return decided.astype(int)
        first = decided == 1  # on, or in first place
        return np.array(self.classes)[
            first.argmax(axis=1) if first.shape[1] > 1 else first[:, 0] * 1
        ]

    def matrix(self, y: Any, labels: tuple[str, ...]) -> Array:
        """New rows' `y` in the columns of the predictions."""
        if hasattr(y, "columns") and set(map(str, y.columns)) == set(labels):
            y = y[sorted(y.columns, key=lambda column: labels.index(str(column)))]
        values = np.asarray(y).reshape(len(y), -1)
        if self.classes and (values.dtype.kind != "f" or self.classes != [0, 1]):
            marks = values == np.array(self.classes)
            if len(unknown := np.unique(values[~marks.any(axis=1)])):
                raise OutfoldError(f"y has the classes {some(unknown)}, which fit did not see")
            values = marks[:, -len(labels) :]
        if values.shape[1] != len(labels):
            raise OutfoldError(f"y has {values.shape[1]} columns for {len(labels)} labels")
        return values.astype(np.float32)


class Saved(BaseModel):
    parameters: dict[str, JsonValue]
    aligner: Aligner
    spelling: Spelling
    decision: Decision
    board: Board


@dataclass(frozen=True)
class FittedStack:
    aligner: Aligner
    spelling: Spelling
    decision: Decision
    board: Board
    predictor: Predictor
    reference: OofReference | None

    def predict(
        self, tables: Any, features: Any, check: bool, jobs: int | None
    ) -> tuple[Array, RowOrder]:
        aligner = self.aligner if check else self.aligner.trusting()
        given = aligner.new_rows(tables, features, self.predictor.needed_tables)
        if check and self.reference:
            self.reference.check(given.tables, "set check_test=False", named=given.named)
        inputs = self.predictor.gather(given.tables, self.aligner.labels, given.extra)
        with threads(jobs) as pool:
            return self.predictor.predict(inputs, pool.map), given.rows

    def score(self, metric: Any, y: Any, p: Array, weights: Array | None) -> float:
        true = self.spelling.matrix(y, self.aligner.labels)
        if metric is None and self.spelling.probabilistic:
            return float(accuracy_score(true >= 0.5, self.decision(p), sample_weight=weights))
        if metric is None:
            return float(r2_score(true, self.decision(p), sample_weight=weights))
        truth = replace(self.aligner.truth, y=true, weights=weights)
        try:
            scorer = TABLE_TASKS[self.aligner.task].goal(metric, truth).metric
        except OutfoldError as error:
            if metric != self.board.metric:
                raise
            raise OutfoldError(  # the name served in fit, so it is all that `save` kept
                f"the metric {metric!r} is code, which is not saved; pass it to set_params(metric=)"
            ) from error
        predicted = self.decision(p) if scorer.decided else self.decision.adjust(p)
        return float(scorer.merit(true, predicted, truth.cell_weights))

    def save(self, folder: Path, parameters: Mapping[str, Any], force: bool) -> None:
        """Of the parameters, those that are plain data. A metric that is code leaves its name."""
        plain = {name: value for name, value in parameters.items() if _is_json(value)}
        saved = Saved(
            parameters={"metric": self.board.metric} | plain,
            aligner=self.aligner,
            spelling=self.spelling,
            decision=self.decision,
            board=self.board,
        )

        def fill(export: Path) -> None:
            (export / STACKER).write_text(saved.model_dump_json(indent=1), encoding="utf-8")
            self.predictor.save(export / "stack")
            if self.reference:
                self.reference.save(export)
            learners = self.predictor.stack.only_for(self.predictor.chosen).learners.values()
            save_code(export, [path for learner in learners for path in learner.code()])

        with Output(folder, "export", force, index=CONTENTS).writing() as draft:
            write_export(draft, self.aligner.task, fill)

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, dict[str, Any]]:
        saved = read_json(Saved, folder / STACKER)
        use_code(folder)
        aligner, chosen = saved.aligner, saved.board.chosen.name
        predictor = Predictor.load(folder / "stack", aligner.truth, list(aligner.covered), chosen)
        reference = OofReference.load(folder)
        self = cls(aligner, saved.spelling, saved.decision, saved.board, predictor, reference)
        return self, saved.parameters


def _is_json(value: Any) -> bool:
    try:
        TypeAdapter(JsonValue).validate_python(value)
    except ValidationError:
        return False
    return True
