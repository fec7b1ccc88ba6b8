"""Kinds of target: how each is read, stratified, activated and scored."""

from oof.targets.base import Target, Truth
from oof.targets.binary import Binary
from oof.targets.multiclass import Multiclass
from oof.targets.multilabel import Multilabel
from oof.targets.regression import Regression

TARGETS: dict[str, Target] = {
    target.name: target for target in (Multilabel(), Multiclass(), Binary(), Regression())
}

__all__ = ["TARGETS", "Target", "Truth"]
