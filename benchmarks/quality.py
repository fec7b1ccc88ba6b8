"""The default second level against its peers, on outer folds that neither has seen.

python benchmarks/quality.py [ranzcr] [small] [honesty] [noise]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import data_folder, real_tables
from peers import f2, forum_search, textbook_predict
from sklearn.metrics import log_loss, roc_auc_score

import ensemble
import oof

REPEATS = 6


def outer(tables, folds, metric):
    """Held-out probabilities and decisions, and what the board claimed in each outer fold."""
    p, decided, claims = np.zeros(tables.y.shape), np.zeros_like(tables.y), []
    for fold in np.unique(folds):
        held = folds == fold
        groups = None if tables.groups is None else tables.groups[~held]
        stack = ensemble.Stacker(metric=metric).fit(
            tables.rows(~held), tables.y[~held], groups=groups
        )
        p[held], decided[held] = (
            stack.predict_proba(tables.rows(held)),
            stack.predict(tables.rows(held)),
        )
        claims.append(stack.board_.chosen.score)
    return p, decided, claims


def ranzcr():
    tables = real_tables("ranzcr")
    y, x = tables.y, np.hstack(list(tables.values.values()))
    folds = (
        pd.read_csv(data_folder() / "ranzcr-outer-folds.csv", index_col=0)
        .fold[tables.ids]
        .to_numpy()
    )
    textbook = np.zeros(y.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        textbook[held] = textbook_predict(x[~held], y[~held], x[held])
    results = {
        "mean": np.mean(list(tables.values.values()), axis=0),
        "textbook stack": textbook,
        "outfold": outer(tables, folds, None)[0],
    }
    print("ranzcr           log loss  macro AUC  F2 at 0.2")
    for name, p in results.items():
        loss = log_loss(y.ravel(), p.ravel())
        print(f"{name:16} {loss:8.5f} {roc_auc_score(y, p):10.4f} {f2(y, p > 0.2):10.4f}")


def paired(title, ours, mean):
    gap = ours - mean
    error = gap.std() / np.sqrt(len(gap))
    print(f"{title}: mean {mean.mean():.4f}, outfold {ours.mean():.4f}", end=" ")
    print(f"({gap.mean():+.4f} ± {error:.4f})")


def row_f2(y, on):
    return 5 * (y * on).sum(axis=1) / np.maximum(4 * y.sum(axis=1) + on.sum(axis=1), 1)


def small():
    tables = real_tables("planet")
    y, mean = tables.y, np.mean(list(tables.values.values()), axis=0)
    p, decided, _ = outer(tables, oof.assign_folds(y, seed=100), "f2")
    paired("planet F2", row_f2(y, decided), row_f2(y, mean > 0.2))
    paired("planet log loss", *(-np.log(np.abs(q + y - 1)).mean(axis=1) for q in (p, mean)))
    tables = real_tables("siim")
    y, mean = tables.y, np.mean(list(tables.values.values()), axis=0)
    mean /= mean.sum(axis=1, keepdims=True)
    p, _, _ = outer(tables, oof.assign_folds(y, seed=100), "accuracy")
    paired("siim accuracy", *(1.0 * (q.argmax(axis=1) == y.argmax(axis=1)) for q in (p, mean)))
    paired("siim log loss", *(-np.log((q * y).sum(axis=1)) for q in (p, mean)))


def honesty():
    tables, gaps = real_tables("planet"), []
    y, mean = tables.y, np.mean(list(tables.values.values()), axis=0)
    for seed in range(REPEATS):
        _, decided, claims = outer(tables, oof.assign_folds(y, seed=200 + seed), "f2")
        gaps.append(np.mean(claims) - f2(y, decided))
    print(f"board less held-out F2, {REPEATS} x 5 outer folds: {np.mean(gaps):+.4f}")
    folds, gaps = oof.assign_folds(y, seed=200), []
    for held in (folds == fold for fold in range(5)):
        cuts = forum_search(y[~held], mean[~held])
        gaps.append(f2(y[~held], mean[~held] > cuts) - f2(y[held], mean[held] > cuts))
    print(f"the forum search's claim less held-out F2, 5 outer folds: {np.mean(gaps):+.4f}")


def noise():
    y, gains = real_tables("planet").y, []
    by_rate = np.argsort(-y.mean(axis=0))
    constants = (np.isin(np.arange(17), by_rate[:size]) for size in range(1, 18))
    best = max(row_f2(y, np.tile(on, (len(y), 1))).mean() for on in constants)
    for seed in range(REPEATS):
        tables = dict(zip("abcd", np.random.default_rng(seed).random((4, *y.shape)), strict=True))
        with warnings.catch_warnings(action="ignore"):
            gains.append(ensemble.Stacker(metric="f2").fit(tables, y).board_.chosen.score - best)
    print(f"pure noise: claimed F2 less the best constant's, at most {max(gains):+.5f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("ranzcr", "small", "honesty", "noise"):
        {"ranzcr": ranzcr, "small": small, "honesty": honesty, "noise": noise}[part]()
