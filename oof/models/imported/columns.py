"""Which columns of a sheet hold which label's predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oof.data.arrays import PREDICTION_NAME, TRUTH_NAME
from oof.data.fold_column import fold_column
from oof.data.names import pick
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.spelling import loose

PROBED_NAMES = 30  # a family is looked for around this many of the names
# All that may stand beside a class in the name of its column, as in prob_fake.
AROUND_CLASS = re.compile(r"[\W_]*(p|is|class|oof|(pred|prob|logit|score)[a-z]*)?[\W_]*")
SPREAD = re.compile(r"(?i)(?<![a-z])(std|stde?v|stddev|sd|var|variance|uncertainty)(?![a-z])")


@dataclass(frozen=True)
class Match:
    labels: tuple[str, ...]
    columns: tuple[str, ...]  # two for one label are a binary target's no and yes
    affix: str = ""
    numbered: bool = False
    inverted: bool = False  # a binary target's one column holds the probability of no


def families(names: Sequence[str], columns: Sequence[str]) -> list[Match]:
    """Each set of columns that spells the names with one prefix and suffix, such as pred_NAME."""
    exact, folded = set(columns), {loose(column): column for column in columns}
    affixes = {}
    for name in names[:PROBED_NAMES]:
        for column in [column for column in columns if name.lower() in column.lower()]:
            at = column.lower().rfind(name.lower())
            prefix, suffix = column[:at], column[at + len(name) :]
            if _stands_apart(name, prefix, suffix):
                affixes[prefix.lower(), suffix.lower()] = (prefix, suffix)
    matches = []
    for prefix, suffix in (affixes | {("", ""): ("", "")}).values():
        spelt = {name: prefix + name + suffix for name in names}
        taken = exact & set(spelt.values())
        found = {n: c if c in taken else folded.get(loose(c)) for n, c in spelt.items()}
        kept = {n: c for n, c in found.items() if c and (c == spelt[n] or c not in taken)}
        if kept:
            matches.append(Match(tuple(kept), tuple(kept.values()), f"{prefix} {suffix}".strip()))
    return matches


def _stands_apart(name: str, prefix: str, suffix: str) -> bool:
    """The 1 of class1 and the cat of predCat do, but not the 1 of 12 or the y of density."""
    touching = prefix[-1:] + suffix[:1]
    if any(map(str.isdigit, touching)):
        return False
    lettered = any(map(str.isalpha, touching)) and not name.isdigit()
    return not lettered or bool(PREDICTION_NAME.fullmatch(prefix + suffix))


def spellings(labels: Sequence[str], classes: Sequence[str], columns: Sequence[str]) -> list[Match]:
    """Every way to find the labels among the columns: by name, by class or by number."""
    found = families(labels, columns)
    count = len(classes) or len(labels)
    numberings = [[str(number + first) for number in range(count)] for first in (0, 1)]
    for names in ([classes] if classes else []) + numberings:
        for match in families(names, columns):
            # 0..C-1 must be the whole run, not the start of a longer one.
            whole = match.labels == tuple(names) and len(match.columns) == _run(match, columns)
            if whole and match.columns not in [other.columns for other in found]:
                found.append(Match(tuple(labels), match.columns, match.affix, names is not classes))
    if len(labels) == 1:
        used = {column for match in found for column in match.columns}
        named = [c for c in columns if c not in used and (PREDICTION_NAME.search(c) or c == "0")]
        found += [Match(tuple(labels), (column,), column) for column in named]
    return found


def without_spreads(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    """A column such as pred_std tells of the predictions and holds none, unless the labels or
    classes have such `names`."""
    named_so = any(map(SPREAD.search, names))
    return [column for column in columns if named_so or not SPREAD.search(column)]


def _run(match: Match, columns: Sequence[str]) -> int:
    if not match.labels[0].isdigit():
        return len(match.columns)
    prefix, _, suffix = match.columns[0].rpartition(match.labels[0])
    return sum(column.removeprefix(prefix).removesuffix(suffix).isdigit() for column in columns)


def match_columns(
    sheet: Sheet,
    labels: Sequence[str],
    classes: Sequence[str],
    id_column: str | None,
    given: Sequence[str],
    key: str,
    whole_numbers: bool,
    in_order: bool = False,
) -> Match:
    """`given` is the recipe's list of columns or pattern. Unless `whole_numbers` can be
    predictions, columns that hold nothing else are taken for the truth. With `in_order`, columns
    numbered from the left follow `labels`, even if those are numbers too."""
    if given:
        match = _as_given(sheet, labels, classes, given, key)
    else:
        match = _guessed(sheet, labels, classes, id_column, key, whole_numbers, in_order)
    return replace(match, inverted=_names_no(match, classes))


def _names_no(match: Match, classes: Sequence[str]) -> bool:
    """A number is no name, since a network's only output is called 0 too."""
    if len(match.columns) > 1 or not classes or classes[0].isdigit():
        return False
    before, name, after = match.columns[0].casefold().rpartition(classes[0].casefold())
    return bool(name and AROUND_CLASS.fullmatch(before + after))


def _guessed(
    sheet: Sheet,
    labels: Sequence[str],
    classes: Sequence[str],
    id_column: str | None,
    key: str,
    whole_numbers: bool,
    in_order: bool,
) -> Match:
    skipped = (id_column, fold_column(sheet))
    columns = [c for c in sheet.columns if c not in skipped and not c.startswith(UNNAMED)]
    columns = without_spreads(columns, [*labels, *classes]) or columns
    head = sheet.first_numbers(columns) if columns else np.zeros((0, 0))
    fractional = np.isfinite(head) & (head != np.round(head))
    soft = set(pick(columns, np.flatnonzero(fractional.any(axis=0))))
    numeric = set(pick(columns, np.flatnonzero(np.isfinite(head).any(axis=0))))

    # Two fractions are what a smoothed truth holds.
    between = (head > np.fmin.reduce(head, initial=np.inf)) & (
        head < np.fmax.reduce(head, initial=-np.inf)
    )
    varied = soft & set(pick(columns, np.flatnonzero(between.any(axis=0))))

    found = spellings(labels, classes, columns)
    if len(labels) == 1 and not any((varied or soft) & set(match.columns) for match in found):
        # A small batch may hold no fraction, and must be read as a large one is.
        lone = numeric if whole_numbers and len(numeric) == 1 and not found else set()
        unnamed = sorted(varied or soft or lone)
        # A regression's predictions may be whole numbers, beside metadata that is not.
        rounded = (m for m in found if PREDICTION_NAME.search(m.affix) and m.columns[0] in numeric)
        if classes or not any(rounded):
            found += [Match(tuple(labels), (column,), column) for column in unnamed]
    usable = [match for match in found if soft & set(match.columns)]
    if whole_numbers:
        usable = usable or [match for match in found if numeric & set(match.columns)]
    if not found and sheet.numbered:
        raise OutfoldError(
            f"{sheet.path}: {len(columns)} columns for the {len(labels)} labels {some(labels, 3)}; "
            "list those that it covers with the table's `labels` key, or correct [data] task"
        )
    if not usable:
        cause = (
            "hold only the truth or hard decisions" if found else "are not named after the labels"
        )
        raise OutfoldError(
            f"{sheet.path}: the columns {some(columns)} {cause}; name the predictions for "
            f"{some(labels, 3)} with the table's `{key}` key, or correct [data] task"
        )

    def standing(match: Match) -> tuple[int, bool, bool, bool]:
        predicted, true = (bool(name.search(match.affix)) for name in (PREDICTION_NAME, TRUTH_NAME))
        return len(match.labels), bool((varied or soft) & set(match.columns)), predicted, not true

    best = [match for match in usable if standing(match) == max(map(standing, usable))]
    if len(best) == 2 and set(best[0].columns) == set(best[1].columns):  # by name, and by number
        counted = filter(set(best[1].columns).__contains__, columns)
        best = [best[(in_order or sheet.numbered) and tuple(counted) == best[1].columns]]
    spare = soft - set(best[0].columns) if len(best[0].labels) < len(labels) else set()
    if len(best) > 1 or spare:
        rivals = some([match.columns[0] for match in best] + sorted(spare))
        raise OutfoldError(
            f"{sheet.path}: cannot tell which of {rivals} are the labels' predictions; name them "
            f"with the table's `{key}` key, or the labels that it covers with `labels`"
        )
    return best[0]


def _as_given(
    sheet: Sheet, labels: Sequence[str], classes: Sequence[str], given: Sequence[str], key: str
) -> Match:
    if len(given) == 1 and "{label}" in given[0]:
        given = [given[0].replace("{label}", label) for label in labels]
    if len(given) not in (len(labels), len(classes)):
        raise OutfoldError(
            f"{sheet.path}: `{key}` lists {len(given)} columns for {len(labels)} labels; list one "
            f"for each of {some(labels, 3)} in order, or set `labels` too"
        )
    return Match(tuple(labels), tuple(map(sheet.find, given)))
