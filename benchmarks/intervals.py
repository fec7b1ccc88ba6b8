"""How often the board's 95% interval holds the true score, in simulated hard cases.

python benchmarks/intervals.py [DRAWS]

The true score is that of the fitted second level on 100,000 new rows.
"""

import sys
import warnings

import numpy as np
from scipy.special import expit

import ensemble

ROWS, NEW_ROWS = 300, 100_000


def positives(count, separation):
    def make(random, rows):
        y = np.arange(rows) % (ROWS // count) == 0
        signal = separation * y + random.normal(size=rows)
        return y, [expit(signal - 3 + 0.3 * random.normal(size=rows)) for _ in range(2)], None

    return make


def errors(draw, group_rows=None):
    def make(random, rows):
        groups = None if group_rows is None else np.arange(rows) // group_rows
        signal, error = 3 * random.normal(size=rows), draw(random, rows)
        if groups is not None:
            error = error / 2 + draw(random, groups[-1] + 1)[groups]
        return signal + error, [signal + 0.3 * random.normal(size=rows) for _ in range(2)], groups

    return make


def easy_groups(random, rows):
    """Ten groups, each with its own difficulty."""
    groups, y = np.arange(rows) // 30, random.random(rows) < 0.5
    signal = (2 * y - 1) * random.uniform(0, 2, groups[-1] + 1)[groups] + random.normal(size=rows)
    return y, [expit(signal + 0.3 * random.normal(size=rows)) for _ in range(2)], groups


CASES = {
    "half positive": ("binary", "auc", positives(150, 1)),
    "pure noise": ("binary", "auc", positives(30, 0)),
    "10 positives": ("binary", "auc", positives(10, 1)),
    "10 positives, easy": ("binary", "auc", positives(10, 2.5)),
    "10 positives, precision": ("binary", "average_precision", positives(10, 2)),
    "10 positives, F1": ("binary", "f1", positives(10, 2.5)),
    "10 positives, log loss": ("binary", "logloss", positives(10, 2.5)),
    "10 groups": ("binary", "accuracy", easy_groups),
    "10 groups, values": ("regression", "rmse", errors(lambda r, n: r.normal(size=n), 30)),
    "normal errors": ("regression", "rmse", errors(lambda r, n: r.normal(size=n))),
    "t(3) errors": ("regression", "rmse", errors(lambda r, n: r.standard_t(3, n))),
    "lognormal errors": ("regression", "mae", errors(lambda r, n: r.lognormal(0, 1.5, n))),
}


def coverage(task, metric, make, draws):
    new_y, new_tables, _ = make(np.random.default_rng(draws), NEW_ROWS)
    held, widths = [], []
    for seed in range(draws):
        y, tables, groups = make(np.random.default_rng(seed), ROWS)
        stacker = ensemble.Stacker(task, metric, learners=[], check_oof=False, check_test=False)
        stacker.fit(dict(zip("ab", tables, strict=True)), y, groups=groups)
        _, low, high = stacker.board_.expected
        true = abs(stacker.score(dict(zip("ab", new_tables, strict=True)), new_y))
        held.append(low <= true <= high)
        widths.append(high - low)
    return np.mean(held), np.median(widths)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, case in CASES.items():
        share, width = coverage(*case, int(sys.argv[1]) if sys.argv[1:] else 100)
        print(f"{name:24} {case[1]:18} holds in {share:.1%}; width {width:.3f}", flush=True)
