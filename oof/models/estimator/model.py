"""The recipe's keys for an estimator, and the inputs that it is fitted on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from oof.arrays import Array
from oof.errors import suggest
from oof.models.embeddings import OnEmbeddings
from oof.models.samples import Samples, TrainingSet
from oof.serialisation import load_estimator, save_estimator
from oof.settings import OneOrMore
from oof.targets import TARGETS, Truth

BOOSTERS = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}  # their classes' prefix
FILE = "estimator.skops"
SECONDS_PER_ROW = 2e-4


class Estimator(OnEmbeddings):
    estimator: str
    features: OneOrMore[str] = ()
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_inputs(self) -> Self:
        if self.estimator not in BOOSTERS and not {".", ":"} & set(self.estimator):
            hint = suggest(self.estimator, [*BOOSTERS, "sklearn.svm:SVC"])
            raise ValueError(f"unknown estimator {self.estimator!r}; {hint}")
        if not self.features and not self.embeddings:
            raise ValueError("an estimator has nothing to learn from; add features or embeddings")
        return self

    def columns(self, available: Sequence[str]) -> Sequence[str]:
        return self.features

    def labels(self, name: str, truth: Truth) -> tuple[str, ...]:
        if self.params:  # so that a misspelt one is refused before any work
            from oof.models.estimator.fitting import build

            build(f"[base.{name}]", self._path(truth), self.params, truth.target)
        return truth.labels

    def code(self) -> Sequence[str]:
        own = [] if self.estimator in BOOSTERS else [self.estimator]
        return [*own, *super().code()]

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("sklearn.base", *({self.estimator} & BOOSTERS.keys()))

    def fit_seconds(self, samples: int) -> float | None:
        """Known only for a booster on a few columns."""
        return (
            SECONDS_PER_ROW * samples
            if self.estimator in BOOSTERS and not self.embeddings
            else None
        )

    def predict_seconds(self, samples: int) -> float | None:
        return self.fit_seconds(samples // 10)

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
            yield from self.read_embeddings(samples)
            if self.features:
                yield encode_columns(encoder, samples.metadata)

        return samples.mean_by_row(np.hstack(list(parts())))

    def _path(self, truth: Truth) -> str:
        if self.estimator not in BOOSTERS:
            return self.estimator
        role = "Classifier" if truth.target.probabilistic else "Regressor"
        return f"{self.estimator}:{BOOSTERS[self.estimator]}{role}"
