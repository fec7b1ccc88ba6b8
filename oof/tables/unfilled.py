"""OOF rows that were left at the zeros that the array began with, as by a fold never trained."""

import numpy as np

from oof.arrays import Array
from oof.targets import Truth

LEAST_SHARE = 0.05  # of the rows; a fold is larger


def unfilled(values: Array, truth: Truth, at: Array, from_logits: bool) -> Array:
    """A mask of such rows. `at` is each row's place in the truth.

    Zeros that are real predictions, rounded or clipped, go with low truths.
    """
    blank = np.zeros((1, values.shape[1]), np.float32)
    blank = truth.target.activate(blank) if from_logits else blank
    zero = values[:, 0] == blank[0, 0]
    zero[zero] = (values[zero] == blank).all(axis=1)
    if zero.mean() <= LEAST_SHARE:
        return np.zeros_like(zero)
    if zero.all() or truth.target.activation == "softmax":
        return zero
    sizes, y = np.abs(values - blank).max(axis=1)[~zero], np.abs(truth.y).mean(axis=1)[at]
    zeros_truth, rest_truth = y[zero], y[~zero]
    if np.count_nonzero(sizes == sizes.min()) < 3:
        return zero & (zeros_truth.mean() > rest_truth.mean() / 2)
    # The values come in steps, so zero is just the lowest, unless it fares unlike the next ones.
    low = rest_truth[sizes <= np.median(sizes)]
    noise = y.std() * np.sqrt(1 / len(low) + 1 / len(zeros_truth))
    return zero & (zeros_truth.mean() > low.mean() + 3 * noise)
