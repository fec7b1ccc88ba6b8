"""The calibrated blend of some tables, with all that the learners need to start from it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.stacking.blend import Blend, fit_blend, improve
from ensemble.stacking.inputs import Inputs, by_chunks, sample_of
from ensemble.stacking.pooling import likeliest_mixture, precise_mixture
from ensemble.stacking.units import Transformed, Units
from oof.arrays import Array
from oof.learners.base import MOST_TABLES, Features, related_labels
from oof.learners.objective import Objective
from oof.targets import Target

FIT_CELLS, FIT_ROWS = 12_000_000, 2000  # a larger job is fitted on a sample of its rows
# A table is left out if it has under this share of the largest weight, and no label departs so far.
IDLE_SHARE, IDLE_DEPARTURE = 0.03, 0.05


@dataclass(frozen=True)
class CalibratedBlend:
    """It weighs each table's logit, and last the logit of a weighted mean of the tables. That
    mean is wary where tables disagree, which no sum of logits can be."""

    target: Target
    tables: Array  # the positions of those that it uses
    mixture: Array  # their weights in that mean
    units: Units | None  # of a regression
    blend: Blend
    related: Array
    centred: bool  # a softmax ignores a shift of a row's logits, and the fit is quicker without

    @classmethod
    def fit(
        cls,
        values: Array,
        objective: Objective,
        rows: Array,
        groups: Array | None,
        transformed: Transformed,
    ) -> "CalibratedBlend":
        """On these row numbers."""
        target, count = objective.target, len(values)
        rows = sample_of(rows, max(FIT_CELLS // values[:, 0].size, FIT_ROWS))
        values, objective = values[:, rows], objective.take(rows)
        groups = None if groups is None else groups[rows]
        if target.probabilistic:
            units, mixture = None, likeliest_mixture(values, objective)
        else:
            units, errors = Units.fit(values, objective, transformed)
            mixture = precise_mixture(errors)
            objective = replace(objective, y=units.of_truth(objective.y))
        unfitted, centred = np.empty(0), target.activation == "softmax"
        made = cls(
            target, np.arange(count), mixture, units, Blend(unfitted, unfitted), unfitted, centred
        )
        objective = objective.by_label()
        blend, prior = fit_blend(made._logits(values), objective, np.eye(count + 1)[-1], groups)
        made = replace(made, blend=blend)
        used = made._used_tables()
        if used.all():
            return made
        mixture, kept = mixture[used] / mixture[used].sum(), np.append(used, True)
        made = replace(made, tables=np.flatnonzero(used), mixture=mixture)
        prior = replace(prior, centre=prior.centre[kept])
        blend = improve(blend.of_tables(kept), made._logits(values), objective, prior)
        return replace(made, blend=blend)

    def _used_tables(self) -> Array:
        weights = self.table_weights(len(self.tables))
        used = (weights > IDLE_SHARE * weights.max()) | (self.mixture == self.mixture.max())
        return used | (np.abs(self.blend.departures[:, :-2]).max(axis=0) > IDLE_DEPARTURE)

    def with_related(self, values: Array) -> "CalibratedBlend":
        """Knowing which labels are alike in these rows, as learners need."""
        return replace(self, related=related_labels(self.blend(self._logits(values))))

    def table_weights(self, count: int) -> Array:
        """Of each of the `count` tables that it was fitted on."""
        weights = np.zeros(count)
        weights[self.tables] = self.blend.shared[:-1] + self.blend.shared[-1] * self.mixture
        return weights

    def predict(self, values: Array) -> Array:
        return by_chunks(lambda some: self.finish(self.blend(self._logits(some))), values)

    def features(self, inputs: Inputs) -> Features:
        logits, weights = self._logits(inputs.values), self.table_weights(len(inputs.values))
        heaviest = np.sort(np.argsort(-weights[self.tables], kind="stable")[:MOST_TABLES])
        deviations = logits[:, heaviest] - logits[:, -1:]
        blend = np.ascontiguousarray(self.blend(logits))
        return Features(self.target, blend, deviations, self.related, inputs.extra)

    def standardise(self, y: Array) -> Array:
        return self.units.of_truth(y) if self.units else y

    def finish(self, logits: Array) -> Array:
        return self.units.restore(logits) if self.units else self.target.activate(logits)

    def _logits(self, values: Array) -> Array:
        """From (all tables, rows, labels) to (labels, used tables + 1, rows)."""
        tables = [
            self.units.of_table(t, values[t]) if self.units else values[t] for t in self.tables
        ]
        pooled = np.zeros_like(tables[0])
        for weight, table in zip(self.mixture, tables, strict=True):
            if weight:
                pooled += weight * table
        logits = np.empty((values.shape[2], len(tables) + 1, values.shape[1]), np.float32)
        for position, table in enumerate([*tables, pooled]):
            linked = self.target.link(table)
            if self.centred:
                linked -= np.einsum("rl,rl->r", linked, pooled)[:, None]
            logits[:, position] = linked.T
        return logits

    def save(self, file: Path) -> None:
        arrays: dict[str, Any] = {**vars(self), **vars(self.blend)}
        if self.units:
            arrays |= vars(self.units)
        arrays = {k: v for k, v in arrays.items() if isinstance(v, np.ndarray | bool)}
        np.savez(file, **arrays)

    @classmethod
    def load(cls, file: Path, target: Target, transformed: Transformed) -> "CalibratedBlend":
        """Format 1 used every table, on the truth's own scale, and centred nothing."""
        with np.load(file) as opened:
            saved = dict(opened)
        count, units = len(saved["mixture"]), None
        if not target.probabilistic:
            centre, scale = saved["centre"], saved["scale"]
            centres = saved.get("table_centres", np.tile(centre, (count, 1)))
            slopes = saved.get("table_slopes", np.tile(1 / scale, (count, 1)))
            units = Units(centre, scale, centres, slopes, transformed)
        tables, blend = (
            saved.get("tables", np.arange(count)),
            Blend(saved["shared"], saved["weights"]),
        )
        centred = bool(saved.get("centred", False))
        return cls(target, tables, saved["mixture"], units, blend, saved["related"], centred)
