"""The second level as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ensemble.stacking.inputs import gather
from ensemble.stacking.screening import is_screened
from ensemble.tasks.tables import TABLE_TASKS, arguments
from ensemble.tasks.tables.aligner import Aligner
from ensemble.tasks.tables.fitted import FittedStack, Spelling
from ensemble.tasks.tables.frames import as_frame_or_dict
from ensemble.tasks.tables.second_level import Predictor, SecondLevel
from oof.arrays import Array
from oof.folds.splitters import group_codes
from oof.learners import DEFAULT_LEARNERS
from oof.models.imported.settings import Scale
from oof.tables.reference import OofReference
from oof.targets import Truth
from oof.threads import threads


class Stacker(BaseEstimator):
    """Blend and stack out-of-fold predictions, with every score cross-fitted.

    It is a classifier, unless `task`, `metric` or the `y` of `fit` makes it a regressor.

    Parameters
    ----------
    task : {"binary", "multiclass", "multilabel", "regression"}, optional
        Default: guessed from `y`.
    metric : str, function or scorer, optional
        A recipe's metric, a scikit-learn scorer or its name, or `function(y_true, y_pred)`.
        Default: log loss, or RMSE.
    learners : list or dict, default the recipe's
        What stacks on top of the blend. Each is a built-in name, an estimator, or a
        `(name, either)` pair. A named estimator's parameters are set as `name__parameter`.
    settings : dict, optional
        Each built-in learner's keys, as `{"lightgbm": {"num_leaves": 7}}`.
    seeds : int, default 1
        How many times each learner is fitted. The fits are averaged.
    choose : str, default "auto"
        The entry of the board to predict with.
    rule : str or float, default "auto"
        How probabilities become decisions: a recipe's `[decide] rule`.
    k : int, default 5
        The number of folds, where neither `cv` nor `fit` gives any.
    n_jobs : int, optional
        The number of threads. Default, or -1: one per core.
    cv : int, splitter or list of (train, test), optional
        The folds. Use those that the tables were made on.
    values : {"probabilities", "logits"}, optional
        What the tables hold. Default: told from their range.
    feature_columns : list of str, optional
        The columns of a wide frame that are metadata for the learners, and not predictions.
    check_oof, check_test : bool, default True
        In `fit`, refuse tables that hold the truth, look in-sample or have swapped columns.
        In `predict`, refuse tables unlike those of `fit`.
    random_state : int, RandomState or None, default 0
        Seeds the learners, and any folds that it makes.

    Attributes
    ----------
    board_ : Board
        Every candidate's score. It shows itself, and `to_frame()` gives it as a data frame.
    chosen_ : str
        The candidate that it predicts with.
    weights_ : Series of shape (tables,)
        Each table's weight in the blend.
    candidate_weights_ : Series
        The weights of the candidates that the chosen one mixes.
    oof_ : ndarray
        The chosen candidate's cross-fitted predictions, shaped and scaled as `predict_proba`'s.
    candidates_ : dict of ndarray
        Those of every candidate, before a decision rule rescales any.
    folds_ : ndarray of shape (rows,)
    labels_ : tuple of str
    classes_ : ndarray of shape (classes,), or (labels, 2) for a matrix `y`

    Examples
    --------
    >>> import numpy as np, outfold, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> y = random.integers(2, size=300)
    >>> logits = random.normal(2 * y[:, None] - 1, [1, 3], (300, 2))
    >>> tables = pd.DataFrame(1 / (1 + np.exp(-logits)), columns=["good", "poor"])
    >>> stack = outfold.Stacker(metric="auc", learners=["linear"]).fit(tables, y)
    >>> stack.weights_.idxmax(), stack.predict_proba(tables).shape
    ('good', (300, 2))
    """

    def __init__(
        self,
        task: str | None = None,
        metric: Any = None,
        learners: Any = DEFAULT_LEARNERS,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        seeds: int = 1,
        choose: str = "auto",
        rule: str | float = "auto",
        k: int = 5,
        n_jobs: int | None = None,
        *,
        cv: Any = None,
        values: Scale | None = None,
        feature_columns: Sequence[str] | None = None,
        check_oof: bool = True,
        check_test: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.task, self.metric, self.learners, self.settings = task, metric, learners, settings
        self.seeds, self.choose, self.rule, self.k, self.n_jobs = seeds, choose, rule, k, n_jobs
        self.cv, self.feature_columns, self.random_state = cv, feature_columns, random_state
        self.values, self.check_oof, self.check_test = values, check_oof, check_test

    def fit(
        self,
        tables: Any,
        y: Any,
        folds: Any = None,
        groups: Any = None,
        features: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """pandas objects are joined on their index and column names. Arrays go by position.

        Parameters
        ----------
        tables : dict, DataFrame or ndarray
            Each model's out-of-fold predictions: a dict of (rows, labels) tables, a
            (rows, tables, labels) array, or the tables side by side in one frame or array.
        y : array-like of shape (rows,) or (rows, labels)
        folds : array-like of shape (rows,), or anything that `cv` takes, optional
            Used in place of `cv`.
        groups : array-like of shape (rows,), optional
            Rows of a group stay in one fold, and are resampled together.
        features : array-like of shape (rows, columns), optional
            Metadata for the learners. `predict` then takes it too.
        sample_weight : array-like of shape (rows,), optional
            For training and for every score.
        """
        learners = arguments.build_learners(self.learners, self.settings, self.seeds, self.rule)
        tables, y = as_frame_or_dict(tables), arguments.as_array_like(y)
        metadata = arguments.column_names(self.feature_columns)
        truth = arguments.read_truth(y, tables, self.task, self.metric, metadata)
        aligner, given = Aligner.fit(tables, y, truth, features, metadata, self.values)
        arguments.refuse_taken_names(given.tables, learners)
        rows, seed = given.rows, self._seed()
        weights = arguments.read_weights(sample_weight, rows)
        truth = replace(truth, labels=aligner.labels, weights=weights)
        if self.check_oof:
            arguments.check_tables(given.tables, truth)
        groups = None if groups is None else group_codes(rows.aligned("groups", groups), rows.count)
        cv = next(each for each in (folds, self.cv, given.folds, self.k) if each is not None)
        folds = arguments.read_folds(cv, y, truth, groups, rows, seed)
        if not folds.any():  # all rows are of one fold
            folds = arguments.read_folds(self.k, y, truth, groups, rows, seed)

        default = "logloss" if truth.target.probabilistic else "rmse"
        goal = TABLE_TASKS[truth.target.name].goal(self.metric or default, truth)
        inputs = gather(given.tables, truth.labels, truth.target, given.extra)
        status, rules = dict.fromkeys(given.tables, "unverified"), goal.rules(self.rule)
        level = SecondLevel(status, inputs, truth, folds, groups, goal, seed=seed)
        with threads(self.n_jobs) as pool:
            stack, combinations = level.fit(learners, pool, self.seeds, self._may_skip(truth))
            board, trial = level.select(combinations, rules, self.choose, pool.map, stack.mix)

        spelling = Spelling.of(y, truth)
        predictor = Predictor(stack, list(status), board.chosen.name)
        reference = OofReference.of(given.tables, truth)
        self._adopt(FittedStack(aligner, spelling, trial.decision, board, predictor, reference))
        self.candidates_ = {
            n: spelling.values(p) for n, p in level.candidates(combinations).items()
        }
        adjusted = trial.decision.adjust(level.candidates(combinations)[self.chosen_])
        self.oof_, self.folds_ = spelling.values(adjusted), folds
        return self

    def predict_proba(self, tables: Any, features: Any = None) -> Array:
        """(rows, labels). A binary `y` of shape (rows,) gives two columns, as in scikit-learn."""
        p, _ = self._predict(tables, features)
        return self._fitted.spelling.values(self._fitted.decision.adjust(p))

    def predict(self, tables: Any, features: Any = None) -> Array:
        """Decisions or values, shaped and spelt like `y`."""
        p, _ = self._predict(tables, features)
        return self._fitted.spelling.decisions(self._fitted.decision(p))

    def score(self, tables: Any, y: Any, sample_weight: Any = None, features: Any = None) -> float:
        """`metric` on these rows, negated if it is a loss. With no metric, accuracy or R²."""
        p, rows = self._predict(tables, features)
        y = rows.aligned("y", arguments.as_array_like(y))
        return self._fitted.score(self.metric, y, p, arguments.read_weights(sample_weight, rows))

    def save(self, folder: str | PathLike[str], force: bool = False) -> None:
        """Write a folder for `outfold.load`, in open formats and without the training rows.

        Only an earlier export is replaced, unless `force` is set.
        """
        check_is_fitted(self)
        parameters = self.get_params(deep=False)
        parameters["feature_columns"] = self._fitted.aligner.feature_columns or None
        self._fitted.save(Path(folder), parameters, force)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From the checked files of a saved one. Call `outfold.load`, which checks them."""
        fitted, parameters = FittedStack.load(folder)
        return cls(**parameters)._adopt(fitted)

    def _adopt(self, fitted: FittedStack) -> Self:
        for name in ("classes_", "n_features_in_", "feature_names_in_"):  # of an earlier fit
            self.__dict__.pop(name, None)
        self._fitted, self.board_, self.chosen_ = fitted, fitted.board, fitted.board.chosen.name
        self.labels_, columns = fitted.aligner.labels, fitted.aligner.columns
        self.weights_ = pd.Series(fitted.predictor.table_weights, name="weight")
        self.candidate_weights_ = pd.Series(fitted.predictor.candidate_weights, name="weight")
        if fitted.spelling.probabilistic:
            own = np.array(fitted.spelling.classes)
            self.classes_ = own if own.size else np.tile([0, 1], (len(self.labels_), 1))
        if columns:
            self.n_features_in_ = len(columns)
        if not all(map(str.isdigit, columns)):
            self.feature_names_in_ = np.array(columns, object)
        return self

    def _predict(self, tables: Any, features: Any) -> tuple[Array, Any]:
        check_is_fitted(self)
        return self._fitted.predict(tables, features, self.check_test, self.n_jobs)

    def _may_skip(self, truth: Truth) -> bool:
        """Default learners that cannot matter are left out, as they are in a recipe."""
        asked_for = self.settings or self.choose in (*DEFAULT_LEARNERS, "stack")
        return self.learners == DEFAULT_LEARNERS and not asked_for and is_screened(truth.y)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**20))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        for name, learner in arguments.named_learners(self.learners).items() if deep else ():
            if hasattr(learner, "get_params") and name not in parameters:
                parameters[name] = learner
                parameters |= {f"{name}__{k}": v for k, v in learner.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.learners = parameters.pop("learners", self.learners)
        named = arguments.named_learners(self.learners).keys() - self._get_param_names()
        if swapped := {name: parameters.pop(name) for name in named & parameters.keys()}:
            self.learners = [
                (each[0], swapped.get(*each)) if isinstance(each, tuple) else each
                for each in arguments.listed(self.learners)
            ]
        return super().set_params(**parameters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        fitted = getattr(self, "_fitted", None)
        task = fitted.aligner.task if fitted else self.task or arguments.task_of(self.metric)
        tags.target_tags.required, tags.target_tags.multi_output = True, task != "binary"
        tags.input_tags.dict = tags.input_tags.three_d_array = True
        if task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type = "classifier"
            # It scores poorly on scikit-learn's trial data, whose columns are not predictions.
            tags.classifier_tags = ClassifierTags(poor_score=True, multi_class=task != "binary")
        return tags
