"""Which answers were given for which truths."""

import numpy as np

from ensemble.report.findings import Confusion
from oof.arrays import Array
from oof.data.names import pick
from oof.targets import Truth

MOST_CLASSES, MOST_LABELS = 16, 30


def confusion(truth: Truth, p: Array, decided: Array | None) -> Confusion | None:
    """Of the held-out decisions. Where the metric has none, of the likeliest answers."""
    if not truth.target.probabilistic:
        return None
    if truth.target.activation == "softmax":
        given = (p if decided is None else decided == 1).argmax(axis=1)
        return _of_classes(list(truth.labels), truth.y.argmax(axis=1), given)
    known = np.ones(p.shape, bool) if truth.known is None else truth.known
    true, on = truth.y > 0.5, p > 0.5 if decided is None else decided > 0
    cut = " The threshold here is 0.5." * (decided is None)
    if len(truth.labels) == 1:
        return _of_classes(list(truth.classes or "01"), true[known] * 1, on[known] * 1, cut)
    cases = (true & on, true & ~on, ~true & on, ~true & ~on)
    counts = np.array([(case & known).sum(axis=0) for case in cases]).T
    worst = np.sort(np.argsort(-counts[:, 1:3].sum(axis=1), kind="stable")[:MOST_LABELS])
    note = f"The {len(worst)} labels with the most mistakes." * (len(worst) < len(counts))
    columns = ("found", "missed", "false alarm", "rightly absent")
    right = np.tile([True, False, False, True], (len(worst), 1))
    note = note or "Rows for each label."
    return Confusion(note + cut, pick(truth.labels, worst), columns, counts[worst], right)


def _of_classes(names: list[str], true: Array, given: Array, remark: str = "") -> Confusion:
    """Of many classes, those in the most mistakes, and all others as one."""
    right = np.eye(min(len(names), MOST_CLASSES), dtype=bool)
    if len(names) > MOST_CLASSES:
        involved = np.bincount(np.r_[true[true != given], given[true != given]], None, len(names))
        worst = np.sort(np.argsort(-involved, kind="stable")[: MOST_CLASSES - 1])
        place = np.full(len(names), len(worst))
        place[worst] = range(len(worst))
        names, true, given = [*pick(names, worst), "all others"], place[true], place[given]
    counts = np.bincount(true * len(names) + given, None, right.size).reshape(right.shape)
    note = f"A row for each true class, and a column for each predicted one.{remark}"
    return Confusion(note, names, names, counts, right)
