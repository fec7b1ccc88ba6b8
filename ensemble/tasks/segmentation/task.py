"""A mask per image, submitted as a run-length code."""

import re
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from ensemble.pipeline.task import Task
from ensemble.submissions.options import ScoreOptions
from ensemble.submissions.sample import Sample
from ensemble.tasks.segmentation.checks import bounds_problems, code_problems, empty_problems
from oof.data import run_length
from oof.data.masks import Masks, mask_files, names_masks
from oof.data.sheet import Sheet
from oof.data.sizing import Sizing
from oof.errors import OutfoldError
from oof.metrics.custom_masks import CustomMaskMetric, mask_metric
from oof.metrics.masks import MASK_METRICS
from oof.metrics.names import is_custom
from oof.targets import Truth
from oof.targets.labels import Labels
from oof.targets.segmentation import Segmentation, mask_column

CODE_NAME = re.compile(r"(?<![a-z])rle|mask|pixels|segmentation|run.?length|encoding", re.I)
MOST_TAGS = 24  # more numbers than this in a cell are not tags


class SegmentationTask(Task):
    target = Segmentation()
    default_metric = "dice"
    job = "ensemble.tasks.segmentation.job:SegmentationJob"
    export = "ensemble.tasks.segmentation.export:MaskExport"
    findings = "ensemble.tasks.segmentation.findings"
    starting_models: ClassVar = {"resnet": {"network": "resnet18", "size": 128, "tta": "hflip"}}

    def metric_names(self) -> Collection[str]:
        return MASK_METRICS

    def check_metric(self, name: str) -> None:
        if not is_custom(name):
            super().check_metric(name)

    def score(self, cells: Sheet, labels: Labels, truth: Truth, options: ScoreOptions) -> float:
        self.check_metric(options.metric)
        column, true = mask_column(labels.sheet, labels.columns), truth.masks
        assert true is not None
        sizes = true.sizes if mask_files(labels.sheet, column) else None
        if options.size:
            sizes = np.tile(options.size, (len(true), 1))
            true = Masks.read(labels.sheet, column, sizes)
        if sizes is None and is_custom(options.metric):
            raise OutfoldError(f"{options.metric} needs the masks' shape; pass --size H W")
        given = Masks.read(cells, mask_column(cells, cells.columns), sizes)
        pairs = zip(true.codes, given.codes, strict=True)
        hits = [run_length.shared_area(*map(run_length.spans, pair)) for pair in pairs]
        metric, outcome = mask_metric(options.metric, true), [given.areas, np.array(hits)]
        if isinstance(metric, CustomMaskMetric):
            outcome.append(np.array([metric.of_masks(true[i], given[i]) for i in range(len(true))]))
        weights = options.weighted(truth, labels.sheet).cell_weights
        return metric(true.areas, np.column_stack(outcome), weights)

    def cell_problems(self, cells: Sheet, truth: Truth | None, sample: Sample) -> list[str]:
        return code_problems(cells) + empty_problems(cells, sample.examples)

    def size_problems(self, cells: Sheet, ids: list[str], sizing: Sizing) -> list[str]:
        sizes = sizing.of(ids) if cells.columns else None
        return [] if sizes is None else bounds_problems(cells, sizes)

    def recognises(self, sheet: Sheet, columns: Sequence[str]) -> bool:
        """Nearly all cells must fit, so that a bad one is reported and does not hide the task."""
        if len(columns) != 1:
            return False
        head = sheet.head().text(columns[0])
        cells = [cell.split() for cell in head if cell not in ("", run_length.NOTHING)]
        paired = [words for words in cells if len(words) % 2 == 0 and "".join(words).isdigit()]
        telling = CODE_NAME.search(columns[0]) or any(len(words) > MOST_TAGS for words in paired)
        share = 0.5 if CODE_NAME.search(columns[0]) else 0.9
        return bool(telling and len(paired) >= share * len(cells)) or names_masks(sheet, columns[0])
