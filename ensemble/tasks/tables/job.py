"""The stages that take tables to a submission: the stack, the board, and the test predictions."""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ensemble.decisions.fitted import Decision, Rule
from ensemble.decisions.goal import Goal
from ensemble.export.base_models import save_code
from ensemble.pipeline.job import Job
from ensemble.pipeline.reading import DataReader
from ensemble.selection.board import check_choice
from ensemble.selection.within_folds import LazyCandidates
from ensemble.stacking.inputs import Inputs, check_size, gather
from ensemble.stacking.screening import is_screened, too_few_rows
from ensemble.stacking.stack import combination_names
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables import TABLE_TASKS
from ensemble.tasks.tables.formats import Form, fitted_sample
from ensemble.tasks.tables.recipe import TableRecipe
from ensemble.tasks.tables.second_level import Predictor, SecondLevel
from ensemble.tasks.tables.spec import TableSource, TableSpec
from ensemble.tasks.tables.table_checks import TableChecks
from ensemble.tasks.tables.table_files import files_stage
from ensemble.tasks.tables.writing import require_scored_form, warn_of_unscored_decisions
from oof import plugins
from oof.arrays import Array
from oof.errors import OutfoldError
from oof.learners import Learner
from oof.metrics import Metric
from oof.metrics.names import is_custom
from oof.store import Stage
from oof.tables import Predictions, Table, write_table
from oof.tables.storage import VectorStorage, read_vectors
from oof.targets import Truth
from oof.targets.labels import Labels
from oof.threads import threads

STACK_VERSION, BOARD_VERSION = 5, 3
CANDIDATES = "candidates.json"
log = logging.getLogger("outfold")


class TableDataReader(DataReader):
    def read_sample(self, labels: Labels, truth: Truth) -> Sample | None:
        sample = super().read_sample(labels, truth)
        return sample and fitted_sample(sample, labels, truth, self.settings.metric)


class TableJob(Job):
    schema, reader = TableRecipe, TableDataReader
    recipe: TableRecipe

    @cached_property
    def form(self) -> Form | None:
        sample, separator = self.data.sample, self.recipe.data.separator
        return Form.of(sample, self.data.truth, self.metric_name, separator) if sample else None

    @cached_property
    def submitted(self) -> list[int] | None:
        """The labels that are submitted, and so scored, if they are not all."""
        return self.form.submitted(self.data.truth) if self.form else None

    @cached_property
    def goal(self) -> Goal:
        goal = TABLE_TASKS[self.task.name].goal(self.metric_name, self.shared.truth, self.submitted)
        if self.form and self.data.sample:
            require_scored_form(self.form, goal, self.data.sample)
        return goal

    @property
    def metric(self) -> Metric:
        return self.goal.metric

    @cached_property
    def rules(self) -> dict[str, Rule]:
        truth = self.data.truth
        bound = [self.label_positions(g, "decide.exclusive") for g in self.recipe.decide.exclusive]
        if bound and (truth.target.activation != "sigmoid" or len(truth.labels) < 2):
            raise OutfoldError(f"{self.options.recipe}: decide.exclusive is for tags; remove it")
        return self.goal.rules(self.recipe.decide.rule, bound, self._specialists)

    @cached_property
    def _specialists(self) -> list[list[int]]:
        groups = {getattr(model, "exclusive", None) or () for model in self.recipe.trained.values()}
        return [self.label_positions(group, "exclusive") for group in sorted(groups) if group]

    @property
    def foreign(self) -> int:
        """How many tables join only through the final blend."""
        return 0 if self.shared.all_foreign else self.shared.foreign

    @cached_property
    def learners(self) -> dict[str, Learner]:
        if not self.shared.all_foreign:
            return self.recipe.stack.built()
        log.warning(
            f"No table was made on the folds in {self.data.fold_file}, so they are only blended; "
            "name their folds under [folds] file, or set stack = true on them"
        )
        return {}

    def second_level(self) -> Sequence[Stage]:
        shared, settings, metric = self.shared, self.recipe.stack, self.metric_name
        combinations = combination_names(self.learners, self.foreign)
        check_choice(settings.choose, [*shared.status, *combinations])
        rows = max(len(shared.folds), len(self.data.test_ids))
        check_size(rows, len(shared.truth.labels), len(shared.status))
        self.rules  # noqa: B018 (a bad rule is refused before any work starts)
        plans = [self.data.plans[name] for name in shared.status]
        code = self._learners_code + [metric] * is_custom(metric)
        inputs = {
            "labels": shared.truth.content(),
            "folds": shared.folds,
            "groups": shared.groups,
            "tables": [self.foreign, [(plan.labels, shared.within(plan)) for plan in plans]],
            "metric": [metric, self.submitted],
            "learners": [self.learners, settings.content(), self._optional],
            "features": self.data.features.train,
            "code": [plugins.source_digest(path) for path in code],
        }
        tables = self.oof_stages(shared.status)
        idle = self._optional and too_few_rows(shared.truth, self.data.features.train)
        fitted = () if idle else self.learners.values()
        libraries = tuple(name for learner in fitted for name in learner.libraries)
        stack = Stage(
            "stacks", "stack", STACK_VERSION, inputs, self._make_stack, tables, libraries=libraries
        )
        choices = {
            "names": shared.status,
            "decide": [self.recipe.decide, self._specialists],
            "choose": settings.choose,
        }
        board = Stage("boards", "board", BOARD_VERSION, choices, self._make_board, (stack, *tables))
        files = (
            files_stage(n, self.data.plans[n], self.data.truth.ids) for n in self.recipe.trained
        )
        stages = [*files, stack, board]
        if self.data.is_predictable:
            inputs = {"features": self.data.features.test}
            needs = (stack, board, *self.test_stages(shared.status))
            stages.append(Stage("test", "predictions", 1, inputs, self._make_predictions, needs))
        return stages

    @property
    def _optional(self) -> bool:
        """Whether learners that cannot matter may be left out."""
        settings = self.recipe.stack
        named = "learners" in settings.model_fields_set or settings.settings
        chosen = settings.choose in (*self.learners, "stack")
        return not (named or chosen) and is_screened(self.shared.truth.y)

    @property
    def _learners_code(self) -> list[str]:
        return [path for learner in self.learners.values() for path in learner.code()]

    def code(self) -> list[str]:
        return [*super().code(), *self._learners_code]

    def base_predictions(self, name: str, test: bool) -> Array:
        """One base model's, for the test rows or for the shared rows."""
        if test:
            return read_vectors(self.folder(f"{name} test"))
        return read_vectors(self.folder(f"{name} OOF"))[self.shared.within(self.data.plans[name])]

    def _inputs(self, test: bool, features: Array) -> Inputs:
        plans, truth = self.data.plans, self.data.truth
        values = {n: (plans[n].labels, self.base_predictions(n, test)) for n in self.shared.status}
        return gather(values, truth.labels, truth.target, features, self.foreign)

    @cached_property
    def train(self) -> Inputs:
        return self._inputs(False, self.data.features.train)

    @property
    def test(self) -> Inputs:
        return self._inputs(True, self.data.features.test)

    @cached_property
    def level(self) -> SecondLevel:
        shared = self.shared
        return SecondLevel(
            shared.status,
            self.train,
            shared.truth,
            shared.folds,
            shared.groups,
            self.goal,
            self.foreign,
        )

    @cached_property
    def checks(self) -> TableChecks:
        return TableChecks(self.recipe, self.data, self.store)

    def _make_stack(self, out: Path, *tables: Path) -> None:
        self.checks.check_oof()
        with self.workers.light() as pool:
            stack, oof = self.level.fit(
                self.learners, pool, self.recipe.stack.seeds, self._optional
            )
        for name, values in oof.items():
            np.save(out / f"{name}.npy", values)
        (out / CANDIDATES).write_text(json.dumps({"names": list(oof), "mix": stack.mix}))
        stack.save(out / "model")

    def _saved(self) -> dict[str, Any]:
        return json.loads((self.folder("stack") / CANDIDATES).read_bytes())

    def _combinations(self) -> Mapping[str, Array]:
        folder = self.folder("stack")
        return LazyCandidates(self._saved()["names"], lambda name: np.load(folder / f"{name}.npy"))

    def candidates(self) -> Mapping[str, Array]:
        """The out-of-fold predictions of everything on the board."""
        return self.level.candidates(self._combinations())

    def _make_board(self, out: Path, *needs: Path) -> None:
        choose = self.recipe.stack.choose
        with self.workers.local() as pool:
            board, chosen = self.level.select(
                self._combinations(), self.rules, choose, pool.map, self._saved()["mix"]
            )
        self.save_verdict(out, board, chosen.decision, chosen.held_out)

    def predictor(self, candidate: str | None = None) -> Predictor:
        """Of the chosen candidate, unless another is named."""
        folder, names = self.folder("stack") / "model", list(self.shared.status)
        return Predictor.load(folder, self.data.truth, names, candidate or self.board().chosen.name)

    def predict_test(self, candidate: str) -> Array:
        with threads(self.options.jobs) as pool:
            return self.predictor(candidate).predict(self.test, pool.map)

    def _make_predictions(self, out: Path, *needs: Path) -> None:
        VectorStorage().write(out, self.predict_test(self.board().chosen.name))

    def test_predictions(self) -> Array:
        """The chosen candidate's, with the tables that have a fixed weight mixed in."""
        self.checks.check_test()
        spec = self.spec()
        fixed = {source.name: self.base_predictions(source.name, True) for source in spec.weighted}
        return spec.mix(read_vectors(self.folder("predictions")), fixed)

    def spec(self) -> TableSpec:
        data, truth, sources = self.data, self.data.truth, []
        for name in dict.fromkeys([*self.shared.status, *data.plans]):
            plan, weight = data.plans[name], getattr(self.recipe.base[name], "weight", None)
            sources.append(
                TableSource(name=name, labels=plan.labels, weight=weight, **plan.reading)
            )
        single = len(data.labels.columns) == 1
        columns = data.labels.columns if single and self.goal.metric.decided else truth.labels
        return TableSpec(
            **self.layout(columns),
            labels=truth.labels,
            classes=truth.classes,
            separator=self.recipe.data.separator,
            sources=sources,
            features=data.features.columns,
            model_features=data.model_features,
            chosen=self.board().chosen.name,
            alone=self.recipe.stack.choose in self.shared.status,
            decision=self.decision(Decision),
            form=self.form,
            decided=self.goal.metric.decided or not isinstance(self.recipe.decide.rule, str),
        )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        rows = self.data.sample.rows if self.data.sample else ()
        spec, truth, form = self.spec(), self.shared.truth, self.form or Form(kind="columns")
        decides = spec.decided or (form.kind != "columns" and not truth.classes)
        if decides and not (probabilities or self.metric.decided):
            task, held_out = TABLE_TASKS[self.task.name], self.candidates()[spec.chosen]
            warn_of_unscored_decisions(form, spec.decision, self.goal, task, truth, held_out)
        return spec.frame(self.data.test_ids, self.test_predictions(), probabilities, rows)

    def write_tables(self, folder: Path) -> list[Path]:
        shared, test = self.shared, None
        chosen = self.board().chosen.name
        oof = Predictions("", shared.truth.ids, self.candidates()[chosen], shared.numbered_folds)
        if self.data.is_predictable:  # without the fixed weights, which the OOF side lacks
            self.checks.check_test()
            test = Predictions("", self.data.test_ids, read_vectors(self.folder("predictions")))
        return write_table(Table(shared.truth.labels, oof, test), folder)

    def export(self, folder: Path) -> None:
        predictor = self.predictor()
        predictor.save(folder / "stack")
        save_code(
            folder, [path for each in predictor.stack.learners.values() for path in each.code()]
        )
        self.export_models(folder, predictor.needed_tables)
        self.checks.save_reference(folder)
        unused: dict[str, Any] = {} if predictor.needs_features else {"features": []}
        self.spec().model_copy(update=unused).write(folder)
