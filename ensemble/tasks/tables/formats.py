"""Which of a submission's columns holds which label. Columns go by name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from ensemble.submissions.long_form import SURE_MARK, LongForm
from ensemble.submissions.sample import Sample
from oof.data.arrays import PREDICTION_NAME
from oof.data.names import locate
from oof.errors import OutfoldError, some
from oof.models.imported.columns import families, spellings
from oof.spelling import canonical, respelt
from oof.targets import Truth
from oof.targets.labels import Labels
from oof.targets.multilabel import split_tags

NO = -1  # in place of a label's position: one less a binary target's only column
MOST_EXAMPLES = 1000
SEPARATORS = (", ", "; ", " | ", ",", ";", "|", " ")
NEGATION = re.compile(r"(?<![a-z])(no|not|non)(?![a-z])", re.IGNORECASE)
FLAG_AFFIX = re.compile(r"(is|has|p|class|target|label)?[\W_]*", re.IGNORECASE)


class Form(BaseModel):
    """How a submission holds the predictions.

    `columns` has a column for each of some labels; `cell` has one column of tags, of a class, or of
    ranked classes; and `places` has a column for each place in a ranked list.
    """

    kind: Literal["columns", "cell", "places"]
    positions: dict[str, int] = {}  # of each column's label
    listed: int = 0  # how many classes the sample ranks in a row, if several
    separator: str | None = None  # between the names in a cell, if the sample shows it
    long: LongForm | None = None

    @classmethod
    def of(
        cls, sample: Sample, truth: Truth, metric: str = "", separator: str | None = None
    ) -> Self:
        columns = sample.long.names if sample.long else sample.columns
        if len(columns) == 1 and not sample.long:
            return cls._of_one_column(sample, truth, metric, separator)
        for match in spellings(truth.labels, truth.classes, columns):
            if match.labels == truth.labels and len(match.columns) == len(columns):
                at = (NO, 0) if len(columns) > len(truth.labels) else range(len(columns))
                positions = dict(zip(match.columns, at, strict=True))
                return cls(kind="columns", positions=positions, long=sample.long)
        if metric == f"map:{len(columns)}" and not sample.long:
            return cls(kind="places", listed=len(columns))
        if positions := _named(columns, truth, sample):
            return cls(kind="columns", positions=positions, long=sample.long)
        raise _not_the_labels(sample, columns, truth)

    @classmethod
    def _of_one_column(
        cls, sample: Sample, truth: Truth, metric: str, separator: str | None
    ) -> Self:
        """Its name may be a label's, and the sample's cells show whether it is for numbers."""
        cells, name = sample.examples[:MOST_EXAMPLES], sample.columns[0]
        known = set(map(canonical, truth.classes or truth.labels))
        unknown = [cell for cell in cells if canonical(cell) not in known]
        worded = truth.target.probabilistic and sample.holds_words
        if not worded and (positions := _named([name], truth, sample)):
            return cls(kind="columns", positions=positions)
        if not truth.target.probabilistic or (sample.holds_fractions and unknown):
            if len(truth.labels) > 1:
                raise _not_the_labels(sample, [name], truth)
            return cls(kind="columns", positions={name: 0})
        shown = _separator_in(unknown, known)
        lists = [split_tags(cell, shown or separator) for cell in unknown]
        classes = [word for words in lists for word in words if canonical(word) in known]
        ranks = truth.target.activation == "softmax" and len(classes) > len(lists)
        longest = max(map(len, lists), default=0)
        listed = longest if ranks or metric.startswith("map:") else 0
        return cls(kind="cell", listed=listed, separator=shown)

    def submitted(self, truth: Truth) -> list[int] | None:
        """The labels' positions, where only some of them are submitted."""
        at = sorted(set(self.positions.values()))
        return at if 0 < len(at) < len(truth.labels) else None


def fitted_sample(sample: Sample, labels: Labels, truth: Truth, metric: str = "") -> Sample:
    """The sample, in long form if its ids end in labels. One that cannot be filled is refused."""
    sample = with_long_form(sample, truth)
    Form.of(sample, truth, metric, labels.separator)
    if len(sample.columns) == 1 and not sample.long and not _named(sample.columns, truth, sample):
        _refuse_another_target(sample, labels, truth)
    return sample


def with_long_form(sample: Sample, truth: Truth) -> Sample:
    """Images' own ids may end in a label too, as 10_left or test_7 do. The training ids show
    that, and numbers count only where every image has a row for each."""
    names = (*truth.labels, *truth.classes)
    if len(sample.columns) > 1 or sample.long or not (long := LongForm.find(sample.ids, names)):
        return sample
    some_ids = truth.ids[:: len(truth.ids) // MOST_EXAMPLES + 1]
    if sample.holds_words or len(long.strays(some_ids)) < 0.9 * len(some_ids):
        return sample
    images = list(dict.fromkeys(long.images(sample.ids)))
    is_grid = len(images) > 1 and len(sample.ids) == len(images) * len(truth.classes or names)
    if long.mark != SURE_MARK and long.names[0].isdigit() and not is_grid:
        return sample
    if strays := long.strays(sample.ids):
        raise OutfoldError(
            f"{sample.source}: the ids {some(strays, 3)} end in none of the labels "
            f"{some(truth.labels)}; add their column to [data] target"
        )
    return replace(sample, ids=images, long=long)


def _separator_in(cells: Sequence[str], known: Collection[str]) -> str | None:
    """The mark that cuts one of these cells into labels."""
    for mark in SEPARATORS:
        pieces = (cell.split(mark) for cell in cells if mark in cell)
        if any(all(canonical(name) in known for name in names) for names in pieces):
            return mark
    return None


def _named(columns: Sequence[str], truth: Truth, sample: Sample) -> dict[str, int]:
    """Each column's label, if every column names one. The number in `0` or `pred_1` may be a place
    and not a class, unless the sample holds probabilities."""
    if truth.classes:
        return _named_class(columns[0], truth) if len(columns) == 1 else {}
    for match in families(truth.labels, columns):
        affix, several = match.affix, len(columns) > 1
        plain = several or FLAG_AFFIX.fullmatch(affix) or PREDICTION_NAME.search(affix)
        sure = not match.labels[0].isdigit() or sample.holds_fractions or (several and not affix)
        if plain and (sure or sample.long) and sorted(match.columns) == sorted(columns):
            at = locate(match.labels, truth.labels).tolist()
            return dict(zip(match.columns, at, strict=True))
    return {}


def _named_class(column: str, truth: Truth) -> dict[str, int]:
    """A binary target's column may name either class: `cancer`, `is_fake`, `not_normal`."""
    worded = [name for name in truth.classes if not canonical(name).lstrip("-").isdigit()]
    matches = sorted(families(worded, [column]), key=lambda match: len(match.affix))
    if not matches:
        return {}
    name = matches[0].labels[0]
    if any(match.labels[0].lower() not in name.lower() for match in matches):
        return {}  # cat_or_dog
    is_yes = (name == truth.classes[1]) != bool(NEGATION.search(matches[0].affix))
    return {column: 0 if is_yes else NO}


def _refuse_another_target(sample: Sample, labels: Labels, truth: Truth) -> None:
    """The sample may name a column of the labels file that is not the recipe's target."""
    sheet, column = labels.sheet, labels.sheet.lookup(sample.columns[0])
    if column is None or column == labels.id or labels.is_target(column):
        return
    rows = sheet.take(locate(truth.ids, sheet.text(labels.id)))
    asked, target = (respelt(rows.text(name)) for name in (column, labels.columns[0]))
    if np.array_equal(rows.parse([column], np.float32), truth.y) or asked == target:
        return
    raise OutfoldError(
        f"{sample.source}: it asks for {column!r}, which {sheet.path.name} has, and the target is "
        f'{some(labels.columns)}; set [data] target = "{column}"'
    )


def _not_the_labels(sample: Sample, columns: Sequence[str], truth: Truth) -> OutfoldError:
    return OutfoldError(
        f"{sample.source}: its columns {some(columns)} are not the labels {some(truth.labels)}; "
        "correct [data] target, or list every label under [data] classes"
    )
