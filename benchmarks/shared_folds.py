"""How much the second level's score gains from sharing its folds with the base models.

python benchmarks/shared_folds.py [REPEATS]

The stacker that is scored on a fold learns from OOF values whose models saw that fold's labels.
Nested folds make those values again without it. A spare fold takes its place, so that the base
models train on as many rows and only the leak differs. The data comes with scikit-learn.
"""

import sys
import warnings

import numpy as np
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import ensemble

FOLDS = 5  # and one more is the spare
MODELS = {
    "trees": ExtraTreesRegressor(20, random_state=0),
    "neighbours": KNeighborsRegressor(5),
    "linear": Ridge(0.1),
}


def real_sets():
    digits = datasets.load_digits()
    yield "digits, 5 or more, from 16 pixels", "binary", digits.data[:, 24:40], digits.target >= 5
    yield "diabetes", "regression", *datasets.load_diabetes(return_X_y=True)


def oof_tables(x, y, folds, task):
    tables = {n: cross_val_predict(m, x, y, cv=PredefinedSplit(folds)) for n, m in MODELS.items()}
    return {n: p.clip(0.02, 0.98) if task == "binary" else p for n, p in tables.items()}


def losses(task, x, y, random):
    """The loss over five folds, with shared folds and with nested ones."""
    parts, made = random.permutation(len(y)) % (FOLDS + 1), []
    used = parts < FOLDS
    shared = oof_tables(x[used], y[used], parts[used], task)
    for fold in range(FOLDS):
        held, others = parts[used] == fold, parts != fold
        nested = oof_tables(x[others], y[others], parts[others], task)
        scored = {name: p[held] for name, p in shared.items()}
        for tables, rows in ((shared, ~held), (nested, parts[others] < FOLDS)):
            stacker = ensemble.Stacker(
                task, "logloss" if task == "binary" else "rmse", n_jobs=1, learners=["lightgbm"]
            )
            train = used & others
            stacker.fit({n: p[rows] for n, p in tables.items()}, y[train], folds=parts[train])
            made.append(-stacker.score(scored, y[used][held]))
    return np.mean(made[0::2]), np.mean(made[1::2])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    repeats = int(sys.argv[1]) if sys.argv[1:] else 6
    for name, task, x, y in real_sets():
        runs = [losses(task, x, 1.0 * y, np.random.default_rng(seed)) for seed in range(repeats)]
        shared, nested = np.transpose(runs)
        leak = 1 - shared / nested
        print(
            f"{name}, {len(y) * FOLDS // (FOLDS + 1):,} rows: shared {shared.mean():.4f}, nested "
            f"{nested.mean():.4f}; leak {leak.mean():+.2%} ± {leak.std(ddof=1) / repeats**0.5:.2%}",
            flush=True,
        )
