"""The stages that take tables to a submission: the stack, and then the board."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ensemble.decisions.fitted import Decision, Rule
from ensemble.export.table_model import Source, TableCard
from ensemble.pipeline.first_level import FirstLevel
from ensemble.pipeline.stacked_job import StackedJob
from ensemble.pipeline.table_recipe import TableRecipe
from ensemble.stacking.board import check_choice
from ensemble.stacking.crossfit import cross_fit
from ensemble.stacking.inputs import Inputs, gather
from ensemble.stacking.stack import combination_names
from ensemble.submissions.formats import label_columns
from ensemble.submissions.sample import Sample
from ensemble.tasks import TABLE_TASKS
from ensemble.tasks.tables import Goal, is_custom
from oof import plugins
from oof.arrays import Array
from oof.data.names import natural_order
from oof.errors import OutfoldError, some
from oof.learners import Learner
from oof.learners.outside import Outside
from oof.metrics import Metric
from oof.store import Stage
from oof.tables import Rows, Table

METHOD = 1  # raise it when the same inputs would give another result
log = logging.getLogger("outfold")


class TableJob(StackedJob):
    schema = TableRecipe
    recipe: TableRecipe

    @cached_property
    def first(self) -> FirstLevel:
        return FirstLevel(self)

    def new_folds(self) -> Array:
        adopted = self.first.adoptable(np.ones(len(self.truth.ids), bool))
        return super().new_folds() if adopted is None else adopted

    @cached_property
    def goal(self) -> Goal:
        return TABLE_TASKS[self.task.name].goal(self.data.metric_name, self.truth)

    @property
    def metric(self) -> Metric:
        return self.goal.metric

    @cached_property
    def rules(self) -> dict[str, Rule]:
        bound = [self.label_positions(g, "decide.exclusive") for g in self.recipe.decide.exclusive]
        if bound and (self.truth.target.activation != "sigmoid" or len(self.truth.labels) < 2):
            raise OutfoldError(f"{self.options.recipe}: decide.exclusive is for tags; remove it")
        return self.goal.rules(self.recipe.decide.rule, bound, self._specialists)

    @cached_property
    def _specialists(self) -> list[list[int]]:
        groups = {net.exclusive for net in self.recipe.networks.values() if net.exclusive}
        return [self.label_positions(group, "exclusive") for group in sorted(groups)]

    @cached_property
    def foreign(self) -> int:
        """How many tables join only through the final blend."""
        shared = self.shared
        return shared.foreign % len(shared.status)

    @cached_property
    def learners(self) -> dict[str, Learner]:
        if self.shared.foreign < len(self.shared.status):
            return self.recipe.stack.built()
        log.warning(
            f"No table was made on the folds in {self.registry_path}, so they are only blended; "
            "name their folds under [folds] file, or set stack = true on them"
        )
        return {}

    @cached_property
    def test_rows(self) -> list[str]:
        tests = [table.test for table in self.first.imported.values()]
        if not all(tests):
            return []
        return self.test_ids or (natural_order(tests[0].ids) if tests and tests[0] else [])

    @cached_property
    def stages(self) -> Sequence[Stage]:
        first, shared, metric = self.first, self.shared, self.data.metric_name
        combinations = combination_names(self.learners, self.foreign)
        check_choice(self.recipe.stack.choose, [*shared.status, *combinations])
        self.rules  # noqa: B018 (a bad rule is refused before any work starts)
        outside = [each for each in self.learners.values() if isinstance(each, Outside)]
        code = [each.estimator for each in outside] + [metric] * is_custom(metric)
        rows = (shared.truth.ids, self.test_rows)

        def content(name: str) -> object:
            if name in first.stages:
                return first.stages[name].key
            table = first.imported[name]
            parts = zip((table.oof, table.test), rows, strict=True)
            return [table.labels, *(part.at(ids) for part, ids in parts if part and ids)]

        inputs = {
            "method": METHOD,
            "labels": [self.task.name, shared.truth.labels, shared.truth.y],
            "folds": shared.folds,
            "tables": [self.foreign, *map(content, shared.status)],
            "test rows": self.test_rows,
            "metric": metric,
            "learners": [self.learners, self.recipe.stack.seeds],
            "features": [self.train_features, *([self.test_features] if self.test_rows else [])],
            "code": [plugins.source_digest(path) for path in code],
        }
        tables = tuple(first.stages[name] for name in shared.status if name in first.stages)
        stack = Stage("stacks", "stack", inputs, self._make_stack, tables)
        choices = {
            "names": shared.status,
            "groups": shared.groups,
            "decide": [self.recipe.decide, self._specialists],
            "choose": self.recipe.stack.choose,
        }
        return *tables, stack, Stage("boards", "board", choices, self._make_board, (stack, *tables))

    def _inputs(self, side: Callable[[Table], Rows | None], ids: list[str], extra: Array) -> Inputs:
        tables = {name: self.first.tables[name] for name in self.shared.status}
        values = {name: (t.labels, _present(side(t)).at(ids)) for name, t in tables.items()}
        return gather(values, self.truth.labels, self.truth.target, extra, self.foreign)

    @cached_property
    def train(self) -> Inputs:
        return self._inputs(lambda table: table.oof, self.shared.truth.ids, self.train_features)

    @property
    def test(self) -> Inputs:
        return self._inputs(lambda table: table.test, self.test_rows, self.test_features)

    def _make_stack(self, out: Path, *tables: Path) -> None:
        shared, seeds = self.shared, self.recipe.stack.seeds
        with self.workers.light() as pool:
            stack, oof = cross_fit(
                self.train,
                shared.truth.y,
                shared.folds,
                self.goal,
                self.learners,
                pool,
                seeds,
                self.foreign,
            )
        np.savez(out / "oof.npz", **oof)  # type: ignore[arg-type]
        stack.save(out / "model")
        if self.test_rows:
            with self.workers.local() as pool:
                test = stack.predict(self.test, pool.map)
            np.savez(out / "test.npz", **test)  # type: ignore[arg-type]

    def candidates(self) -> dict[str, Array]:
        """The out-of-fold predictions of everything on the board."""
        with np.load(self.stack_folder / "oof.npz") as combined:
            return {
                **dict(zip(self.shared.status, self.train.values, strict=True)),
                **combined,
            }

    def _make_board(self, out: Path, *needs: Path) -> None:
        board, chosen = self.judge(self.candidates(), self.goal.loss, self.rules)
        self.save_verdict(out, board, chosen.decision, chosen.held_out)

    @cached_property
    def sample(self) -> Sample | None:
        sample = super().sample
        if sample and sample.sheet:
            label_columns(sample.columns, self.truth, sample.sheet.path)
        return sample

    def card(self) -> TableCard:
        first, truth = self.first, self.truth
        sources = []
        for name in dict.fromkeys([*self.shared.status, *first.imported]):
            if name in first.plans:
                plan = first.plans[name]
                sources.append(Source(name=name, labels=plan.labels, folds=list(plan.folds)))
            else:
                sources.append(
                    Source.imported(name, first.imported[name].labels, first.readers[name])
                )
        single = len(self.labels.columns) == 1
        columns = self.labels.columns if single and self.goal.metric.decided else truth.labels
        return TableCard(
            **self.layout(columns),
            labels=truth.labels,
            classes=truth.classes,
            separator=self.data.separator,
            sources=sources,
            features=self.features,
            chosen=self.board().chosen.name,
            alone=self.recipe.stack.choose in self.shared.status,
            decision=self.decision(Decision),
            decided=self.goal.metric.decided or not isinstance(self.recipe.decide.rule, str),
        )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        card, ids, names = self.card(), self.test_rows, list(self.shared.status)
        if card.chosen in names:
            p = self.test.values[names.index(card.chosen)]
        else:
            with np.load(self.stack_folder / "test.npz") as test:
                p = test[card.chosen]
        fixed = {s.name: _present(self.first.imported[s.name].test).at(ids) for s in card.weighted}
        return card.frame(ids, card.mix(p, fixed), probabilities)

    def export_stages(self) -> Sequence[Stage]:
        if unsafe := [name for name, learner in self.learners.items() if not learner.exportable]:
            raise OutfoldError(
                f"{self.options.recipe}: {some(unsafe)} could only be saved as a pickle; "
                "remove it from [stack] learners to export"
            )
        return super().export_stages()


def _present(rows: Rows | None) -> Rows:
    assert rows is not None
    return rows
