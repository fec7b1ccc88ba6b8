"""The protocol of a base model. A model's fields are the keys of its [base.NAME] table."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from oof import plugins
from oof.arrays import Array
from oof.models.samples import Samples, TrainingSet
from oof.settings import OneOrMore, Settings
from oof.store import Stage, Store, digest
from oof.targets import Truth

NO_ROW, NO_FOLD = -1, -2  # in `Plan.folds`: a row that is not predicted, or on an unknown fold
TABLE_TARGETS = ("binary", "multiclass", "multilabel", "regression")


@dataclass(frozen=True)
class Plan:
    """The stages that end in one model's predictions."""

    labels: tuple[str, ...]
    folds: Array  # for each scored row, the fold in which it was predicted
    oof: Stage | None  # a prediction for each of those rows that is not NO_ROW
    test: Stage | None  # one for each of `test_ids`
    test_ids: Sequence[str] = ()
    # By fold, with None for the fit on all rows. An imported model has none of these.
    fits: Mapping[int | None, Stage] = field(default_factory=dict)
    fit_tests: Mapping[int | None, Stage] = field(default_factory=dict)
    shared: Mapping[str, Stage] = field(default_factory=dict)
    # How an imported model's files were read, so that an export reads new ones alike.
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def final_fits(self) -> list[Stage]:
        """Those whose mean prediction stands for the model on new rows."""
        return [self.fits[None]] if None in self.fits else list(self.fits.values())


class Model(Settings):
    targets: ClassVar[Sequence[str]] = TABLE_TARGETS  # the kinds of target that it can predict


class TrainedModel(Model):
    """A model that outfold fits once per fold. A new kind needs only `train` and `predict`."""

    version: ClassVar[int] = 1  # raise it when the same inputs would give another result

    folds: Annotated[OneOrMore[NonNegativeInt], Field(min_length=1)] | None = None
    refit: bool = False
    pseudo_labels: OneOrMore[str] = ()

    @abstractmethod
    def train(self, out: Path, training: TrainingSet) -> None:
        """Save the fitted model in `out`, which may hold the checkpoint of a killed attempt."""

    @abstractmethod
    def predict(self, fitted: Path, samples: Samples) -> Iterable[Array]:
        """An array of (rows, labels), or each row's mask in levels from 0 to 255."""

    @property
    def reads_images(self) -> bool:
        return True

    @property
    def needs_images(self) -> bool:
        """False for a model that reads them only where the recipe has some."""
        return self.reads_images

    def columns(self, available: Sequence[str]) -> Sequence[str]:
        """The metadata that it reads. `available` are the columns that every row has."""
        return ()

    def labels(self, name: str, truth: Truth) -> tuple[str, ...]:
        """The labels that it predicts. Settings that do not suit the truth are refused here."""
        return truth.labels

    def linked(self, models: Mapping[str, Model]) -> Self:
        """This model, joined to the others of the recipe that it builds on."""
        return self

    def shared(self, train: Samples, store: Store) -> dict[str, Stage]:
        """What all folds have in common, such as pretrained weights. An export stores it once."""
        return {}

    def prepare(self, samples: Samples, shared: Mapping[str, Stage]) -> dict[str, Sequence[Stage]]:
        """Work on each sample that needs no labels, such as decoding, done once for all folds."""
        return {}

    @property
    def libraries(self) -> tuple[str, ...]:
        """The slow imports of its fits and predictions."""
        return ()

    def fit_seconds(self, samples: int) -> float | None:
        """About how long a fit takes on one core, if that can be told without timing it."""
        return None

    def predict_seconds(self, samples: int) -> float | None:
        return None

    def code(self) -> Sequence[str]:
        """The import paths of the code that it names."""
        return ()

    def key_inputs(self) -> dict[str, object]:
        """What a fit depends on, beside its training set and its prepared stages."""
        settings = self.model_dump(exclude=set(TrainedModel.model_fields))
        return settings | {"code": [plugins.source_digest(path) for path in self.code()]}


@dataclass(frozen=True)
class ImportContext:
    """What outside predictions are matched to."""

    listed: Truth  # every labelled row, in the order of the labels file
    truth: Truth  # the scored rows
    id_column: str
    saved_folds: Array | None  # for each scored row, if the fold file exists
    test_ids: list[str]  # empty if only the predictions can tell
    sample_ids: list[str] | None  # the one order of test rows that the user gave
    test_mask_sizes: Array | None
    store: Store

    @cached_property
    def key(self) -> str:
        """Of the labels and the ids, worked out once for all imported models."""
        listed, in_order = self.listed, self.sample_ids is not None
        joined = ("\0".join(ids) for ids in (listed.ids, self.truth.ids, self.test_ids))
        ids = [np.frombuffer(text.encode(errors="surrogatepass"), np.uint8) for text in joined]
        kind = [listed.target.name, listed.labels, listed.classes, self.id_column, in_order]
        return digest([kind, listed.y, ids])


class ImportedModel(Model):
    """A model that was fitted elsewhere, so that its stages only read its predictions."""

    stack: bool = False
    partial: bool = False

    @abstractmethod
    def plan(self, name: str, context: ImportContext) -> Plan: ...
