"""`Stacker`'s arguments, in scikit-learn's forms, as the second level takes them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from ensemble.decisions.settings import DecideSettings
from ensemble.stacking.settings import StackSettings
from ensemble.stacking.stack import COMBINATIONS
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.aligner import Tables
from ensemble.tasks.tables.frames import RowOrder
from ensemble.tasks.tables.wide import prediction_columns
from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.folds.registry import split_groups
from oof.folds.splitters import split
from oof.learners import Learner, make_learner
from oof.settings import describe
from oof.tables.in_sample import refuse_in_sample
from oof.tables.sanity import at_chance, refuse_other_class, refuse_truth, refuse_wrong_order
from oof.targets import Truth
from oof.targets.guess import truth_from_array

SKIP_CHECKS = "set check_oof=False"
CHANCE = 3  # standard errors


def as_array_like(y: Any) -> Any:
    if y is None:
        raise OutfoldError("Stacker requires y to be passed, but the target y is None")
    return y if hasattr(y, "iloc") or hasattr(y, "columns") else np.asarray(y)


def column_names(given: Any) -> list[str]:
    """From one name, a list or a pandas index."""
    return [] if given is None else list(map(str, np.atleast_1d(given)))


def task_of(metric: Any) -> str | None:
    """Regression, if no other task has a metric of this name."""
    return "regression" if _tasks_with(metric) == {"regression"} else None


def _tasks_with(metric: Any) -> set[str]:
    named = isinstance(metric, str)
    return {name for name, task in TABLE_TASKS.items() if named and task.has_metric(metric)}


def read_truth(
    y: Any, tables: Any, task: str | None, metric: Any, metadata: Sequence[str]
) -> Truth:
    """Whole numbers are classes, unless the tables predict the number itself. Fractions are
    numbers, unless the metric or their sum of 1 makes them soft labels."""
    truth = truth_from_array(y, task := task or task_of(metric))
    values, suited = truth.y, _tasks_with(metric)
    if not task and truth.target.activation == "softmax":
        numbers = np.asarray(y).dtype.kind in "iuf" and np.size(y) == len(y)
        if numbers and _predict_a_number(tables, y, metadata):
            truth = truth_from_array(y, "regression")
    elif not task and not truth.target.probabilistic and 0 <= values.min() <= values.max() <= 1:
        if np.allclose(values.sum(axis=1), 1, atol=1e-3) and "regression" not in suited:
            truth = truth_from_array(y, "multiclass")
        elif suited and "regression" not in suited:
            truth = truth_from_array(y, "multilabel" if values.shape[1] > 1 else "binary")
    if truth.target.probabilistic and not np.ptp(truth.y, axis=0).any():
        raise OutfoldError("y has one class only, so there is nothing to learn")
    return truth


def _predict_a_number(tables: Any, y: Any, metadata: Sequence[str]) -> bool:
    if isinstance(tables, Mapping):
        return all(np.shape(table)[1:] in ((), (1,)) for table in tables.values())
    if len(tables.shape) > 2:
        return tables.shape[2] == 1
    # Among probabilities of classes, that of the lowest falls as y rises.
    sheet = RowOrder.of(len(y), y, tables).sheet("tables", tables)
    values = sheet.parse(prediction_columns(sheet, metadata))
    with np.errstate(all="ignore"):
        correlations = [np.corrcoef(column, np.ravel(y))[0, 1] for column in values.T]
    return not np.less(correlations, -min(CHANCE / np.sqrt(len(y)), 0.2)).any()


def named_learners(learners: Any) -> dict[str, Any]:
    """Those that are given a name, as in [("forest", estimator)] or {"forest": estimator}."""
    return dict(each for each in listed(learners) if isinstance(each, tuple))


def listed(learners: Any) -> list[Any]:
    if isinstance(learners, Mapping):
        return list(learners.items())
    return list(learners) if isinstance(learners, list | tuple) else [learners]


def build_learners(learners: Any, settings: Any, seeds: int, rule: Any) -> dict[str, Learner]:
    """`seeds` and `rule` are checked on the way, as a recipe's are."""
    built: dict[str, Learner] = {}
    settings, named = dict(settings or {}), named_learners(learners)
    plain = [each for each in listed(learners) if not isinstance(each, tuple)]
    own_settings = {name: settings.pop(name) for name in named if name in settings}
    try:
        DecideSettings(rule=rule)
        StackSettings.model_validate({"learners": plain, "settings": settings, "seeds": seeds})
        for each in listed(learners):
            name, which = each if isinstance(each, tuple) else (None, each)
            own = {which: own_settings[name]} if name in own_settings else {}
            default_name, learner = make_learner(which, settings | own)
            name = name or default_name
            if name in (*built, "auto", *COMBINATIONS) or not re.fullmatch(r"(?!.*__)\w+", name):
                raise OutfoldError(
                    f"a learner cannot be called {name!r}; give each its own name, of letters, "
                    "digits and single underscores"
                )
            built[name] = learner
    except ValidationError as error:
        raise OutfoldError(describe(error)) from error
    return built


def refuse_taken_names(tables: Mapping[str, Any], learners: Mapping[str, Learner]) -> None:
    if taken := set(tables) & {"auto", *COMBINATIONS, *learners}:
        raise OutfoldError(f"the board has its own {some(sorted(taken))}; rename the table")


def check_tables(tables: Tables, truth: Truth) -> None:
    """The checks that a recipe makes of its OOF tables."""
    for name, (labels, p) in tables.items():
        y = truth.y[:, locate(labels, truth.labels)]
        try:
            refuse_truth(name, p, y, labels)
            refuse_wrong_order(name, p, y, labels)
            if truth.target.name == "binary":
                refuse_other_class(name, p, y, truth.classes or ("0", "1"))
        except OutfoldError as error:  # its remedy names a recipe's keys
            cause = str(error).rpartition("; ")[0]
            raise OutfoldError(f"{cause}; correct it, or if it is right, {SKIP_CHECKS}") from None
        if at_chance(p, y):
            warnings.warn(f"{name} scores no better than chance; is it misaligned?", stacklevel=3)
    refuse_in_sample(tables, truth, SKIP_CHECKS)


def read_weights(sample_weight: Any, rows: RowOrder) -> Array | None:
    if sample_weight is None:
        return None
    given = sample_weight if hasattr(sample_weight, "iloc") else np.asarray(sample_weight)
    weights = np.array(rows.aligned("sample_weight", given), np.float32)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise OutfoldError(
            "sample_weight must be a number for each row: none negative, and not all weights zero"
        )
    return weights / weights.mean()


def read_folds(
    cv: Any, y: Any, truth: Truth, groups: Array | None, rows: RowOrder, seed: int
) -> Array:
    """Fold numbers from a count, a splitter, (train, test) pairs, or a fold for each row."""
    if isinstance(cv, Integral):
        if rows.count == 1:
            raise OutfoldError("cannot make folds of 1 sample; pass more rows")
        return split(truth.target.strata(truth.y), int(cv), groups, seed)
    if hasattr(cv, "split"):
        cv = cv.split(np.zeros((rows.count, 1)), np.asarray(y), groups)
    if not hasattr(cv, "shape"):
        cv = list(cv)
        if cv and isinstance(cv[0], tuple | list):
            cv = _fold_of_each_row(cv, rows.count)
    given = np.asarray(rows.aligned("folds", cv))
    if given.ndim != 1:
        raise OutfoldError(f"folds must have one value for each row, not the shape {given.shape}")
    if (missing := pd.isna(given)).any():
        raise OutfoldError(f"folds has no value in row {missing.argmax()}; give each row a fold")
    sortable = given if given.dtype.kind in "iuf" else given.astype(str)
    folds = np.unique(sortable, return_inverse=True)[1]
    if cut := split_groups(folds, groups):
        raise OutfoldError(f"folds split {cut}, which leaks; pass groups alone, or other folds")
    return folds


def _fold_of_each_row(splits: list[Any], count: int) -> Array:
    folds, times = np.zeros(count, np.intp), np.zeros(count, np.intp)
    for fold, (train, test) in enumerate(splits):
        folds[test] = fold
        times[test] += 1
        if len(train) + len(test) != count:
            times[:] = -len(splits)
    if (times != 1).any():
        raise OutfoldError(
            "cv must hold each row out once, and train on all the others, as KFold does"
        )
    return folds
