"""The stages of any trained model: a fit per split, its predictions, and the tables they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import chain, islice
from pathlib import Path

import numpy as np

from oof.arrays import Array
from oof.data.names import locate
from oof.errors import OutfoldError
from oof.folds.registry import renumber
from oof.folds.splits import TRAIN_ONLY, Split
from oof.models import pseudo_labels
from oof.models.base import NO_ROW, Plan, TrainedModel
from oof.models.format1 import released_fit_keys
from oof.models.samples import Problem, Samples, TrainingSet
from oof.store import Stage, Store
from oof.tables.storage import storage_for
from oof.targets.transforms import TRANSFORMS

TABLE_VERSION = 1
TRANSFORM = "transform.txt"  # beside a fit that learnt on another scale


def plan_models(
    models: Mapping[str, TrainedModel], problem: Problem, store: Store
) -> dict[str, Plan]:
    """Teachers are planned before their students."""
    teachers = {name: model.pseudo_labels for name, model in models.items()}
    try:
        order = list(TopologicalSorter(teachers).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise OutfoldError(f"pseudo_labels go in a circle, {circle}; remove one") from error
    plans: dict[str, Plan] = {}
    for name in order:
        own = {teacher: plans[teacher] for teacher in teachers[name]}
        plans[name] = plan_model(name, models[name], problem, store, own)
    return {name: plans[name] for name in models}


def plan_model(
    name: str, model: TrainedModel, problem: Problem, store: Store, teachers: Mapping[str, Plan]
) -> Plan:
    labels, columns = model.labels(name, problem.truth), list(problem.train.metadata)
    train, test = (seen_by(model, each, columns) for each in (problem.train, problem.test))
    shared = model.shared(train, store)
    known = Prepared.of(model, train, shared)
    new = Prepared.of(model, test, shared) if len(test) else None
    groups = np.arange(len(problem.folds)) if problem.groups is None else problem.groups

    fits, oofs, tests = {}, {}, {}
    for split in _splits(name, model, problem):
        inside, title = split.train[train.rows], f"{name} {split.name}"
        rows = train.rows[inside]
        training = TrainingSet(
            title, train.take(inside), problem.truth.take(rows), renumber(groups[rows])
        )
        taught = pseudo_labels.teacher_stages(name, teachers, split, problem)
        fit = _fit_stage(model, training, known, new if taught else None, taught)
        released = released_fit_keys(model, problem, split, store)
        fits[split.fold] = replace(fit, former_keys=released, family=name)
        if split.scored.any():
            held_out = replace(known, samples=train.take(split.scored[train.rows]))
            stage = predict_stage(f"{title} OOF", model, fits[split.fold], held_out)
            oofs[split.fold] = replace(stage, family=f"{name} OOF")
        if new:
            stage = predict_stage(f"{title} test", model, fits[split.fold], new)
            tests[split.fold] = replace(stage, family=f"{name} test")

    folds = problem.folds[problem.folds != TRAIN_ONLY]
    folds = np.where(np.isin(folds, np.array(list(oofs))), folds, NO_ROW)
    oof = _oof_table(name, oofs, folds, train.mask_sizes)
    final = [tests[None]] if None in tests else list(tests.values())
    table = mean_table(name, final, test, problem.test_ids) if new else None
    return Plan(labels, folds, oof, table, problem.test_ids, fits, tests, shared)


@dataclass(frozen=True)
class Prepared:
    """Samples, and the stages that a model has prepared them in."""

    samples: Samples
    stages: Mapping[str, Sequence[Stage]]
    shared: Mapping[str, Stage]

    @classmethod
    def of(cls, model: TrainedModel, samples: Samples, shared: Mapping[str, Stage]) -> "Prepared":
        return cls(samples, model.prepare(samples, shared), shared)

    def needs(self, more: "Prepared | None" = None) -> dict[str, Sequence[Stage]]:
        """The stages of `more` samples follow ours under each name."""
        own = {n: [*each, *(more.stages[n] if more else ())] for n, each in self.stages.items()}
        return {name: [stage] for name, stage in self.shared.items()} | dict(own)


def seen_by(model: TrainedModel, samples: Samples, available: Sequence[str]) -> Samples:
    """Without the images and columns that the model does not read, so that no key holds them."""
    metadata = {name: samples.metadata[name] for name in model.columns(available) if len(samples)}
    samples = replace(samples, metadata=metadata)
    return samples if model.reads_images else replace(samples, images=(), digests=())


def predict_stage(name: str, model: TrainedModel, fit: Stage, prepared: Prepared) -> Stage:
    """OOF values, test values and an export's predictions all come from here."""
    needs, samples = prepared.needs(), prepared.samples
    make = partial(_predict, name, model, samples, _counts(needs))
    stages = (fit, *chain(*needs.values()))
    stage = Stage("predictions", name, model.version, _content(samples), make, stages, heavy=True)
    return replace(stage, seconds=model.predict_seconds(len(samples)), libraries=model.libraries)


def mean_table(name: str, parts: Sequence[Stage], samples: Samples, ids: Sequence[str]) -> Stage:
    """The mean of several fits' predictions, in the order of `ids`."""
    rows = locate(ids, list(dict.fromkeys(samples.ids)))
    storage = storage_for(None if samples.mask_sizes is None else samples.mask_sizes[rows])

    def make(out: Path, *folders: Path) -> None:
        storage.average(out, folders, rows)

    return Stage("test", f"{name} test", TABLE_VERSION, {"order": rows}, make, tuple(parts))


def _oof_table(
    name: str, parts: Mapping[int | None, Stage], folds: Array, mask_sizes: Array | None
) -> Stage:
    rows = np.flatnonzero(folds != NO_ROW)
    sources = renumber(folds[rows])
    storage = storage_for(None if mask_sizes is None else mask_sizes[rows])

    def make(out: Path, *folders: Path) -> None:
        storage.interleave(out, folders, sources)

    inputs = {"folds": sources}
    return Stage("oof", f"{name} OOF", TABLE_VERSION, inputs, make, tuple(parts.values()))


def _splits(name: str, model: TrainedModel, problem: Problem) -> list[Split]:
    folds, count = problem.folds, int(problem.folds.max()) + 1
    if model.folds and max(model.folds) >= count:
        raise OutfoldError(f"[base.{name}] folds: no fold {max(model.folds)}; use 0 to {count - 1}")
    links = [] if problem.groups is None else [(np.arange(len(folds)), problem.groups)]
    links += problem.links
    splits = [Split.holding_out(f, folds, links) for f in sorted(set(model.folds or range(count)))]
    return [*splits, Split.all_rows(len(folds))] if model.refit else splits


def _fit_stage(
    model: TrainedModel,
    training: TrainingSet,
    known: Prepared,
    unlabelled: Prepared | None,
    teachers: Sequence[Stage],
) -> Stage:
    """Its key holds only what it trains on, so never its own fold's labels."""
    needs = known.needs(unlabelled)
    inputs = model.key_inputs() | _content(training.samples)
    inputs |= {"kind": type(model).__name__, "labels": training.truth.content()}
    inputs |= {"groups": training.groups}
    students = None
    if unlabelled:
        students = pseudo_labels.Unlabelled(unlabelled.samples, offset=len(known.samples))
    make = partial(_fit, model, training, students, _counts(needs))
    stages = (*chain(*needs.values()), *teachers)
    stage = Stage("models", training.name, model.version, inputs, make, stages, heavy=True)
    count = len(training.samples) + (len(unlabelled.samples) if unlabelled else 0)
    return replace(stage, seconds=model.fit_seconds(count), libraries=model.libraries)


def _fit(
    model: TrainedModel,
    training: TrainingSet,
    unlabelled: pseudo_labels.Unlabelled | None,
    counts: Mapping[str, int],
    out: Path,
    *folders: Path,
) -> None:
    if unlabelled:
        training = unlabelled.added_to(training, teachers=folders[sum(counts.values()) :])
    if transform := training.truth.transform:
        (out / TRANSFORM).write_text(transform)
        y, known = training.truth.y, training.truth.known
        y = TRANSFORMS[transform].forward(y if known is None else np.where(known, y, 1))
        training = replace(training, truth=replace(training.truth, y=y, transform=None))
    model.train(out, replace(training, samples=_with_folders(training.samples, counts, folders)))


def _predict(
    name: str,
    model: TrainedModel,
    samples: Samples,
    counts: Mapping[str, int],
    out: Path,
    fitted: Path,
    *folders: Path,
) -> None:
    predictions = model.predict(fitted, _with_folders(samples, counts, folders))
    if (fitted / TRANSFORM).exists():
        predictions = TRANSFORMS[(fitted / TRANSFORM).read_text()].inverse(np.asarray(predictions))
    if isinstance(predictions, np.ndarray) and not np.isfinite(predictions).all():
        raise OutfoldError(f"{name}: predictions are not finite; lower its learning rate")
    storage_for(samples.mask_sizes).write(out, predictions)


def _content(samples: Samples) -> dict[str, object]:
    metadata = {name: column.to_list() for name, column in samples.metadata.items()}
    rows = [samples.ids, samples.positions, samples.mask_sizes]
    return {"rows": rows, "images": samples.images_key, "metadata": metadata}


def _counts(needs: Mapping[str, Sequence[Stage]]) -> dict[str, int]:
    return {name: len(stages) for name, stages in needs.items()}


def _with_folders(samples: Samples, counts: Mapping[str, int], folders: Sequence[Path]) -> Samples:
    """A stage is handed its needs' folders in a row; this deals them back to their names."""
    waiting = iter(folders)
    return replace(samples, prepared={n: list(islice(waiting, c)) for n, c in counts.items()})
