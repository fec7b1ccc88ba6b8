"""The column in which a file gives each row's fold."""

from oof.data.sheet import Sheet

FOLD_COLUMNS = ("fold", "kfold", "folds", "fold_id", "cv_fold")


def fold_column(sheet: Sheet) -> str | None:
    return next(filter(None, map(sheet.lookup, FOLD_COLUMNS)), None)
