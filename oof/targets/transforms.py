"""Scales on which models may learn a number. Scores and submissions use the original one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oof.arrays import Array


class Transform(NamedTuple):
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


TRANSFORMS = {"log1p": Transform(np.log1p, np.expm1), "log": Transform(np.log, np.exp)}
