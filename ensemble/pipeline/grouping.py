"""The groups that a recipe names, and the rows that belong together though it does not."""

from collections.abc import Sequence

import numpy as np

from ensemble.pipeline.recipe import FoldSettings
from ensemble.pipeline.sources import LabelSource
from oof.arrays import Array
from oof.data.names import encode
from oof.folds.groups import (
    Link,
    column_link,
    group_names,
    guess_group,
    id_links,
    image_link,
    part_links,
    refuse_placeholders,
)
from oof.models.samples import Samples


def named_groups(sources: Sequence[LabelSource], folds: FoldSettings, new: bool) -> Array | None:
    """For every row, those that only train included. Outside rows may lack the column.

    Placeholders are looked for only where the folds are `new`: saved folds have settled them.
    """
    if not (column := folds.group):
        return None
    names: list[str] = []
    for number, source in enumerate(sources):
        ids, ungrouped = source.truth.ids, folds.ungrouped
        if source.prefix and not source.has(column):
            cells, ungrouped = [""] * len(ids), ("",)
        else:
            sheet = source.metadata.column(column, ids)
            cells = sheet.text(column)
            if new or "" in cells:
                refuse_placeholders(sheet, column, ungrouped, "[folds] ungrouped")
        names += group_names(cells, ungrouped or (), prefix=f"{number}/")
    return encode(names)


def found_links(scored: LabelSource, train: Samples, folds: FoldSettings) -> list[Link]:
    """What looks like a group, where the recipe names none, and identical images."""
    links, truth = [], scored.truth
    if column := _found_group(scored, folds):
        links.append(column_link(column, *_cells_by_image(scored, column)))
    elif folds.group is None:
        links = id_links(truth)
    if group := column or (folds.ungrouped and folds.group):
        links += part_links(scored.metadata, truth.ids, group)
    if train.digests:
        count = int(np.searchsorted(train.rows, len(truth.ids)))
        links.append(image_link(train.rows[:count], train.digests[:count], folds.k))
    return links


def train_only_links(
    sources: Sequence[LabelSource], train: Samples, folds: FoldSettings
) -> list[tuple[Array, Array]]:
    """Row numbers with codes, beside the named groups: a row that only trains stays out of the
    fold of a scored row with its code. Where no image is read, equal ids stand for equal images."""
    if len(sources) == 1:
        return []
    ids = [id_ for source in sources for id_ in source.truth.ids]
    links = [(train.rows, encode(train.digests))]
    if not train.digests:
        links = [(np.arange(len(ids)), encode(ids))]
    if column := _found_group(sources[0], folds):
        rows, cells, start = [], [], 0
        for source in sources:
            if source.has(column):
                own_rows, own_cells = _cells_by_image(source, column)
                rows.append(start + own_rows)
                cells += own_cells
            start += len(source.truth.ids)
        link = column_link(column, np.concatenate(rows), cells)
        links.append((link.rows, link.codes))
    return links


def _found_group(scored: LabelSource, folds: FoldSettings) -> str | None:
    """The column that looks like a group, where the recipe says nothing of groups."""
    if folds.group is not None:
        return None
    labels = scored.labels
    skipped = {labels.id.casefold(), (scored.metadata.image or "").casefold()}
    for sheet in scored.metadata.every:
        others = [c for c in sheet.columns if c.casefold() not in skipped]
        others = [c for c in others if not labels.is_target(c)]
        has_classes = sheet is scored.metadata.own and scored.truth.target.activation == "softmax"
        column = guess_group(sheet, others, labels.columns if has_classes else ())
        if column and scored.has(column):
            return column
    return None


def _cells_by_image(source: LabelSource, column: str) -> tuple[Array, list[str]]:
    """Each image's row number, and its cell."""
    ids, images = source.metadata.images_of(source.truth.ids)
    return encode(ids), source.metadata.column(column, ids, images).text(column)
