"""An ordering job's sets, and the survey from which its groups follow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensemble.pipeline.reading import DataReader
from ensemble.submissions.sample import Sample
from oof.arrays import Array
from oof.data.images import list_images
from oof.data.metadata import Metadata
from oof.data.ordering_sets import DAYS, ID, days_sheet, find_sets, gather_sets
from oof.errors import OutfoldError
from oof.models.pairs.model import set_samples, survey_stage
from oof.models.pairs.survey import Survey
from oof.models.samples import Samples
from oof.store import Stage
from oof.targets import Truth
from oof.targets.labels import Labels


class SetDataReader(DataReader):
    _days: int  # in a set of the labels

    def open_labels(self, path: Path, id_column: str | None, target: Sequence[str]) -> Labels:
        if not path.is_dir():
            return super().open_labels(path, id_column, target)
        return Labels(days_sheet(path, gather_sets(list_images([path]))), ID, (DAYS,))

    def read_truth(self, labels: Labels, folders: Sequence[Path], classes: Sequence[str]) -> Truth:
        truth = super().read_truth(labels, folders, classes)
        self._days = len(truth.labels)
        return truth

    def test_ids(self, sample: Sample | None, metadata: Metadata) -> list[str]:
        if not self.settings.test_images:
            return []
        return sample.ids if sample else list(gather_sets(list_images(self.settings.test_images)))

    def samples(
        self,
        ids: list[str],
        metadata: Metadata,
        numeric: Mapping[str, bool],
        folders: Sequence[Path],
        mask_sizes: Array | None,
    ) -> Samples:
        sets = find_sets(ids, folders)
        if len(sets[0]) != self._days:
            raise OutfoldError(
                f"{folders[0]}: its sets have {len(sets[0])} images, and those of "
                f"{self.settings.labels} have {self._days} days; check the folder"
            )
        return set_samples(ids, sets, self.store.digest_each)

    def with_overlaps(self, stated: Array | None, train: Samples) -> Array | None:
        """Sets that overlap always share a fold."""
        survey = survey_stage(train, self.recipe.match, self.workspace.options.jobs)
        if not (folder := self.workspace.make_early(self._or_format1(survey, train))):
            return stated
        overlapping = np.array(Survey.load(folder).groups)
        if stated is None:
            return overlapping
        from oof.matching.groups import merged

        return merged(overlapping, stated)

    def _or_format1(self, survey: Stage, samples: Samples) -> Stage:
        """That format hashed the same images in another way."""
        images = [int(samples.rows[-1]) + 1, self.store.digest_files(samples.images)]
        former = replace(survey, version=1, inputs={"images": images, "match": self.recipe.match})
        return replace(survey, former_keys=(f"{former.kind}/{former.key}",))
