"""The stages that take sets of photos to their days: surveys, pair models, and the board."""

import shutil
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ensemble.decisions.ordering import Ordering
from ensemble.export.ordering_model import OrderingCard
from ensemble.pipeline.job import Job
from ensemble.pipeline.ordering_recipe import OrderingRecipe
from ensemble.pipeline.sharing import Shared
from ensemble.stacking.ordering import Choice, Contest
from oof.arrays import Array
from oof.data.images import list_images
from oof.data.labels import Labels
from oof.data.ordering_sets import DAYS, ID, days_sheet, find_sets, gather_sets
from oof.errors import OutfoldError
from oof.metrics import Metric
from oof.metrics.ordering import SET_SPEARMAN
from oof.models.pairs.model import PairModel, fit_fold
from oof.models.pairs.settings import PairSettings
from oof.models.pairs.survey import Survey
from oof.store import Stage
from oof.tables import Status

METHOD = 1  # raise it when the same inputs would give another result
VOTES = "votes.npy"


class OrderingJob(Job):
    schema = OrderingRecipe
    recipe: OrderingRecipe

    @cached_property
    def labels(self) -> Labels:
        folder = self.data.labels
        if not folder.is_dir():
            return super().labels
        return Labels(days_sheet(folder, gather_sets(list_images([folder]))), ID, (DAYS,))

    @cached_property
    def train_sets(self) -> list[list[Path]]:
        if not self.image_folders:
            raise OutfoldError(f"{self.options.recipe}: the sets need images; set [data] images")
        return self._sets(self.truth.ids, self.image_folders)

    @cached_property
    def test_ids(self) -> list[str]:
        if not self.data.test_images:
            return []
        if self.sample:
            return self.sample.ids
        return list(gather_sets(list_images(self.data.test_images)))

    def _sets(self, ids: list[str], folders: Sequence[Path]) -> list[list[Path]]:
        sets = find_sets(ids, folders)
        if len(sets[0]) != len(self.truth.labels):
            raise OutfoldError(
                f"{folders[0]}: its sets have {len(sets[0])} images, and those of "
                f"{self.data.labels} have {len(self.truth.labels)} days; check the folder"
            )
        return sets

    @cached_property
    def train_survey(self) -> Stage:
        return self._survey_stage("training", self.train_sets)

    @cached_property
    def test_survey(self) -> Stage | None:
        """Apart from the training sets, as an export and the held-out folds see new sets."""
        if not self.test_ids:
            return None
        return self._survey_stage("test", self._sets(self.test_ids, self.data.test_images))

    def _survey_stage(self, which: str, sets: list[list[Path]]) -> Stage:
        def make(out: Path) -> None:
            from oof.models.pairs.surveying import survey_sets

            survey = survey_sets(sets, self.recipe.match, self.options.jobs)
            survey.save(out)
            names = np.array([path.name for path in paths])[np.sort(survey.unregistered)]
            left_out = pl.DataFrame({"first": names[:, 0], "second": names[:, 1]})
            left_out.sort("first", "second").write_csv(out / "unregistered.csv")

        paths = [path for files in sets for path in files]
        images = [len(sets), self.store.digest_files(paths)]
        inputs = {"method": METHOD, "images": images, "match": self.recipe.match}
        return Stage("surveys", f"survey of the {which} sets", inputs, make)

    def survey(self, stage: Stage) -> Survey:
        return Survey.load(self.store.folder(stage))

    def with_overlaps(self, stated: Array | None) -> Array | None:
        """Sets that overlap always share a fold."""
        if not (folder := self.make_early(self.train_survey)):
            return stated
        overlapping = np.array(Survey.load(folder).groups)
        if stated is None:
            return overlapping
        from oof.matching.groups import merged

        return merged(overlapping, stated)

    @property
    def shared(self) -> Shared:
        status: dict[str, Status] = dict.fromkeys(self.models, "verified")
        return Shared(self.truth, self.folds, self.groups, status, 0, np.unique(self.folds))

    @property
    def metric(self) -> Metric:
        return SET_SPEARMAN

    @cached_property
    def models(self) -> dict[str, Stage]:
        shared = {"days": self.truth.y, "folds": self.folds}
        return {
            name: Stage(
                "pairs",
                f"pair model {name}",
                shared | {"settings": [settings.pairs, settings.context, settings.learner()]},
                partial(self._fit, settings),
                (self.train_survey,),
            )
            for name, settings in self.recipe.base.items()
        }

    def _fit(self, settings: PairSettings, out: Path, folder: Path) -> None:
        survey = Survey.load(folder)
        folds = self.folds[survey.sets]
        held_out = [folds == fold for fold in np.unique(folds)]
        if len(held_out) < 2:
            raise OutfoldError(
                f"{self.data.labels}: pairs register in {len(held_out)} of the folds, and two are "
                "needed; check that the images of a set show one place"
            )
        with self.workers.light() as pool:
            results = list(pool.map(partial(fit_fold, settings, folder, self.truth.y), held_out))
        votes = np.empty(survey.patches.shape[:2], np.float32)
        for pairs, (_, own) in zip(held_out, results, strict=True):
            votes[pairs] = own
        np.save(out / VOTES, votes)
        PairModel(settings, [model.fitted[0] for model, _ in results]).save(out / "model")

    @cached_property
    def tests(self) -> dict[str, Stage]:
        def make(settings: PairSettings, out: Path, fitted: Path, survey: Path) -> None:
            model = PairModel.load(settings, fitted / "model")
            np.save(out / VOTES, model.votes(Survey.load(survey)))

        if not self.test_survey:
            return {}
        return {
            name: Stage(
                "votes",
                f"test votes of {name}",
                {},
                partial(make, self.recipe.base[name]),
                (fitted, self.test_survey),
            )
            for name, fitted in self.models.items()
        }

    def votes(self, stages: dict[str, Stage]) -> dict[str, Array]:
        return {name: np.load(self.store.folder(stage) / VOTES) for name, stage in stages.items()}

    @cached_property
    def stages(self) -> Sequence[Stage]:
        surveys = [self.train_survey, *filter(None, [self.test_survey])]  # bad folders fail first
        choices = {
            "names": list(self.models),
            "groups": self.groups,
            "decide": self.recipe.decide,
            "choose": self.recipe.stack.choose,
        }
        needs = (self.train_survey, *self.models.values())
        board = Stage("boards", "board", choices, self._make_board, needs)
        return *surveys, *self.models.values(), *self.tests.values(), board

    @cached_property
    def contest(self) -> Contest:
        survey, decide = self.survey(self.train_survey), self.recipe.decide
        orderings = [Ordering(alpha=a, beta=b) for a in decide.alpha for b in decide.beta]
        return Contest(survey, self.votes(self.models), self.truth, self.resampler, orderings)

    def _make_board(self, out: Path, *needs: Path) -> None:
        self.save_verdict(out, *self.contest.verdict(self.recipe.stack.choose))

    def card(self) -> OrderingCard:
        choice = self.decision(Choice)
        return OrderingCard(
            **self.layout(self.labels.columns),
            match=self.recipe.match,
            models={name: self.recipe.base[name] for name in choice.weights},
            choice=choice,
        )

    def check_submittable(self) -> None:
        if not self.test_ids:
            raise OutfoldError(f"{self.options.recipe}: no test sets; set [data] test_images")
        if self.sample and len(self.sample.columns) > 1:
            raise OutfoldError(
                f"{self.data.sample_submission}: the days go in one column, as in setId,day"
            )

    def submission(self, probabilities: bool) -> pl.DataFrame:
        assert self.test_survey
        survey, votes = self.survey(self.test_survey), self.votes(self.tests)
        return self.card().frame(self.test_ids, survey, votes, probabilities)

    def export(self, folder: Path) -> None:
        card = self.card()
        for name in card.models:
            fitted = self.store.folder(self.models[name]) / "model"
            shutil.copytree(fitted, folder / card.folder(name))
        card.write(folder)
