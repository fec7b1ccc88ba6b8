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
    links, labels, truth = [], scored.labels, scored.truth
    if folds.group is None:
        skipped = {labels.id.casefold(), (scored.metadata.image or "").casefold()}
        for sheet in scored.metadata.every:
            others = [c for c in sheet.columns if c.casefold() not in skipped]
            others = [c for c in others if not labels.is_target(c)]
            has_classes = sheet is scored.metadata.own and truth.target.activation == "softmax"
            column = guess_group(sheet, others, labels.columns if has_classes else ())
            if column and scored.has(column):
                ids, images = scored.metadata.images_of(truth.ids)
                cells = scored.metadata.column(column, ids, images).text(column)
                links.append(column_link(column, encode(ids), cells))
                break
        links = links or id_links(truth)
    if train.digests:
        count = int(np.searchsorted(train.rows, len(truth.ids)))
        links.append(image_link(train.rows[:count], train.digests[:count], folds.k))
    return links
