"""The threshold search, for notebooks."""

from typing import Any

import numpy as np

from ensemble.decisions.thresholds import greedy_thresholds
from ensemble.tasks.tables import TABLE_TASKS
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.metrics import Counted
from oof.targets import Truth
from oof.targets.guess import truth_from_array


def search_thresholds(y: Any, p: Any, metric: str = "f2") -> Array:
    """One threshold per label, at which `p > thresholds` scores best on these rows.

    The score on these same rows is too good. `Stacker(metric=...)` reports a fair one.

    Parameters
    ----------
    y : array-like of shape (rows,) or (rows, labels)
        The truth, as 0 and 1.
    p : array-like of the same shape
        Out-of-fold probabilities. Data frames are joined on their index and columns.
    metric : str, default "f2"
        A metric of decisions, such as "f1", "fbeta:0.5" or "macro_f1".

    Returns
    -------
    thresholds : ndarray of shape (labels,)

    Examples
    --------
    >>> import outfold
    >>> p = [0.1, 0.2, 0.3, 0.4]
    >>> (p > outfold.search_thresholds([0, 0, 1, 1], p, "f1")).tolist()
    [False, False, True, True]
    """
    if hasattr(y, "iloc") and hasattr(p, "iloc"):
        if set(y.index) == set(p.index) and not y.index.equals(p.index):
            p = p.loc[y.index]
        if y.ndim == p.ndim == 2 and set(y.columns) == set(p.columns):
            y = y[p.columns]
    truth, values = np.asarray(y), np.asarray(p)
    if truth.ndim == 1:
        truth = truth_from_array(truth, "binary").y[:, 0]
    if truth.ndim == 1 and values.shape == (len(truth), 2):
        values = values[:, 1]
    if truth.shape != values.shape or truth.ndim not in (1, 2) or not truth.size:
        raise OutfoldError(f"y and p must both be (rows, labels): {truth.shape} and {values.shape}")
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(float)
    if not np.isfinite([values.sum(), truth.sum()]).all():
        raise OutfoldError("y and p must have no missing or infinite values")
    truth, values = truth.reshape(len(truth), -1), values.reshape(len(truth), -1)
    task = TABLE_TASKS["binary" if truth.shape[1] == 1 else "multilabel"]
    scorer = task.goal(metric, Truth([], (), truth, task.target)).metric.built_in
    if not isinstance(scorer, Counted):
        raise OutfoldError(f"{metric!r} has no exact search; use f2, fbeta:B, macro_f1 or the like")
    return greedy_thresholds(truth, values, scorer)
