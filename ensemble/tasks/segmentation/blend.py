"""Weights for a mean of masks, by least squares, from one small matrix per image."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.tables.masks import TOP

SMALL_MASK = 0.01  # of the image; it keeps a few stray pixels from outweighing a real mask
RIDGE = 0.01  # of the mean error; it shares the weight evenly between models that agree


def error_products(masks: Sequence[Array], true: Array) -> Array:
    """The matrix E for which a mean with weights w has the squared error w @ E @ w.

    It is relative to the size of the masks, as IoU and Dice are, so small masks count too.
    """
    probabilities = np.reshape(masks, (len(masks), -1)) / np.float32(TOP)
    errors = probabilities - true.ravel()
    scale = true.sum() + probabilities.sum() / len(masks) + SMALL_MASK * true.size
    return errors @ errors.T / scale


def fit_weights(products: Array) -> Array:
    """From (images, models, models) to the best weights that are not negative and add up to 1."""
    from scipy.optimize import nnls

    matrix, count = products.mean(axis=0, dtype=float), products.shape[1]
    matrix = matrix / (matrix.trace() / count or 1) + RIDGE * np.eye(count)
    # The error scales with the weights' sum, so a soft pull towards 1 finds the right direction.
    rows = np.vstack([np.linalg.cholesky(matrix).T, np.ones(count)])
    weights = nnls(rows, np.append(np.zeros(count), 1))[0]
    return weights / weights.sum()


def held_out_weights(products: Array, folds: Array) -> Array:
    """For each image, the weights fitted without its fold."""
    return np.array([fit_weights(products[folds != k]) for k in range(folds.max() + 1)])[folds]
