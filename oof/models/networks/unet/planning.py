"""The stages that train one U-Net."""

from functools import partial

import numpy as np

from oof.arrays import Array
from oof.data.masks import Masks
from oof.models.networks.blueprint import source_of
from oof.models.networks.planning import fold_numbers, pixels_stage
from oof.models.networks.unet.fold import Fold, train_fold
from oof.models.networks.unet.settings import UnetSettings
from oof.models.networks.weights import weights_stage
from oof.models.problem import Problem
from oof.store import Stage

METHOD = 1  # raise it when the same inputs would give another result


def plan(
    name: str, settings: UnetSettings, problem: Problem, masks: Masks, test_sizes: Array
) -> dict[int, Stage]:
    """A stage for each fold asked for. None of them is given its own fold's masks."""
    groups = np.arange(len(masks)) if problem.groups is None else problem.groups
    pixels = pixels_stage(settings, problem, settings.canvas.read, **vars(settings.canvas))
    needs = (pixels, weights_stage(settings))
    shared = settings.model_dump(exclude={"weights", "folds"})
    shared |= {"method": METHOD, "code": source_of(settings)}
    sizes, stages = np.vstack([masks.sizes, test_sizes]), {}
    for number in fold_numbers(name, settings, problem):
        inside = problem.folds != number
        title = f"{name} fold {number}"
        fold = Fold(title, settings, inside, masks.take(inside), groups[inside], sizes)
        inputs = shared | {"folds": inside, "labels": fold.masks.codes, "groups": fold.groups}
        stages[number] = Stage(
            "networks", title, inputs, partial(train_fold, fold=fold), needs, True
        )
    return stages
