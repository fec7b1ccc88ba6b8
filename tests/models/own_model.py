"""A user's module: least squares on mean colours for a table, and on brightness for masks."""

import numpy as np
from PIL import Image


def fit(rows, y, folder, ridge=1e-3):
    assert not {"tags", "rle_mask"} & set(rows)
    if y[0].ndim == 2:
        x = np.concatenate([_pixels(path) for path in rows["path"]])
        y = np.concatenate([mask.reshape(-1, 1) for mask in y])
    else:
        x = _colours(rows)
    np.save(folder / "weights.npy", np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ y))


def predict(rows, folder):
    weights = np.load(folder / "weights.npy")
    if len(weights) > 2:
        return (_colours(rows) @ weights).clip(0, 1)
    sizes = (Image.open(path).size[::-1] for path in rows["path"])
    masks = ((_pixels(path) @ weights).clip(0, 1) for path in rows["path"])
    return (mask.reshape(size) for mask, size in zip(masks, sizes, strict=True))


def _colours(rows):
    means = [np.asarray(Image.open(path)).mean(axis=(0, 1)) / 255 for path in rows["path"]]
    return np.column_stack([means, np.ones(len(rows))])


def _pixels(path):
    grey = np.asarray(Image.open(path).convert("L")).ravel() / 255
    return np.column_stack([grey, np.ones(len(grey))])
