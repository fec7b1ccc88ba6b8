"""What every kind of task provides to the commands."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

from ensemble.submissions.options import ScoreOptions
from ensemble.submissions.sample import Sample
from oof.data.images import find_images
from oof.data.sheet import Sheet
from oof.data.sizing import Sizing
from oof.errors import OutfoldError, suggest
from oof.targets import Target, Truth
from oof.targets.labels import Labels


class Task(ABC):
    target: ClassVar[Target]
    default_metric: ClassVar[str]
    job: ClassVar[str]  # the import path of the `Job` that runs its recipes
    export: ClassVar[str]  # the import path of the `ExportedModel` that opens its exports
    findings: ClassVar[str]  # the module with the functions of the report's `TaskFindings`
    starting_models: ClassVar[dict[str, dict[str, object]]]  # the [base] that `init` writes

    @property
    def name(self) -> str:
        return self.target.name

    @abstractmethod
    def metric_names(self) -> Collection[str]: ...

    @abstractmethod
    def score(self, cells: Sheet, labels: Labels, truth: Truth, options: ScoreOptions) -> float:
        """`cells` is the submission without its id, row for row with the labels."""

    @abstractmethod
    def cell_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        """What is wrong in a submission's columns other than the id."""

    def size_problems(self, cells: Sheet, ids: list[str], sizing: Sizing) -> list[str]:
        """What is wrong given the sizes of the test images."""
        return []

    def example_truth(self, sample: Sheet, columns: Sequence[str]) -> Truth | None:
        """What a sample submission tells of the truth's shape, where no labels are given."""
        return None

    def recognises(self, sheet: Sheet, columns: Sequence[str]) -> bool:
        """Whether these columns of a labels or sample file can only be of this task."""
        return False

    def images_of(self, ids: Sequence[str], folders: Sequence[Path]) -> list[list[Path]]:
        """The image files of each row."""
        return [[path] for path in find_images(ids, folders)]

    def has_metric(self, name: str) -> bool:
        """Whether it is built in for this task."""
        return name in self.metric_names()

    def check_metric(self, name: str) -> None:
        if not self.has_metric(name):
            hint = suggest(name, self.metric_names())
            raise OutfoldError(f"{name!r} is not a metric of the {self.name} task; {hint}")
