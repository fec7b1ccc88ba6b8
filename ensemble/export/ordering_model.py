"""An exported model that puts sets of photos in time order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ensemble.decisions.ordering import to_days
from ensemble.export.model import Card, Model, Paths, as_paths, images_by_id
from ensemble.stacking.ordering import Choice
from ensemble.submissions.formats import probability_frame
from oof.arrays import Array
from oof.data.ordering_sets import gather_sets, pick_sets
from oof.errors import OutfoldError
from oof.models.pairs.model import PairModel
from oof.models.pairs.settings import MatchSettings, PairSettings
from oof.models.pairs.survey import Survey
from oof.targets.ordering import image_names


class OrderingCard(Card):
    match: MatchSettings
    models: dict[str, PairSettings]
    choice: Choice

    def folder(self, name: str) -> Path:
        return Path("pairs", str(list(self.models).index(name)))

    def frame(
        self, ids: list[str], survey: Survey, votes: Mapping[str, Array], probabilities: bool
    ) -> pl.DataFrame:
        """With `probabilities`, the times by which the images are sorted."""
        times = self.choice.times(survey, votes)
        if probabilities:
            return probability_frame(self.id, ids, image_names(survey.size), times)
        cells = [" ".join(map(str, days)) for days in to_days(times)]
        return self.one_column(ids, cells)


class OrderingModel(Model[OrderingCard]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, OrderingCard)
        self.models = {
            name: PairModel.load(settings, folder / self.card.folder(name))
            for name, settings in self.card.models.items()
        }

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame:
        """Sets that are given together help each other where they overlap."""
        from oof.models.pairs.surveying import survey_sets

        if tables or not (files := images_by_id(images)):
            raise OutfoldError(f"{self.folder}: this model takes images alone; pass --images")
        sets = gather_sets(files)
        ids = list(ids or sets)
        survey = survey_sets(pick_sets(sets, ids, as_paths(images)), self.card.match)
        votes = {name: model.votes(survey) for name, model in self.models.items()}
        return self.card.frame(ids, survey, votes, probabilities)
