"""The second level as people usually write it."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import fbeta_score
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier


def f2(y, decided):
    return fbeta_score(y, decided, beta=2, average="samples", zero_division=0)


def forum_search(y, p):
    """Start at 0.2, one pass, 100 steps a label."""
    cuts = np.full(y.shape[1], 0.2)
    for label in range(len(cuts)):
        scores = []
        for step in range(100):
            cuts[label] = step / 100
            scores.append(f2(y, p > cuts))
        cuts[label] = np.argmax(scores) / 100
    return cuts


def textbook_predict(x, y, new):
    """LightGBM and XGBoost per label and a (128, 64) MLP, at library defaults, averaged."""
    boosted = [
        np.column_stack([make().fit(x, column).predict_proba(new)[:, 1] for column in y.T])
        for make in (lambda: LGBMClassifier(verbose=-1), XGBClassifier)
    ]
    # Early stopping is not the default. It makes this peer both faster and better.
    network = MLPClassifier((128, 64), early_stopping=True, random_state=0).fit(x, y)
    return np.mean([*boosted, network.predict_proba(new)], axis=0)


def textbook_stack(x, y, folds, test):
    """Out-of-fold predictions, and test predictions averaged over the folds."""
    oof, tests = np.zeros(y.shape), []
    for fold in np.unique(folds):
        held = folds == fold
        both = textbook_predict(x[~held], y[~held], np.vstack([x[held], test]))
        oof[held] = both[: held.sum()]
        tests.append(both[held.sum() :])
    return oof, np.mean(tests, axis=0)


def greedy_selection(tables, y, loss, rounds=30):
    """Weights from picking, with replacement, the table that lowers the loss most."""
    picks, total = np.zeros(len(tables)), np.zeros_like(tables[0])
    for count in range(1, rounds + 1):
        pick = np.argmin([loss(y, (total + table) / count) for table in tables])
        picks[pick] += 1
        total += tables[pick]
    return picks / rounds


def linear_stack(tables, y, new, task, strength=0.1):
    """Ridge regression, or logistic regression on logits: one for all classes, or one per tag."""
    if task == "regression":
        return RidgeCV().fit(np.hstack(tables), y).predict(np.hstack(new)).reshape(-1, y.shape[1])
    model = LogisticRegression(C=strength, max_iter=300)
    x, new = (np.clip(side, 1e-6, 1 - 1e-6) for side in (tables, new))
    if task == "multiclass":
        model.fit(np.hstack(np.log(x)), y.argmax(axis=1))
        return model.predict_proba(np.hstack(np.log(new)))
    x, new = (np.log(side / (1 - side)).T for side in (x, new))
    each = zip(x, y.T, new, strict=True)
    return np.column_stack([model.fit(a, b).predict_proba(c)[:, 1] for a, b, c in each])
