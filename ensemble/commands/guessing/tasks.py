"""Which task the target columns belong to."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, combinations

import numpy as np

from ensemble.commands.guessing.evidence import Evidence
from ensemble.tasks import TASKS, Task
from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.spelling import canonical
from oof.targets.guess import MOST_NUMBERED_CLASSES, guess_numbers
from oof.targets.multiclass import ROUNDING
from oof.targets.multilabel import LIST, likely_separator, split_tags

DISTANCES = ("rmse", "mae")  # they suit any task, and are chosen for numbers
CLASS_NAME = re.compile(r"class|categor|species|breed|(^|[\W_])ids?$|(?-i:I[dD]$)", re.IGNORECASE)
AMOUNT_NAME = re.compile(
    r"(^|[\W_])(score|price|count|age|years?|weight|height|area|size|amount|value|num|n)s?($|[\W_])",
    re.IGNORECASE,
)


def recognised(sheet: Sheet, columns: Sequence[str]) -> Task | None:
    """The task whose cells, such as run-length codes, look like no other's."""
    return next((task for task in TASKS.values() if task.recognises(sheet, columns)), None)


def guess_task(
    sheet: Sheet, columns: Sequence[str], unknown: Collection[str], evidence: Evidence
) -> Task:
    only = TASKS[next(iter(evidence.tasks))] if len(evidence.tasks) == 1 else None
    if only and only.name in ("segmentation", "ordering"):
        return only
    if task := recognised(sheet, columns):
        return task
    skipped = set(map(canonical, unknown))
    if len(columns) > 1:
        values = sheet.parse(columns)
        blank = np.isin(values, [float(cell) for cell in skipped if _is_number(cell)])
        return TASKS[_of_columns(np.where(blank | ~np.isfinite(values), 0, values), evidence)]
    cells = {cell for cell in set(sheet.text(columns[0])) if canonical(cell) not in skipped}
    if not sheet.is_numeric(columns[0]) or any(" " in cell for cell in cells):
        return TASKS[_of_words(cells, evidence)]
    if evidence.submission and _are_tags(cells, evidence):
        return TASKS["multilabel"]
    values = sheet.parse(columns)[np.isin(sheet.text(columns[0]), list(cells))]
    return TASKS[_of_numbers(columns[0], values[np.isfinite(values)], evidence)]


def _is_number(cell: str) -> bool:
    return cell.lstrip("-").isdigit()


def _of_columns(values: Array, evidence: Evidence) -> str:
    """Several columns: flags, one-hot classes, soft labels, votes or numbers."""
    if set(np.unique(values)) == {-1, 1}:
        values = np.maximum(values, 0)
    plain, totals = guess_numbers(values).name, values.sum(axis=1)
    if plain == "multiclass" and evidence.tasks & {"multiclass", "multilabel"} == {"multilabel"}:
        return "multilabel"
    if plain != "regression" or values.min() < 0 or evidence.metric in DISTANCES:
        return plain if evidence.tasks != {"regression"} else "regression"
    shares = bool((np.abs(totals - 1) <= ROUNDING).all())
    if "regression" in evidence.tasks:  # so the metric does not tell
        asks_shares = evidence.answer is not None and evidence.answer.holds_shares
        votes = (asks_shares or not np.ptp(totals)) and (values == np.round(values)).all()
        soft = (shares or votes) and "multiclass" in evidence.tasks
        return "multiclass" if soft else "regression"
    exclusive = shares or values.max() > 1 or "multilabel" not in evidence.tasks
    return "multiclass" if exclusive else "multilabel"


def _of_words(cells: set[str], evidence: Evidence) -> str:
    if _are_tags(cells, evidence):
        return "multilabel"
    submitted = evidence.submission.cells if evidence.submission else set()
    if evidence.submission and evidence.submission.fractional:
        submitted = set()
    return _of_classes(len(cells | submitted), evidence)


def _of_classes(count: int, evidence: Evidence) -> str:
    return "binary" if count == 2 and "binary" in evidence.tasks else "multiclass"


def _are_tags(cells: set[str], evidence: Evidence) -> bool:
    """Whether a cell lists several labels, as "clear water" does and "American Crow" does not."""
    if "multilabel" not in evidence.tasks or any(out.names_all(cells) for out in evidence.outputs):
        return False
    if all(map(LIST.fullmatch, cells - {""})):
        return True
    if separator := likely_separator(cells):  # unless it only parts a class's synonyms
        lists = [set(split_tags(cell, separator)) for cell in cells]
        return _share_recurring([tags for tags in lists if len(tags) > 1], lists) > 0.3
    sets = [frozenset(split_tags(cell, None)) for cell in cells]
    words = frozenset[str]().union(*sets)
    if not (several := [each for each in sets if len(each) > 1]):
        shown = evidence.submission.cells if evidence.submission else set()
        submitted = shown - cells
        metric, lengths = evidence.metric or "", {len(cell.split()) for cell in submitted}
        # Under a user's own metric, lists of one length show that classes are ranked.
        own = not TASKS["multilabel"].has_metric(metric) and len(lengths) == 1 and 0 not in lengths
        ranked = metric.startswith("map:") or (own and cells.isdisjoint(shown))
        return not ranked and any(not cell or " " in cell for cell in submitted)
    if any(output.names_all(words) for output in evidence.outputs):
        return True
    answers = evidence.answer.cells - cells if evidence.answer else ()
    if any(len(tags := split_tags(cell, None)) != 1 and words >= set(tags) for cell in answers):
        return True
    if all(word.isdigit() for word in words) or len(set(sets)) < len(sets):
        return True
    # Tags combine freely: there are more cells than words, or cells lie within other cells.
    uses, known = Counter(chain(*sets)), set(sets) - {frozenset()}
    combined = len(cells) > 2 and any(min(map(uses.__getitem__, each)) > 1 for each in several)
    nested = sum(any(part in known for part in _parts(each)) for each in several[:2000])
    one_length = len(set(map(len, sets))) == 1
    if one_length and any(word[0].isupper() for word in words):
        return False
    return combined and (len(sets) > len(words) or 2 * nested >= len(several[:2000]))


def _share_recurring(some: Sequence[set[str]], every: Sequence[set[str]]) -> float:
    """The share of `some` that have a tag in common with another of `every`."""
    uses = Counter(chain(*every))
    return sum(max(map(uses.__getitem__, tags)) > 1 for tags in some) / max(len(some), 1)


def _parts(words: frozenset[str]) -> list[frozenset[str]]:
    """Its single words, its pairs, and all but one of its words."""
    sizes = {1, 2, len(words) - 1} - {len(words)}
    return [frozenset(part) for size in sizes for part in combinations(words, size)]


def _of_numbers(name: str, values: Array, evidence: Evidence) -> str:
    """One column of numbers, which are classes, amounts or probabilities."""
    distinct, counts = np.unique(values, return_counts=True)
    answer, numbers = evidence.answer, "regression" in evidence.tasks
    if (distinct != np.round(distinct)).any():
        if numbers:
            return "regression"
        return "binary" if 0 <= distinct[0] <= distinct[-1] <= 1 else "multiclass"
    if not evidence.tasks & {"binary", "multiclass"}:
        return "regression"
    one_value = answer is not None and len(answer.columns) == 1
    if evidence.submission and one_value:  # its grades may be some that the truth lacks
        if numbers and evidence.metric in (*DISTANCES, "qwk"):
            return "regression"
        if not evidence.submission.fractional:
            submitted = evidence.submission.sheet.parse(evidence.submission.columns)
            distinct = np.union1d(distinct, submitted[np.isfinite(submitted)])
    if len(distinct) <= 2:
        return _of_classes(2, evidence)
    if not numbers or any(len(out.fractional) >= len(distinct) for out in evidence.outputs):
        return "multiclass"
    if answer and len(answer.columns) >= len(distinct):
        return "multiclass"
    if evidence.metric in DISTANCES or any(len(out.fractional) == 1 for out in evidence.outputs):
        return "regression"
    if CLASS_NAME.search(name):
        return "multiclass"
    if AMOUNT_NAME.search(name) or _is_one_hump(counts):
        return "regression"
    return guess_numbers(values[:, None]).name


def _is_one_hump(counts: Array) -> bool:
    """Neighbouring scores are about as common as each other, and neighbouring classes are not.
    Classes that are numbered from the commonest down have their peak at one end."""
    if len(counts) <= MOST_NUMBERED_CLASSES or not 0 < counts.argmax() < len(counts) - 1:
        return False
    return bool(np.ptp(counts[1:-1]) > 2 and np.corrcoef(counts[1:], counts[:-1])[0, 1] > 0.5)
