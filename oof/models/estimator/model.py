"""The recipe's keys for an estimator, and the inputs that it is fitted on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from oof.arrays import Array
from oof.errors import suggest
from oof.models.base import Model, TrainedModel
from oof.models.networks import Network
from oof.models.samples import Samples, TrainingSet
from oof.serialisation import load_estimator, save_estimator
from oof.settings import OneOrMore
from oof.store import Stage, Store
from oof.targets import TARGETS, Truth

BOOSTERS = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}  # their classes' prefix
FILE = "estimator.skops"
T = TypeVar("T")


class Estimator(TrainedModel):
    estimator: str
    features: OneOrMore[str] = ()
    embeddings: OneOrMore[str] = ()
    params: dict[str, Any] = Field(default_factory=dict)
    _networks: dict[str, Network] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _has_inputs(self) -> Self:
        if self.estimator not in BOOSTERS and not {".", ":"} & set(self.estimator):
            hint = suggest(self.estimator, [*BOOSTERS, "sklearn.svm:SVC"])
            raise ValueError(f"unknown estimator {self.estimator!r}; {hint}")
        if not self.features and not self.embeddings:
            raise ValueError("an estimator has nothing to learn from; add features or embeddings")
        return self

    @property
    def reads_images(self) -> bool:
        return bool(self.embeddings)

    def columns(self, available: Sequence[str]) -> Sequence[str]:
        return self.features

    def linked(self, models: Mapping[str, Model]) -> Self:
        usable = {n: m for n, m in models.items() if isinstance(m, Network) and m.pretrained}
        for name in self.embeddings:
            if name not in usable:
                hint = suggest(name, usable) if usable else "add one, with epochs = 0"
                raise ValueError(f"embeddings: {name!r} is no pretrained network here; {hint}")
        copy = self.model_copy()
        copy._networks = {name: usable[name] for name in self.embeddings}
        return copy

    def labels(self, name: str, truth: Truth) -> tuple[str, ...]:
        if self.params:  # so that a misspelt one is refused before any work
            from oof.models.estimator.fitting import build

            build(f"[base.{name}]", self._path(truth), self.params, truth.target)
        return truth.labels

    def shared(self, train: Samples, store: Store) -> dict[str, Stage]:
        return {
            f"{name}/{kind}": stage
            for name, network in self._networks.items()
            for kind, stage in network.shared(train, store).items()
        }

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        return {
            f"{name}/features": network.prepare(samples, _below(name, shared))["features"]
            for name, network in self._networks.items()
        }

    def code(self) -> Sequence[str]:
        named = [path for network in self._networks.values() for path in network.code()]
        return named if self.estimator in BOOSTERS else [self.estimator, *named]

    def train(self, out: Path, training: TrainingSet) -> None:
        from oof.models.estimator import encoding, fitting

        samples, first = training.samples, np.unique(training.samples.rows, return_index=True)[1]
        truth = training.truth.take(first)
        estimator = fitting.build(
            training.name, self._path(training.truth), self.params, truth.target
        )
        encoder = encoding.fit_encoder(samples.metadata, fitting.takes_gaps(estimator))
        x = self._inputs(samples, encoder)
        scaler = encoding.fit_scaler(x)
        heads = fitting.fit_heads(
            training.name, estimator, scaler.transform(x), truth, training.groups[first]
        )
        task = [truth.target.name, len(truth.labels)]
        save_estimator([task, encoder, scaler, heads], out / FILE)

    def predict(self, fitted: Path, samples: Samples) -> Array:
        from oof.models.estimator.fitting import predict_heads

        (target, count), encoder, scaler, heads = load_estimator(fitted / FILE, self.estimator)
        x = scaler.transform(self._inputs(samples, encoder))
        return predict_heads(heads, x, TARGETS[target], count)

    def _inputs(self, samples: Samples, encoder: Any) -> Array:
        """A row's several images are pooled here, before the fit."""
        from oof.models.estimator.encoding import encode_columns

        def parts() -> Iterator[Array]:
            for name, network in self._networks.items():
                yield network.embeddings(replace(samples, prepared=_below(name, samples.prepared)))
            if self.features:
                yield encode_columns(encoder, samples.metadata)

        return samples.mean_by_row(np.hstack(list(parts())))

    def _path(self, truth: Truth) -> str:
        if self.estimator not in BOOSTERS:
            return self.estimator
        role = "Classifier" if truth.target.probabilistic else "Regressor"
        return f"{self.estimator}:{BOOSTERS[self.estimator]}{role}"


def _below(network: str, named: Mapping[str, T]) -> dict[str, T]:
    prefix = f"{network}/"
    return {n.removeprefix(prefix): each for n, each in named.items() if n.startswith(prefix)}
