"""The trained base models in an export, which predict through the stages that a run uses."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ensemble.export import format1
from oof import plugins
from oof.models.base import Plan, TrainedModel
from oof.models.embeddings import OnEmbeddings
from oof.models.planning import Prepared, mean_table, predict_stage, seen_by
from oof.models.registry import MODELS, kind_name
from oof.models.samples import Samples
from oof.store import Stage, Store, walk

INDEX, CODE = "base.json", "code"
NOT_EXPORTED = shutil.ignore_patterns("manifest.json", "oof", "oof.npy", "test", "test.npy")


class SavedModel(BaseModel):
    kind: str
    settings: dict[str, Any]
    # Folders below the export. A model with no fits only lends its settings to another.
    fits: list[str] = []
    shared: dict[str, str] = {}
    columns: list[str] = []
    reads_images: bool = True


class ModelIndex(BaseModel):
    models: dict[str, SavedModel]
    numeric: dict[str, bool] = {}  # for each metadata column that a model reads
    id: str | None = None  # the id column of the metadata
    image: str | None = None

    @property
    def reads_images(self) -> bool:
        return any(saved.fits and saved.reads_images for saved in self.models.values())


def save_models(
    folder: Path,
    models: Mapping[str, TrainedModel],
    plans: Mapping[str, Plan],
    train: Samples,
    store: Store,
    id_column: str,
    image_column: str | None,
) -> None:
    """`plans` are those of the models whose predictions the export needs. Of the others, only
    the networks that these take embeddings from leave their settings."""

    def copied(stage: Stage, below: str) -> str:
        if not (folder / below).exists():
            source = store.folder(stage)
            shutil.copytree(source, folder / below, ignore=_top_level(source))
        return below

    saved = {}
    heads = [model for name in plans if isinstance(model := models[name], OnEmbeddings)]
    lenders = {name for head in heads for name in head.embeddings}
    for position, (name, model) in enumerate(models.items()):
        if name not in (*plans, *lenders):
            continue
        settings = model.model_dump(mode="json", warnings=False)
        saved[name] = SavedModel(kind=kind_name(model), settings=settings)
        if plan := plans.get(name):
            seen = seen_by(model, train, list(train.metadata))
            fits = enumerate(plan.final_fits)
            saved[name].fits = [copied(fit, f"base/{position}/fit-{n}") for n, fit in fits]
            saved[name].shared = {k: copied(s, f"shared/{s.key}") for k, s in plan.shared.items()}
            saved[name].columns, saved[name].reads_images = list(seen.metadata), bool(seen.images)
            save_code(folder, model.code())
    numeric = {c: train.metadata[c].dtype.is_numeric() for m in saved.values() for c in m.columns}
    index = ModelIndex(models=saved, numeric=numeric, id=id_column, image=image_column)
    (folder / INDEX).write_text(index.model_dump_json(indent=1), encoding="utf-8")


def save_code(folder: Path, paths: Sequence[str]) -> None:
    """The user's own modules behind these import paths."""
    for path in paths:
        plugins.copy_code(path, folder / CODE)


def use_code(folder: Path) -> None:
    """Make the export's own modules the ones that their names stand for."""
    if (folder / CODE).is_dir():
        plugins.search_in((folder / CODE).absolute())


@dataclass(frozen=True)
class SavedModels:
    folder: Path
    index: ModelIndex
    models: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> Self:
        use_code(folder)
        if (folder / INDEX).exists():
            index = ModelIndex.model_validate_json((folder / INDEX).read_bytes())
        else:
            index = ModelIndex.model_validate(format1.model_index(folder))
        own: dict[str, Any] = {
            name: MODELS[saved.kind].model_validate(saved.settings)
            for name, saved in index.models.items()
        }
        return cls(folder, index, {name: model.linked(own) for name, model in own.items()})

    @property
    def names(self) -> list[str]:
        return [name for name, saved in self.index.models.items() if saved.fits]

    def table_stages(self, samples: Samples) -> dict[str, Stage]:
        """For each model, the stage of its mean prediction for these samples' rows."""
        use_code(self.folder)  # another export, opened since, may have modules of the same names
        ids, tables = list(dict.fromkeys(samples.ids)), {}
        for name in self.names:
            model, saved = self.models[name], self.index.models[name]
            shared = {k: Stage.finished_in(self.folder / at) for k, at in saved.shared.items()}
            prepared = Prepared.of(model, seen_by(model, samples, saved.columns), shared)
            fits = (Stage.finished_in(self.folder / below) for below in saved.fits)
            parts = [predict_stage(name, model, fit, prepared) for fit in fits]
            tables[name] = mean_table(name, parts, samples, ids)
        return tables


@contextmanager
def made_in_scratch(stages: Mapping[str, Stage]) -> Iterator[dict[str, Path]]:
    """The stages' folders, made in this process and removed afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Store(Path(scratch))
        for stage in walk(stages.values(), store.has):
            store.build(stage)
        yield {name: store.folder(stage) for name, stage in stages.items()}


def _top_level(source: Path) -> Any:
    """Leaves out the manifest, and the predictions that format 1 kept beside a fit."""

    def ignored(parent: str, names: list[str]) -> Collection[str]:
        return NOT_EXPORTED(parent, names) if Path(parent) == source else ()

    return ignored
