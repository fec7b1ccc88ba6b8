"""Which columns of a labels file hold the id and the target."""

import re
from collections.abc import Iterator, Sequence

from ensemble.commands.guessing.evidence import Evidence, PredictionFile
from oof.data.fold_column import fold_column
from oof.data.sheet import UNNAMED, Sheet
from oof.errors import OutfoldError, some
from oof.folds.groups import likely_groups
from oof.spelling import canonical
from oof.targets.labels import PREDICTED, TARGET_NAME, TRUTH_AFFIX, guess_id, guess_targets, is_flag

LIKELY_TARGET = re.compile(
    r"(label|class|category|target)[\W_]?(id|name)s?|dx|diagnosis|species|breed|grade|level"
    r"|outcome|price|score|rating|count|.+[\W_](labels?|class|target)",
    re.IGNORECASE,
)
# Columns that describe a row, and that may follow its labels without being one.
DESCRIPTION = re.compile(
    r"(^|[\W_])(age|sex|gender|(fe)?male|width|height|depth|dim\d?|size|weights?|site|view|source|split"
    r"|date|time|path|file|url|id|patient|subject|person|user|case|group)s?([\W_]|$)"
    r"|(?-i:I[dD]$)|(path|name)$",
    re.IGNORECASE,
)


def id_column(sheet: Sheet, evidence: Evidence) -> str:
    """The sample's, where the labels have that column too."""
    answer = evidence.answer
    return (answer and sheet.lookup(answer.id)) or guess_id(sheet)


def target_columns(sheet: Sheet, other: Sequence[str], evidence: Evidence) -> list[str]:
    """Those that the user's other files point to, or else those that look like a target."""
    skipped = {name.casefold() for name in (*other, fold_column(sheet) or "")}
    rest = [c for c in sheet.columns if c.casefold() not in skipped and not c.startswith(UNNAMED)]
    if found := next(filter(None, _shown_by(sheet, rest, evidence)), None):
        return found
    if (test_rows := evidence.test_rows) and not any(map(TARGET_NAME.fullmatch, test_rows.columns)):
        rest = [column for column in rest if not test_rows.lookup(column)] or rest
    groups = likely_groups(sheet, rest, unsure=False)
    rest = [column for column in rest if column not in groups] or rest
    if len(rest) > 1 and not any(TARGET_NAME.fullmatch(c) or TRUTH_AFFIX.search(c) for c in rest):
        rest = [c for c in rest if not PREDICTED.match(c) and not _is_free_text(sheet, c)] or rest
        if flags := _as_flags(sheet, rest):
            return flags
        plain = [column for column in rest if not DESCRIPTION.search(column)]
        rest = list(filter(LIKELY_TARGET.fullmatch, rest)) or plain or rest
    return guess_targets(sheet, [column for column in sheet.columns if column not in rest])


def _shown_by(sheet: Sheet, columns: list[str], evidence: Evidence) -> Iterator[list[str]]:
    """The columns that each piece of evidence names, from the surest down."""
    if answer := evidence.answer:
        yield answer.columns if all(map(sheet.lookup, answer.columns)) else []
        ids = answer.sheet.head().text(answer.id)  # the long form, with a row for each target
        yield [c for c in columns if any(id_.endswith(f"_{c}") for id_ in ids)]
    for table in evidence.tables:  # a table may copy the metadata, so only its predictions count
        names = PredictionFile(table.sheet, table.id, table.fractional).names
        is_table = any(sheet.lookup(c) and PREDICTED.match(c) for c in table.fractional)
        predictions = table.fractional if is_table or table.sheet.path == sheet.path else ()
        named = [c for c in columns if canonical(c) in names and c not in predictions]
        yield named if len(named) == len(table.fractional) else []
    for output in evidence.outputs:
        holding = (c for c in columns if _holds(set(sheet.text(c)), output))
        yield [column] if (column := next(holding, None)) else []


def _holds(cells: set[str], output: PredictionFile) -> bool:
    """Whether these are the classes that a file has a column for, or writes in its cells."""
    if any(output.cells) and not output.sheet.is_numeric(output.columns[0]):
        ranked = {word for cell in output.cells for word in cell.split()}  # as in "w3 w1 new"
        return output.cells <= cells or 2 * len(ranked & cells) > len(ranked)
    every_column = len(cells) >= len(output.columns) or not cells <= {"0", "1"}
    return every_column and output.names_all(cells)


def _is_free_text(sheet: Sheet, column: str) -> bool:
    head = sheet.head(2000)
    return not head.is_numeric(column) and len(set(head.text(column))) == len(head) > 20


def _as_flags(sheet: Sheet, columns: list[str]) -> list[str]:
    """The 0/1 columns, if they are the labels. Where another column competes, neither is taken."""
    flags = [column for column in columns if is_flag(sheet, column, or_unknown=True)]
    others = [column for column in columns if column not in flags]
    named = list(filter(LIKELY_TARGET.fullmatch, others))
    if all(map(DESCRIPTION.search, flags)) and not all(map(DESCRIPTION.search, others)):
        return []
    if not flags or (len(named) == len(flags) == 1 and _settles(sheet, *named, *flags)):
        return []
    last = [c for c in others if c == columns[-1] and not DESCRIPTION.search(c)]
    if rivals := [c for c in dict.fromkeys(named + last) if not _settles(sheet, c, *flags)]:
        raise OutfoldError(
            f"{sheet.path}: the target may be {some(rivals)} or the 0/1 columns {some(flags, 3)}; "
            "name it with --target"
        )
    return flags


def _settles(sheet: Sheet, column: str, *flags: str) -> bool:
    """Whether a column of classes says all that the flags do."""
    cells = sheet.text(column)
    combinations = set(zip(cells, *map(sheet.text, flags), strict=True))
    return len(combinations) == len(set(cells)) <= len(cells) / 2
