"""A user's module that keeps what it is given, and predicts the mean of its labels."""

import numpy as np


def fit(rows, y, folder, sample_weight=None, **params):
    rows.assign(**{f"y{n}": column for n, column in enumerate(y.T)}).to_csv(
        folder / "rows.csv", index=False
    )
    np.save(folder / "mean.npy", np.average(y, axis=0, weights=sample_weight))


def predict(rows, folder):
    return np.tile(np.load(folder / "mean.npy"), (len(rows), 1))
