"""Probabilities from columns that hold probabilities or logits."""

from collections.abc import Sequence

import numpy as np

from oof.arrays import Array
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.models.imported.settings import Scale
from oof.targets import TARGETS, Target

ROUNDING = 1e-4
ENOUGH_CELLS = 50  # to tell the scale from the values
UNLIKE_LOGITS = 16  # so many cells, all from 0 to 1
BLOCK_CELLS = 1 << 20  # converted at a time, so that a large table is never copied


def scale_of(values: Array, target: Target) -> Scale:
    """Logits only where nothing else fits. Anything else must then pass as probabilities."""
    negative = np.count_nonzero(values < -ROUNDING)
    plenty = negative > max(0.02 * values.size, 1) and values.min() < -0.5
    # Values that are all negative may be log-probabilities, which only a softmax reads rightly.
    return (
        "logits"
        if plenty and (values.max() > 0 or target.activation == "softmax")
        else "probabilities"
    )


def read_values(
    sheet: Sheet,
    columns: Sequence[str],
    labels: int,
    target: Target,
    stated: Scale | None,
    likely: Scale | None,
    key: str,
    inverted: bool = False,
) -> tuple[Array, Scale | None]:
    """The predictions and their scale, which is guessed only if neither `stated` nor `likely`
    gives it. With `inverted`, a binary target's last column holds the probability of no."""
    values = sheet.numbers(columns, np.float32)
    if not target.probabilistic:
        return values, None
    pair = len(columns) > labels
    target = TARGETS["multiclass"] if pair else target
    scale = stated or likely or scale_of(values, target)
    in_range = values.min() >= 0 and values.max() <= 1
    if scale == "probabilities" and not in_range:
        fix = f'is not a probability; correct it, or set the table\'s `{key} = "logits"`'
        sheet.require((values >= -ROUNDING) & (values <= 1 + ROUNDING), columns, fix)
        np.clip(values, 0, 1, out=values)
    if scale == "logits" and in_range and values.size >= UNLIKE_LOGITS:
        raise OutfoldError(
            f"{sheet.path}: it should hold logits, but every value is from 0 to 1; "
            f'set the table\'s `{key} = "probabilities"`'
        )
    if scale == "logits":
        for block in np.array_split(values, 1 + values.size // BLOCK_CELLS):
            block[:] = target.activate(block)
    if pair:
        values = target.normalise(values)[:, 1:]
    return (1 - values if inverted else values), scale
