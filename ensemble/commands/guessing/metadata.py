"""What the other columns of a labels file are: a group, or features."""

import logging
import re
from collections.abc import Collection, Sequence

from ensemble.commands.guessing.labels import Guess
from oof.data.fold_column import FOLD_COLUMNS
from oof.data.metadata import Feature, Metadata
from oof.data.names import ID_NAME, encode
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.folds import groups
from oof.targets.labels import PREDICTED
from oof.targets.leaks import hints_at_label, restated_label

log = logging.getLogger("outfold")

BOOKKEEPING = re.compile(r"split|(sub)?set|usage|is_?(val(id)?|test|train)|index|.*fold.*", re.I)


def group_column(guess: Guess) -> str | None:
    labels = guess.labels
    classes = labels.columns if guess.task.target.activation == "softmax" else ()
    return groups.guess_group(labels.sheet, guess.other_columns, classes)


def feature_columns(
    guess: Guess, metadata: Metadata, test_ids: Sequence[str], other: Collection[str | None]
) -> list[str]:
    """The columns that are safe to learn from. Why any other is left out is logged."""
    test = Metadata(metadata.sheets, metadata.id, image=metadata.image)
    ids, images = metadata.images_of(guess.truth.ids)
    tested = set(map(str.casefold, test.columns_for(test_ids)))
    skipped = {*FOLD_COLUMNS, *(str(name).casefold() for name in other)}

    def objection(name: str, sheet: Sheet) -> str | None:
        distinct, rows = len(set(sheet.text(name))), encode(ids)
        if BOOKKEEPING.fullmatch(name) or PREDICTED.match(name) or distinct < 2:
            return "it does not describe the image"
        names_things = ID_NAME.search(name) or not sheet.is_numeric(name)
        if groups.likely_groups(sheet, [name]) or (names_things and 2 * distinct > len(sheet)):
            return "it is an id"
        if test_ids and name.casefold() not in tested:
            return "the test rows lack it"
        if restated_label(sheet, name, guess.truth, rows):
            return "it restates the target"
        if hints_at_label(sheet, name, guess.truth, rows):
            return "some value of it always comes with the same label"
        try:
            feature = Feature.fit(sheet, name)
            if test_ids:
                feature(test.column(name, *test.images_of(test_ids)))
        except OutfoldError as error:
            return str(error)
        return None

    usable = []
    for name in metadata.columns_for(guess.truth.ids):
        if name.casefold() not in skipped and not guess.labels.is_target(name):
            if reason := objection(name, metadata.column(name, ids, images)):
                log.info(f"{name!r} is not a feature: {reason}")
            else:
                usable.append(name)
    return usable
