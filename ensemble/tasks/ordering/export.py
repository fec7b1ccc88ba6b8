"""An exported model that puts sets of photos in time order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ensemble.export.base_models import made_in_scratch
from ensemble.export.model import (
    ExportedModel,
    ExportSpec,
    Paths,
    as_paths,
    each_digest,
    images_by_id,
)
from ensemble.submissions.probabilities import probability_frame
from ensemble.tasks.ordering.decisions import to_days
from ensemble.tasks.ordering.stack import Choice
from oof.arrays import Array
from oof.data.ordering_sets import gather_sets, pick_sets
from oof.errors import OutfoldError
from oof.models.pairs.model import set_samples, survey_stage, votes_by_pair
from oof.models.pairs.settings import MatchSettings
from oof.models.pairs.survey import Survey
from oof.tables.storage import read_vectors
from oof.targets.ordering import image_names


class OrderingSpec(ExportSpec):
    match: MatchSettings
    choice: Choice

    def frame(
        self, ids: list[str], survey: Survey, votes: Mapping[str, Array], probabilities: bool
    ) -> pl.DataFrame:
        """With `probabilities`, the times by which the images are sorted."""
        times = self.choice.times(survey, votes)
        if probabilities:
            return probability_frame(self.id, ids, image_names(survey.size), times)
        cells = [" ".join(map(str, days)) for days in to_days(times)]
        return self.one_column(ids, cells)


class OrderingExport(ExportedModel[OrderingSpec]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, OrderingSpec)
        models = self.base.models
        models.update({name: model.matching(self.spec.match) for name, model in models.items()})

    def predict(
        self,
        images: Paths = (),
        tables: Mapping[str, Any] | None = None,
        metadata: Paths = (),
        ids: Sequence[str] | None = None,
        probabilities: bool = False,
        check_test: bool = True,
    ) -> pl.DataFrame:
        """Sets that are given together help each other where they overlap."""
        if tables or not (files := images_by_id(images)):
            raise OutfoldError(f"{self.folder}: this model takes images alone; pass --images")
        sets = gather_sets(files)
        ids = list(ids or sets)
        samples = set_samples(ids, pick_sets(sets, ids, as_paths(images)), each_digest)
        tables, surveying = self.base.table_stages(samples), survey_stage(samples, self.spec.match)
        with made_in_scratch({**tables, "": surveying}) as made:
            survey = Survey.load(made[""])
            votes = {name: votes_by_pair(read_vectors(made[name]), survey) for name in tables}
            return self.spec.frame(ids, survey, votes, probabilities)
