"""A submission and its truth, as a metric takes them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble.decisions.fitted import TopClass, TopK
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.formats import NO, Form
from oof.arrays import Array
from oof.data.names import encode, locate, natural_order
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.metrics import Metric
from oof.metrics.classes import MapAtK
from oof.metrics.custom import Custom
from oof.metrics.losses import BalancedLogLoss, LogLoss
from oof.metrics.subset import Subset
from oof.models.imported.columns import families, match_columns
from oof.spelling import canonical, without_point_zero
from oof.targets import Truth
from oof.targets.multilabel import likely_separator, split_tags

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Submitted:
    """A submission's cells, row for row with the truth."""

    cells: Sheet
    truth: Truth
    form: Form
    separator: str | None

    @classmethod
    def read(
        cls, cells: Sheet, truth: Truth, metric: str, separator: str | None, open_ended: bool
    ) -> "Submitted":
        """Where the truth is a column of names, it is `open_ended`: a class or tag that only the
        submission has joins the labels, and counts against it."""
        if open_ended and len(cells.columns) > 1 and metric != f"map:{len(cells.columns)}":
            truth = _with_labels(truth, _column_labels(cells.columns, truth.labels))
        sample = Sample(["", *cells.columns], "", [], cells)
        try:
            form = Form.of(sample, truth, metric, separator)
        except OutfoldError:  # a table with further columns, such as the fold
            form = _among_others(cells, truth)
        submitted = cls(cells, truth, form, separator)
        if open_ended and form.kind != "columns":
            names = {name for words in submitted.lists()[0] for name in words}
            if len(names) > 2 and set(map(canonical, names)).isdisjoint(
                map(canonical, truth.labels)
            ):
                raise OutfoldError(
                    f"{cells.path}: none of {some(sorted(names), 3)} is among the truth's "
                    f"{some(truth.labels, 3)}; spell them alike"
                )
            submitted = replace(submitted, truth=_with_labels(truth, natural_order(names)))
        if at := form.submitted(truth):
            log.warning(f"Scoring only {some(truth.labels[i] for i in at)}, which {cells.path} has")
        return submitted

    def predicted(self, metric: Metric) -> Array:
        own = metric.inner if isinstance(metric, Subset) else metric
        inner = own.built_in
        if isinstance(own, Custom) and own.takes_probabilities and self._holds_fractions():
            inner = replace(own, decided=False)
        if self.form.kind == "columns":
            return self._from_numbers(inner, self.form.positions)
        if self.truth.classes and not (inner.decided and self._holds_classes()):
            return self._from_numbers(inner, {self.cells.columns[0]: 0})
        places, ranked = self._places(), self.form.listed > 1
        if isinstance(inner, MapAtK):
            return places
        if ranked and isinstance(inner, Custom) and not inner.decided:
            return self.truth.target.normalise((places > 0) / np.maximum(places, 1))
        if not inner.decided:
            raise OutfoldError(
                f"{self.cells.path}: this metric needs a column for each of "
                f"{some(self.truth.labels)}; write the file with --probabilities"
            )
        if ranked:
            raise OutfoldError(
                f"{self.cells.path}: it ranks classes; score it with map:{self.form.listed}"
            )
        return places[:, -len(self.truth.labels) :] > 0

    def lists(self) -> tuple[list[Sequence[str]], Array]:
        """The distinct lists of names, and which of them each row has."""
        rows = list(zip(*map(self.cells.text, self.cells.columns), strict=True))
        lists: list[Sequence[str]] = list(dict.fromkeys(rows))
        is_tags = self.truth.target.activation == "sigmoid" and not self.truth.classes
        if self.form.kind == "cell" and (is_tags or self.form.listed):
            known = set(self.truth.labels)
            mark = self.form.separator or self.separator
            mark = mark or likely_separator({cell for (cell,) in lists} - known)
            lists = [[cell] if cell in known else split_tags(cell, mark) for (cell,) in lists]
        elif self.form.kind == "cell":
            self.cells.filled(self.cells.columns[0])
        return [list(filter(None, names)) for names in lists], encode(rows)

    def _holds_fractions(self) -> bool:
        values = self.cells.parse(self.cells.columns)
        return bool(((values > 0) & (values < 1)).any())

    def _holds_classes(self) -> bool:
        column = self.cells.columns[0]
        named = set(map(canonical, set(self.cells.text(column))))
        return named <= set(map(canonical, self.truth.classes)) or not self.cells.is_numeric(column)

    def _places(self) -> Array:
        """Each label's first place in its row's list, from 1."""
        names = self.truth.classes or self.truth.labels
        position = {canonical(name): at for at, name in enumerate(names)}
        position |= {name: at for at, name in enumerate(names)}
        lists, which = self.lists()
        places = np.zeros((len(lists), len(names)), np.int16)
        for row, words in enumerate(lists):
            for place, word in reversed(list(enumerate(words, 1))):
                if (at := position.get(word, position.get(canonical(word)))) is None:
                    problem = f"{word!r} is none of {some(names)}; correct it"
                    raise self.cells.error(
                        int(np.argmax(which == row)), self.cells.columns[0], problem
                    )
                places[row, at] = place
        return places[which]

    def _from_numbers(self, metric: Metric, positions: dict[str, int]) -> Array:
        cells, target, columns = self.cells, self.truth.target, list(positions)
        given, at = cells.numbers(columns), np.array(list(positions.values()))
        if target.probabilistic:
            cells.require((given >= 0) & (given <= 1), columns, "is not from 0 to 1; correct it")
        values = np.zeros(self.truth.y.shape)
        values[:, at[at == NO]] = 1 - given[:, at == NO]
        values[:, at[at != NO]] = given[:, at != NO]
        if isinstance(metric, MapAtK):
            return TopK(k=metric.k)(values)
        if metric.one_hot and metric.decided:
            return TopClass()(values)
        if metric.one_hot and isinstance(metric, LogLoss | BalancedLogLoss):
            return target.normalise(values)
        if not metric.decided:
            return values
        problem = "is not a whole grade, which this metric needs"
        if target.probabilistic:
            problem = "is a probability, and this metric scores decisions; use auc or logloss"
        cells.require(given == np.round(given), columns, problem)
        return values > 0 if target.probabilistic else values


def _column_labels(columns: Sequence[str], labels: Sequence[str]) -> list[str]:
    """The labels that the columns spell, if all have the prefix and suffix of the true labels'."""
    for match in families(labels, columns):
        at = match.columns[0].lower().rfind(match.labels[0].lower())
        prefix, suffix = match.columns[0][:at], match.columns[0][at + len(match.labels[0]) :]
        alike = all(column.startswith(prefix) and column.endswith(suffix) for column in columns)
        if alike and len(match.labels) == len(labels):
            return [column.removeprefix(prefix).removesuffix(suffix) for column in columns]
    return []


def _with_labels(truth: Truth, names: Sequence[str]) -> Truth:
    known = set(map(canonical, truth.labels))
    new = list(dict.fromkeys(without_point_zero(n) for n in names if canonical(n) not in known))
    if not new:
        return truth
    labels = tuple(natural_order([*truth.labels, *new]))
    at = locate(labels, truth.labels)
    return replace(
        truth,
        labels=labels,
        y=truth.y[:, at] * (at >= 0),
        known=None if truth.known is None else truth.known[:, at],
    )


def _among_others(cells: Sheet, truth: Truth) -> Form:
    if len(cells.columns) == 1:
        raise OutfoldError(
            f"{cells.path}: it has one column of numbers, and the truth has {some(truth.labels)}; "
            "give each a column, or name the truth's column with --target"
        )
    match = match_columns(cells, truth.labels, truth.classes, None, (), "columns", True)
    if missing := [label for label in truth.labels if label not in match.labels]:
        raise OutfoldError(f"{cells.path}: no column for {some(missing)}; add one")
    columns = match.columns[-len(truth.labels) :]
    return Form(kind="columns", positions={column: at for at, column in enumerate(columns)})
