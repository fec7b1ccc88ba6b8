"""The stage that takes pair models' votes to days: the board."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from ensemble.pipeline.job import Job
from ensemble.tasks.ordering.data import SetDataReader
from ensemble.tasks.ordering.decisions import Ordering
from ensemble.tasks.ordering.export import OrderingSpec
from ensemble.tasks.ordering.recipe import OrderingRecipe
from ensemble.tasks.ordering.stack import Choice, Contest
from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError
from oof.metrics import Metric
from oof.metrics.ordering import SET_SPEARMAN
from oof.models.pairs.model import survey_stage, votes_by_pair
from oof.models.pairs.survey import Survey
from oof.models.samples import Samples
from oof.store import Stage
from oof.tables.storage import read_vectors

BOARD_VERSION = 3


class OrderingJob(Job):
    schema, reader = OrderingRecipe, SetDataReader
    recipe: OrderingRecipe

    @property
    def metric(self) -> Metric:
        return SET_SPEARMAN

    def second_level(self) -> Sequence[Stage]:
        data, match = self.data, self.recipe.match
        if len(data.train) != data.truth.y.size:
            raise OutfoldError(f"{data.fold_file}: every set is scored; remove the fold -1")
        choices = {
            "names": list(data.plans),
            "days": [data.truth.y, data.truth.cell_weights],
            "groups": data.groups,
            "decide": self.recipe.decide,
            "choose": self.recipe.stack.choose,
        }
        needs = (survey_stage(data.train, match), *self.oof_stages(data.plans))
        board = Stage("boards", "board", BOARD_VERSION, choices, self._make_board, needs)
        # The test sets are surveyed apart, as an export and the held-out folds see new sets.
        return [survey_stage(data.test, match), board] if len(data.test) else [board]

    def survey_folder(self, samples: Samples) -> Path:
        return self.store.folder(survey_stage(samples, self.recipe.match))

    @cached_property
    def contest(self) -> Contest:
        survey, decide = Survey.load(self.survey_folder(self.data.train)), self.recipe.decide
        votes = {
            name: votes_by_pair(read_vectors(self.folder(f"{name} OOF")), survey)
            for name in self.data.plans
        }
        orderings = [Ordering(alpha=a, beta=b) for a in decide.alpha for b in decide.beta]
        return Contest(survey, votes, self.data.truth, self.resampler, orderings)

    def test_votes(self) -> tuple[Survey, dict[str, Array]]:
        """The survey of the test sets, whose ids are sorted, and each model's votes on it."""
        survey = Survey.load(self.survey_folder(self.data.test))
        rows = locate(sorted(self.data.test_ids), self.data.test_ids)
        tables = {name: read_vectors(self.folder(f"{name} test")) for name in self.data.plans}
        return survey, {name: votes_by_pair(table[rows], survey) for name, table in tables.items()}

    def _make_board(self, out: Path, *needs: Path) -> None:
        self.save_verdict(out, *self.contest.verdict(self.recipe.stack.choose))

    def spec(self) -> OrderingSpec:
        layout = self.layout(self.data.labels.columns)
        return OrderingSpec(**layout, match=self.recipe.match, choice=self.decision(Choice))

    def check_submittable(self) -> None:
        if not self.data.test_ids:
            raise OutfoldError(f"{self.options.recipe}: no test sets; set [data] test_images")
        if self.data.sample and len(self.data.sample.columns) > 1:
            raise OutfoldError(
                f"{self.recipe.data.sample_submission}: the days go in one column, as in setId,day"
            )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        ids = self.data.test_ids
        frame = self.spec().frame(sorted(ids), *self.test_votes(), probabilities)
        return frame[locate(ids, sorted(ids))]

    def export(self, folder: Path) -> None:
        spec = self.spec()
        self.export_models(folder, spec.choice.weights)
        spec.write(folder)
