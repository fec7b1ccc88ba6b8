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
) -> tuple[Array, Scale | None]:
    """The predictions and their scale. `likely` settles it for a sheet too small to tell."""
    values = sheet.numbers(columns, np.float32)
    if not target.probabilistic:
        return values, None
    pair = len(columns) > labels
    target = TARGETS["multiclass"] if pair else target
    scale = stated or (likely if values.size < ENOUGH_CELLS else None) or scale_of(values, target)
    in_range = values.min() >= 0 and values.max() <= 1
    if scale == "probabilities" and not in_range:
        fix = f'is not a probability; correct it, or set the table\'s `{key} = "logits"`'
        sheet.require((values >= -ROUNDING) & (values <= 1 + ROUNDING), columns, fix)
        values = np.clip(values, 0, 1)
    if scale == "logits" and in_range and values.size >= ENOUGH_CELLS:
        raise OutfoldError(
            f"{sheet.path}: said to hold logits, but every value is from 0 to 1; "
            f'set the table\'s `{key} = "probabilities"`'
        )
    if scale == "logits":
        values = target.activate(values)
    return (target.normalise(values)[:, 1:] if pair else values), scale
