"""A user's `function(true_mask, predicted_mask)` as a metric of masks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from oof import plugins
from oof.arrays import Array
from oof.data.masks import Masks
from oof.errors import OutfoldError
from oof.metrics.masks import MASK_METRICS, MaskMetric, dice
from oof.metrics.names import is_custom


@dataclass(frozen=True, kw_only=True)
class CustomMaskMetric(MaskMetric):
    """The mean over images. A prediction is its area, its hits, and what `of_masks` gave it."""

    name: str
    function: Callable[[Array, Array], float]
    greater: bool = True
    bounds = (-np.inf, np.inf)

    def of_masks(self, true: Array, predicted: Array) -> float:
        with plugins.users_code(f"the metric {self.name}"), np.errstate(all="ignore"):
            score = float(self.function(true, predicted))
        if not np.isfinite(score):
            raise OutfoldError(
                f"the metric {self.name} gives {score} where the true mask has {true.sum():,} "
                f"pixels and the predicted one {predicted.sum():,}; make it give a number"
            )
        return score

    def of_images(self, true: Array, *outcome: Array) -> Array:
        return outcome[2]


def mask_metric(name: str, true: Masks) -> MaskMetric:
    """A user's function is tried on a true mask, to learn which way is better."""
    if not is_custom(name):
        return MASK_METRICS[name]
    metric = CustomMaskMetric(dice, name=name, function=plugins.load(name))
    mask = true[int((true.coverage * (1 - true.coverage)).argmax())]
    if not hasattr(metric.function, "greater_is_better") and mask.any() and not mask.all():
        return replace(metric, greater=metric.of_masks(mask, mask) >= metric.of_masks(mask, ~mask))
    return replace(metric, greater=getattr(metric.function, "greater_is_better", True))
