"""Which rows must share a fold: those of one patient, say, or with the same image."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oof.arrays import Array
from oof.data.metadata import Metadata
from oof.data.names import encode
from oof.data.sheet import MISSING, Sheet
from oof.errors import some
from oof.spelling import canonical, respelt, without_padding
from oof.targets import Truth

PLACEHOLDERS = {*MISSING, "unknown", "unk", "missing", "<na>", "#n/a", "?", "-", "--"}
DOMINANT = 10  # a group this many times the size of the next is taken for a placeholder

_SUBJECTS = "patient|subject|participant|person|individual|user|driver|animal|house"
_PARTS = "lesion|study|exam|case|series|scan|slide|video|clip|sequence|session"
_SOURCES = f"{_SUBJECTS}|{_PARTS}"
_NAMED = r"[\W_]?(instance)?[\W_]?(u?id|name|code)"
_NUMBERED = rf"({_NAMED}|[\W_]?(no|nr|num|number))"
PART_ID = re.compile(rf"(?i)(.*[\W_])?({_PARTS}){_NAMED}")
# From the surest kind of name down, each with the fewest values that such a column must hold.
# A part's number may only count within its subject, as scan_number does.
GROUP_NAMES = [
    (re.compile(rf"(?i)(.*[\W_])?({_SUBJECTS}){_NUMBERED}|patient|subject|pid"), 3),
    (PART_ID, 3),
    (re.compile(rf"(?i)({_SOURCES})|(group|site){_NUMBERED}?"), 5),
    (re.compile(rf"(?i)(.*[\W_])?({_PARTS}){_NUMBERED}"), 5),
    (re.compile(r".+([\W_](?i:u?id)|[a-z]U?I[dD])"), 20),
]
GROUP_IN_ID = re.compile(rf"(?i)(?<![a-z])({_SOURCES})[_-]?\d+(?=[\W_])")


@dataclass(frozen=True)
class Link:
    """Rows with the same code should share a fold, though the recipe names no such group."""

    name: str  # for messages, as in "identical images"
    rows: Array  # a row may be listed several times
    codes: Array


def group_key(cell: str) -> str:
    """The same for P17 and p17, and for 17, 017 and 17.0."""
    return without_padding(canonical(cell.strip()))


def placeholders(cells: Sequence[str], by_size: bool = True) -> list[str]:
    """The values that seem to stand for "unknown", and not for one group. With `by_size`, these
    include one that dwarfs the rest."""
    spelling = {group_key(cell): cell for cell in dict.fromkeys(cells)}
    counts = Counter(respelt(cells, group_key))
    words = PLACEHOLDERS
    if len(negative := {key for key in counts if key.startswith("-")} - words) == 1:
        words = words | negative
    found = [key for key, count in counts.items() if key in words and (count > 1 or not key)]
    sizes = [(key, count) for key, count in counts.most_common() if key not in found]
    if by_size and len(sizes) > 5 and sizes[0][1] >= max(DOMINANT * sizes[1][1], len(cells) / 20):
        found.append(sizes[0][0])
    return [spelling[key] for key in found]


def refuse_placeholders(
    sheet: Sheet, column: str, ungrouped: Collection[str] | None, key: str
) -> None:
    """`ungrouped` is what the user has listed under `key`. Any list settles all but empty cells."""
    cells = sheet.text(column)
    found = placeholders(cells) if ungrouped is None else {""}.intersection(cells) - {*ungrouped}
    if found:
        count = sum(map(set(found).__contains__, cells))
        problem = (
            f'{count:,} rows have {some(found)}, which seems to mean "unknown" and not one group; '
            f"list it under {key} to make each of these rows a group of its own"
        )
        raise sheet.error(cells.index(next(iter(found))), column, problem)


def group_names(cells: Sequence[str], ungrouped: Collection[str], prefix: str = "") -> list[str]:
    """One name for each group. A row whose cell is in `ungrouped` is a group of its own."""
    keys, alone = respelt(cells, group_key), set(map(group_key, ungrouped))
    if not alone:
        return keys
    return [f"\n{prefix}{row}" if key in alone else key for row, key in enumerate(keys)]


def likely_groups(sheet: Sheet, columns: Iterable[str], unsure: bool = True) -> list[str]:
    """The columns that look like groups, the best first: patients come before their studies.

    `unsure` admits any name that ends in "id".
    """
    ranks = {}
    for column in columns:
        kinds = GROUP_NAMES if unsure else GROUP_NAMES[:-1]
        kind = next((n for n, (name, _) in enumerate(kinds) if name.fullmatch(column)), None)
        if kind is None:
            continue
        cells = sheet.text(column)
        sizes = np.bincount(encode(group_names(cells, unknown := placeholders(cells))))
        named = len(set(cells)) - len(unknown)
        even = kind < 2 or 3 * sizes.max() <= len(cells)  # or else it is a category
        if sizes.max() > 1 and named >= kinds[kind][1] and even:
            ranks[column] = (kind, len(sizes))
    return sorted(ranks, key=ranks.__getitem__)


def guess_group(sheet: Sheet, columns: Iterable[str], classes: Sequence[str] = ()) -> str | None:
    """`classes` are the columns that give each row's class. One that holds each class whole, such
    as class_id, is no group."""
    for column in likely_groups(sheet, columns):
        class_codes = encode(zip(*map(sheet.text, classes), strict=True))
        if not classes or not _holds_classes_whole(encode(sheet.text(column)), class_codes):
            return column
    return None


def _holds_classes_whole(groups: Array, classes: Array) -> bool:
    """Whether most rows are of a class that lies in one group, which no model could then learn."""
    pairs = np.unique(classes * (groups.max() + 1) + groups)
    groups_of_class = np.bincount(pairs // (groups.max() + 1))
    return bool((groups_of_class[classes] == 1).mean() > 0.5)


def column_link(name: str, rows: Array, cells: Sequence[str]) -> Link:
    codes = encode(group_names(cells, placeholders(cells)))
    return Link(f"rows with the same {name!r}", rows, codes)


def part_links(metadata: Metadata, ids: Sequence[str], group: str) -> list[Link]:
    """Where the `group` is unknown, a column of its parts still tells which rows belong together,
    as lesion_id does for patients."""
    names = {name for sheet in metadata.every for name in sheet.columns if name != metadata.id}
    parts = [name for name in names if PART_ID.fullmatch(name) and name.lower() != group.lower()]
    if not parts:
        return []
    owners, images = metadata.images_of(ids)
    cells = metadata.column(group, owners, images).text(group)
    if (known := ~np.isin(cells, placeholders(cells))).all():
        return []
    links, groups = [], encode(respelt(cells, group_key))
    for part in filter(parts.__contains__, metadata.columns_for(ids)):
        link = column_link(part, encode(owners), metadata.column(part, owners, images).text(part))
        pairs = set(zip(link.codes[known], groups[known], strict=True))
        if len(pairs) <= 1.05 * len(set(link.codes[known])):  # nearly every part is one group's
            links.append(link)
    return links


def id_links(truth: Truth) -> list[Link]:
    """Ids such as train/patient17/view1.jpg name their group themselves."""
    if not GROUP_IN_ID.search(truth.ids[0]):
        return []
    found = [GROUP_IN_ID.search(id_) for id_ in truth.ids]
    rows = np.flatnonzero([match is not None for match in found])
    names = [match[0].casefold() for match in found if match]
    codes, has_classes = encode(names), truth.target.activation == "softmax"
    if has_classes and _holds_classes_whole(codes, truth.y[rows].argmax(axis=1)):
        return []
    link = Link(f"ids with the same part, such as {names[0]!r},", rows, codes)
    return [link] if codes.max() + 1 < len(codes) else []


def image_link(rows: Array, digests: Sequence[str], k: int) -> Link:
    """A picture in more rows than a fold holds is a blank, and links nothing."""
    codes = encode(digests)
    counts = np.bincount(codes)[codes]
    repeated = (counts > 1) & (counts <= len(codes) / k)
    return Link("identical images", rows[repeated], codes[repeated])


def joined(count: int, groups: Array | None, links: Sequence[Link]) -> Array | None:
    """The groups of `count` rows, with any that a link joins made one."""
    if not (links := [link for link in links if len(link.rows)]):
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    units = np.arange(count) if groups is None else groups
    starts, ends = [], []
    for link in links:
        _, first, which = np.unique(link.codes, return_index=True, return_inverse=True)
        starts.append(units[link.rows])
        ends.append(starts[-1][first[which]])
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(count, count))
    return encode(connected_components(graph, directed=False)[1][units].tolist())
