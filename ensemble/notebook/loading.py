"""Opening whatever outfold has saved."""

from os import PathLike
from pathlib import Path
from typing import Any

from ensemble.commands import predicting
from ensemble.export.folder import STACKER, open_export


def load(folder: str | PathLike[str]) -> Any:
    """Open an export, or a saved `Stacker`.

    Parameters
    ----------
    folder : path
        Written by `outfold export`, `Result.export` or `Stacker.save`. It may hold code, which is
        run, so open only a folder that you trust.

    Returns
    -------
    model
        A fitted `Stacker`, or an export. An export's
        `predict(images=(), tables=None, metadata=(), ids=None, probabilities=False)` returns a
        Polars frame laid out like the submission.

    Examples
    --------
    >>> import numpy as np, outfold
    >>> y = np.arange(100.0)
    >>> tables = np.random.default_rng(0).normal(y[:, None], 9, (100, 3))
    >>> outfold.Stacker(learners=[]).fit(tables, y).save("stack")
    >>> outfold.load("stack").predict(tables).shape
    (100,)
    """
    if (Path(folder) / STACKER).exists():
        from ensemble.tasks.tables.stacker import Stacker

        return Stacker.load(open_export(Path(folder))[1])
    return predicting.load(folder)
