"""The stages that make one network's table."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oof.data.images_decode import read_image
from oof.errors import OutfoldError
from oof.models.networks.blueprint import source_of
from oof.models.networks.features import shard_rows, write_features
from oof.models.networks.fold import Fold, train_fold
from oof.models.networks.heads import columns_covered, head_for
from oof.models.networks.pixels import Reader, write_pixels
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.models.networks.weights import weights_stage
from oof.models.problem import Problem
from oof.store import Stage

METHOD = 1  # raise it when the same inputs would give another result
BACKBONE_KEYS = {"network", "mean", "std", "tta", "precision"}
KEYED_ELSEWHERE = {"weights", "size", "bands", "exclusive", "folds"}


@dataclass(frozen=True)
class Plan:
    labels: tuple[str, ...]
    folds: dict[int, Stage]


def plan(name: str, settings: NetworkSettings, problem: Problem) -> Plan:
    """A stage for each fold asked for. None of them is given its own fold's labels."""
    truth, numbers = problem.truth, fold_numbers(name, settings, problem)
    columns = columns_covered(name, settings, truth)
    labels = tuple(truth.labels[column] for column in columns)
    groups = np.arange(len(truth.ids)) if problem.groups is None else problem.groups

    backbone = {"method": METHOD, "code": source_of(settings)}
    backbone |= settings.model_dump(include=BACKBONE_KEYS)
    needs: tuple[Stage, ...] = (pixels_stage(settings, problem), weights_stage(settings))
    if settings.pretrained:
        needs += _feature_stages(settings, problem, backbone, needs)
    # With no epochs, only the frozen head is fitted.
    training = settings.model_dump(exclude=KEYED_ELSEWHERE) if settings.epochs else {}

    stages = {}
    for number in numbers:
        inside = problem.folds != number
        y = truth.y[inside][:, columns]
        head = head_for(labels, truth.target, y, specialist=bool(settings.exclusive))
        fold = Fold(f"{name} fold {number}", settings, head, inside, y, groups[inside])
        inputs = {"head": vars(head), "folds": inside, "labels": y, "groups": fold.groups}
        make = partial(train_fold, fold=fold)
        stages[number] = Stage(
            "networks", fold.title, backbone | training | inputs, make, needs, True
        )
    return Plan(labels, stages)


def fold_numbers(name: str, settings: TrainingSettings, problem: Problem) -> list[int]:
    count = int(problem.folds.max()) + 1
    if settings.folds and max(settings.folds) >= count:
        raise OutfoldError(
            f"[base.{name}] folds: no fold {max(settings.folds)}; use 0 to {count - 1}"
        )
    return sorted(set(settings.folds or range(count)))


def pixels_stage(
    settings: TrainingSettings, problem: Problem, read: Reader = read_image, **manner: object
) -> Stage:
    """`manner` is whatever sets `read` apart from the usual stretching."""
    train, test, size, bands = problem.train, problem.test, settings.size, settings.bands
    inputs = {"images": train.key, "test images": test.key, "size": size, "bands": bands}
    make = partial(
        write_pixels, train=train.paths, test=test.paths, size=size, bands=bands, read=read
    )
    return Stage(
        "pixels", f"images at {size[0]} x {size[1]}", inputs | manner | {"method": METHOD}, make
    )


def _feature_stages(
    settings: NetworkSettings, problem: Problem, backbone: dict, needs: tuple[Stage, ...]
) -> tuple[Stage, ...]:
    shards = shard_rows(len(problem.train.paths) + len(problem.test.paths))
    return tuple(
        Stage(
            "features",
            f"{settings.network} features {number}/{len(shards)}",
            backbone | {"rows": (rows.start, rows.stop)},
            partial(write_features, settings=settings, rows=rows),
            needs,
            heavy=True,
        )
        for number, rows in enumerate(shards, 1)
    )
