"""The second level as a scikit-learn estimator, for notebooks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ensemble.decisions.settings import DecideSettings
from ensemble.selection.judge import Judge
from ensemble.stacking.crossfit import cross_fit
from ensemble.stacking.settings import StackSettings
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.frames import Aligner, in_order_of
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.folds.registry import split_groups
from oof.folds.splitters import group_codes, split
from oof.learners import DEFAULT_LEARNERS
from oof.metrics import Resampler
from oof.settings import describe
from oof.targets.guess import truth_from_array
from oof.threads import threads


class Stacker(BaseEstimator):
    """Blend and stack out-of-fold tables, and keep the candidate that held-out folds support.

    The parameters are a recipe's keys. `task` is guessed from `y` if it is not given, and
    `metric` is then log loss or RMSE. `k` is used only when `fit` is given no folds.

    After `fit`: `oof_` holds the chosen candidate's cross-fitted predictions, `chosen_` its name,
    `board_` all candidates' scores, `candidates_` their predictions, and `folds_` the folds.
    """

    def __init__(
        self,
        task: str | None = None,
        metric: str | None = None,
        learners: Sequence[Any] = DEFAULT_LEARNERS,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        seeds: int = 1,
        choose: str = "auto",
        rule: str | float = "auto",
        k: int = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.task, self.metric, self.learners, self.settings = task, metric, learners, settings
        self.seeds, self.choose, self.rule, self.k, self.n_jobs = seeds, choose, rule, k, n_jobs

    def fit(
        self,
        tables: Mapping[str, Any],
        y: Any,
        folds: Any = None,
        groups: Any = None,
        features: Any = None,
    ) -> Self:
        """`tables` maps a name to (rows, labels) predictions, and `features` is extra columns."""
        try:
            keys = {"learners": self.learners, "settings": self.settings or {}, "seeds": self.seeds}
            settings = StackSettings.model_validate(keys)
            DecideSettings(rule=self.rule)
        except ValidationError as error:
            raise OutfoldError(describe(error)) from error
        truth = truth_from_array(y, self.task)
        if (
            not isinstance(tables, Mapping)
            or not tables
            or not all(isinstance(n, str) for n in tables)
        ):
            raise OutfoldError(
                "tables must map each model's name to its (rows, labels) predictions"
            )
        one_column = all(np.shape(table)[1:] in ((), (1,)) for table in tables.values())
        if one_column and not self.task and truth.target.activation == "softmax":
            truth = truth_from_array(y, "regression")
        self._aligner, inputs = Aligner.fit(tables, y, truth, features)
        settings.check_table_names(list(tables))
        target = truth.target
        metric = self.metric or ("logloss" if target.probabilistic else "rmse")
        goal = TABLE_TASKS[target.name].goal(metric, truth)
        rules = goal.rules(self.rule)

        groups, folds = (
            in_order_of(y, tables, *each) for each in (("groups", groups), ("folds", folds))
        )
        groups, folds = group_codes(groups, len(truth.y)), group_codes(folds, len(truth.y), "folds")
        if folds is None or not folds.any():
            folds = split(target.strata(truth.y), self.k, groups, seed=0)
        if cut := split_groups(folds, groups):
            raise OutfoldError(f"folds split {cut}, which leaks; pass groups alone, or other folds")
        with threads(self.n_jobs) as pool:
            self._stack, made = cross_fit(
                inputs, truth.y, folds, goal, settings.built(), pool, self.seeds
            )
            oof = dict(zip(tables, inputs.values, strict=True)) | made
            resampler, status = Resampler(folds, groups), dict.fromkeys(tables, "")
            self.board_, trial = Judge(
                oof, status, truth.y, resampler, metric, goal.metric, goal.loss, rules, pool.map
            ).verdict(self.choose)

        self._decision, self._flat = trial.decision, np.ndim(y) == 1
        self.labels_, self.folds_, self.chosen_ = (
            self._aligner.truth.labels,
            folds,
            self.board_.chosen.name,
        )
        self.candidates_ = {name: self._shaped(p) for name, p in oof.items()}
        self.oof_ = self.candidates_[self.chosen_]
        if self._flat and target.probabilistic:
            spelt = {str(value): value for value in np.unique(np.asarray(y)).tolist()}
            self.classes_ = np.array(
                [spelt[name] for name in truth.classes or truth.labels]
                if len(spelt) > 1
                else [0, 1]
            )
        return self

    def predict_proba(self, tables: Mapping[str, Any], features: Any = None) -> Array:
        """(rows, labels). A binary `y` of shape (rows,) gives two columns, as in scikit-learn."""
        return self._shaped(self._predict(tables, features))

    def predict(self, tables: Mapping[str, Any], features: Any = None) -> Array:
        """Decisions or values, shaped and spelt like `y`."""
        decided = self._decision(self._predict(tables, features))
        if not self._stack.target.probabilistic:
            return self._shaped(decided)
        if not self._flat:
            return decided.astype(int)
        return self.classes_[decided.argmax(axis=1) if decided.shape[1] > 1 else decided[:, 0] * 1]

    def _predict(self, tables: Mapping[str, Any], features: Any) -> Array:
        check_is_fitted(self, "oof_")
        inputs = self._aligner.inputs(tables, features)
        if self.chosen_ in self._aligner.labels:
            return inputs.values[list(self._aligner.labels).index(self.chosen_)]
        with threads(self.n_jobs) as pool:
            return self._stack.predict_one(self.chosen_, inputs, pool.map)

    def _shaped(self, p: Array) -> Array:
        if not self._flat or p.shape[1] > 1:
            return p
        return np.hstack([1 - p, p]) if self._stack.target.probabilistic else p[:, 0]
