"""The second level as people usually write it."""

import numpy as np
from lightgbm import LGBMClassifier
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
