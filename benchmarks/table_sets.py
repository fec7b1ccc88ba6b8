"""The second level against four simple peers, on eight sets of real predictions.

python benchmarks/table_sets.py [NAME...]

Error is the loss, or 1 - the score, averaged over three outer folds that keep groups whole, and
over three seeds on small sets. A ratio is outfold's error over the best peer's.
"""

import sys
from dataclasses import dataclass

import numpy as np
from common import data_folder
from peers import greedy_selection, linear_stack
from sklearn.metrics import average_precision_score, roc_auc_score

import ensemble
import oof

SETS = {
    "dmc2019_fraud": ("binary", "logloss"),
    "ecg_code": ("multilabel", "average_precision"),
    "jamendo_mood": ("multilabel", "average_precision"),
    "pawpularity": ("regression", "rmse"),
    "melanoma": ("binary", "auc"),
    "matbench_e_form": ("regression", "mae"),
    "plasticc": ("multiclass", "logloss"),
    "cifar10": ("multiclass", "accuracy"),
}
SMALL = 2000  # rows


@dataclass
class TableSet:
    task: str
    metric: str
    tables: np.ndarray  # (tables, rows, labels)
    y: np.ndarray  # (rows, labels)
    groups: np.ndarray | None

    @classmethod
    def load(cls, name):
        (task, metric), saved = SETS[name], np.load(data_folder() / "tables" / f"{name}.npz")
        tables, y = saved["tables"].transpose(1, 0, 2).astype(np.float32, order="C"), saved["y"]
        if task == "multiclass" and y.size == len(y):
            y = y.reshape(-1, 1) == np.unique(y)
        y = y.reshape(len(y), -1).astype(np.float32)
        return cls(task, metric, tables, y, saved.get("groups"))

    def held_out_rows(self):
        for seed in range(3 if len(self.y) < SMALL else 1):
            folds = oof.assign_folds(self.y, k=3, groups=self.groups, seed=100 + seed)
            yield from (folds == fold for fold in range(3))

    def loss(self, y, p):
        if self.task == "regression":
            return np.abs(p - y).mean() if self.metric == "mae" else np.square(p - y).mean() ** 0.5
        chance = (y * p).sum(axis=1) if self.task == "multiclass" else np.abs(p + (y - 1))
        return -np.log(np.maximum(chance, 1e-6)).mean()

    def error(self, y, p):
        if self.metric == "accuracy":
            return (y.argmax(axis=1) != p.argmax(axis=1)).mean()
        if score := {"auc": roc_auc_score, "average_precision": average_precision_score}.get(
            self.metric
        ):
            return 1 - np.mean([score(a, b) for a, b in zip(y.T, p.T, strict=True) if a.any()])
        return self.loss(y, p)

    def peers(self, held):
        tables, y, new = self.tables[:, ~held], self.y[~held], self.tables[:, held]
        return {
            "mean": new.mean(axis=0),
            "best table": new[np.argmin([self.error(y, table) for table in tables])],
            "greedy": np.tensordot(greedy_selection(tables, y, self.loss), new, 1),
            "linear": linear_stack(tables, y, new, self.task),
        }

    def outfold(self, held):
        tables, new = (
            {f"m{n}": t[rows] for n, t in enumerate(self.tables)} for rows in (~held, held)
        )
        groups = None if self.groups is None else self.groups[~held]
        stacker = ensemble.Stacker(self.task, self.metric).fit(tables, self.y[~held], groups=groups)
        return (stacker.predict if self.task == "regression" else stacker.predict_proba)(new)


def ratio(name):
    data, errors = TableSet.load(name), {}
    for held in data.held_out_rows():
        for method, p in (data.peers(held) | {"outfold": data.outfold(held)}).items():
            p = p.reshape(len(p), -1)[:, -data.y.shape[1] :]
            errors.setdefault(method, []).append(data.error(data.y[held], p))
    means = {method: np.mean(each) for method, each in errors.items()}
    found = means["outfold"] / min(error for method, error in means.items() if method != "outfold")
    listed = ", ".join(f"{method} {error:.5g}" for method, error in means.items())
    print(f"{name}: {found:.3f} ({listed})", flush=True)
    return found


if __name__ == "__main__":
    print(f"geometric mean: {np.exp(np.log([ratio(n) for n in sys.argv[1:] or SETS]).mean()):.3f}")
