"""Each metric's decision against the plain one, on held-out rows of real predictions.

python benchmarks/decisions.py [SET...]

On each of three outer folds, two `Stacker`s without learners are fitted on the other rows: one
picks its rule, and one is held to the plain rule. The gain is positive where the first is better,
and its standard error comes from a paired bootstrap of the held-out rows.
"""

import sys
from dataclasses import replace

import numpy as np
from table_sets import TableSet

import outfold
from ensemble.tasks import TABLE_TASKS
from oof.metrics import Resampler
from oof.targets import Truth

MOST_TABLES, MOST_ROWS = 8, 35_000  # evenly spaced, since the blend is not what is measured


def pinball(y_true, y_pred):
    return np.maximum(0.9 * (y_true - y_pred), 0.1 * (y_pred - y_true)).mean()


def costly_class(y_true, y_pred):
    """Missing the second class costs five times as much as missing another."""
    return np.where(y_true == y_pred, 0, np.where(y_true == 1, 5, 1)).mean()


def as_grades(data):
    """Pawpularity's score from 1 to 100, in five steps."""
    return replace(data, y=np.minimum(data.y // 20, 4), tables=data.tables / 20 - 0.5)


# set: each metric with its plain rule. With none, plain is one label a row, or the fit for RMSE.
CASES = {
    "plasticc": {
        "balanced_logloss": "plain",
        "balanced_accuracy": "top_class",
        "macro_f1": "top_class",
        "mcc": "top_class",
        "map:3": None,
        costly_class: "top_class",
    },
    "cifar10": {"balanced_accuracy": "top_class", "macro_f1": "top_class", "map:3": None},
    "melanoma": {"balanced_accuracy": 0.5, "mcc": 0.5, "balanced_logloss": "plain"},
    "dmc2019_fraud": {"mcc": 0.5},
    "ecg_code": {"macro_f1": 0.5},
    "jamendo_mood": {"f2": 0.5, "map:5": None},
    "pawpularity": dict.fromkeys(["mae", "rmsle", "qwk", pinball]),
    "matbench_e_form": {"mae": None},
}


def load(name):
    data = TableSet.load(name)
    tables = np.unique(np.linspace(0, len(data.tables) - 1, MOST_TABLES).astype(int))
    rows = slice(None, None, -(-len(data.y) // MOST_ROWS))
    groups = None if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    return replace(data, tables=data.tables[tables, rows], y=data.y[rows], groups=groups)


def held_out(data, folds, metric, rule, decided):
    """What the metric scores of each row, and the rules that the folds took."""
    made, rules = np.zeros(data.y.shape), set()
    for held in folds == np.arange(3)[:, None]:
        tables, new = (data.tables[:, rows].transpose(1, 0, 2) for rows in (~held, held))
        stacker = outfold.Stacker(data.task, metric, learners=[], rule=rule, n_jobs=1)
        stacker.fit(
            tables, data.y[~held], groups=None if data.groups is None else data.groups[~held]
        )
        p = (stacker.predict if decided else stacker.predict_proba)(new)
        made[held] = np.reshape(p, (len(p), -1))[:, -data.y.shape[1] :]
        rules.add(stacker.board_.chosen.rule or "plain")
    return made, ", ".join(sorted(rules))


def compare(name, data, given, plain_rule):
    data = as_grades(data) if given == "qwk" else data
    task, labels = TABLE_TASKS[data.task], tuple(map(str, range(data.y.shape[1])))
    goal = task.goal(given, Truth([], labels, data.y, task.target))
    folds = outfold.assign_folds(data.y, k=3, groups=data.groups, seed=100)
    decided = goal.metric.decided or data.task == "regression"
    ours, rules = held_out(data, folds, given, "auto", decided)
    if plain_rule:
        plain = held_out(data, folds, given, plain_rule, decided)[0]
    elif data.task == "regression":
        plain = held_out(data, folds, "rmse", "auto", True)[0]
        plain = plain.round().clip(0, 4) if given == "qwk" else plain
    else:
        plain = ours * (ours == 1)
    resampler = Resampler(folds, data.groups)
    before, after = (goal.metric.resampled(data.y, each, resampler) for each in (plain, ours))
    gain = after.gain(before)
    scores = (
        f"{before.score():.4f} | {after.score():.4f} | {gain.score():+.4f} | {gain.error():.4f}"
    )
    print(f"| {name} | `{goal.name}` | {scores} | {rules} |", flush=True)


if __name__ == "__main__":
    print("| Set | Metric | Plain | Decided | Gain | s.e. | Rules taken |\n" + "|---" * 7 + "|")
    for name in sys.argv[1:] or CASES:
        data = load(name)
        for metric, plain_rule in CASES[name].items():
            compare(name, data, metric, plain_rule)
