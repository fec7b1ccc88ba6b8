"""A mask per image, submitted as a run-length code."""

import re
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from ensemble.pipeline.task import Task
from ensemble.tasks.segmentation.checks import bounds_problems, code_problems
from oof.data import run_length
from oof.data.masks import Masks, mask_files, names_masks
from oof.data.sheet import Sheet
from oof.data.sizing import Sizing
from oof.metrics.masks import MASK_METRICS
from oof.targets import Truth
from oof.targets.segmentation import Segmentation, mask_column

CODE_NAME = re.compile(r"(?<![a-z])rle|mask|pixels|segmentation|run.?length|encoding", re.I)
MOST_TAGS = 24  # more numbers than this in a cell are not tags


class SegmentationTask(Task):
    target = Segmentation()
    default_metric = "dice"
    job = "ensemble.tasks.segmentation.job:SegmentationJob"
    export = "ensemble.tasks.segmentation.export:MaskExport"
    findings = "ensemble.tasks.segmentation.findings:findings"
    starting_models: ClassVar = {"resnet": {"network": "resnet18", "size": 128, "tta": "hflip"}}

    def metric_names(self) -> Collection[str]:
        return MASK_METRICS

    def score(self, submission: Sheet, truth: Sheet, columns: Sequence[str], metric: str) -> float:
        self.check_metric(metric)
        column = mask_column(truth, columns)
        true = Masks.read(truth, column)
        sizes = true.sizes if mask_files(truth, column) else None
        given = Masks.read(submission, mask_column(submission, submission.columns), sizes)
        pairs = zip(true.codes, given.codes, strict=True)
        hits = [run_length.shared_area(*map(run_length.spans, pair)) for pair in pairs]
        return MASK_METRICS[metric](true.areas, np.column_stack([given.areas, hits]))

    def cell_problems(self, cells: Sheet, truth: Truth | None) -> list[str]:
        return code_problems(cells)

    def size_problems(self, cells: Sheet, ids: list[str], sizing: Sizing) -> list[str]:
        sizes = sizing.of(ids) if cells.columns else None
        return [] if sizes is None else bounds_problems(cells, sizes)

    def recognises(self, sheet: Sheet, columns: Sequence[str]) -> bool:
        """Nearly all cells must fit, so that a bad one is reported and does not hide the task."""
        if len(columns) != 1:
            return False
        cells = [cell.split() for cell in sheet.head().text(columns[0]) if cell]
        paired = [words for words in cells if len(words) % 2 == 0 and "".join(words).isdigit()]
        telling = CODE_NAME.search(columns[0]) or any(len(words) > MOST_TAGS for words in paired)
        share = 0.5 if CODE_NAME.search(columns[0]) else 0.9
        return bool(telling and len(paired) >= share * len(cells)) or names_masks(sheet, columns[0])
