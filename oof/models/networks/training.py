"""The unfrozen stage: cycles of epochs, each cycle leaving a snapshot."""

import json
import logging
import math
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.batches import (
    mean_over_views,
    prefetched,
    steps_per_epoch,
    training_batches,
)
from oof.models.networks.heads import Head
from oof.models.networks.pixels import Pixels
from oof.models.networks.probe import deal
from oof.models.networks.saved import snapshot_path
from oof.models.networks.schedules import SCHEDULES, split_epochs
from oof.models.networks.settings import NetworkSettings, TrainingSettings
from oof.store import replacing

if TYPE_CHECKING:
    from oof.models.networks.engine.learner import Learner

log = logging.getLogger("outfold")
Record = dict[str, Any]  # a line of history.json


@dataclass(frozen=True)
class Rows:
    rows: Array  # positions in the pixel file
    y: Array
    groups: Array

    def where(self, chosen: Array) -> "Rows":
        return Rows(self.rows[chosen], self.y[chosen], self.groups[chosen])

    def split_for_early_stopping(
        self, title: str, settings: TrainingSettings
    ) -> tuple["Rows", "Rows"]:
        """Early stopping watches a tenth of the training rows, never the fold that is predicted."""
        watched = (deal(self.groups, 10) == 0) & bool(settings.patience and settings.epochs)
        if watched.all():
            raise OutfoldError(f"{title}: `patience` needs two or more groups to train on")
        return self.where(~watched), self.where(watched)


@dataclass(frozen=True)
class Training(ABC):
    folder: Path
    title: str
    learner: "Learner"
    settings: TrainingSettings
    pixels: Pixels
    train: Rows
    watched: Rows  # empty without early stopping

    @abstractmethod
    def batches(self, epoch: int) -> Iterator[tuple[Array, Array]]: ...

    @abstractmethod
    def watched_loss(self) -> float: ...

    def run(self) -> list[Record]:
        """Train from where a killed run left off, and return a record of each epoch."""
        history, patience = self._resume(), self.settings.patience
        for cycle, epochs in enumerate(split_epochs(self.settings.epochs, self.settings.cycles)):
            for epoch in epochs[sum(record["cycle"] == cycle for record in history) :]:
                watched = [r["watched_loss"] for r in history if patience and r["cycle"] == cycle]
                if patience and watched and len(watched) - 1 - np.argmin(watched) >= patience:
                    break
                record = {"cycle": cycle, **self._epoch(epoch, epochs)}
                is_best = patience and record["watched_loss"] < min(watched, default=math.inf)
                if is_best or (not patience and epoch == epochs[-1]):
                    self.learner.save(snapshot_path(self.folder, cycle))
                history.append(record)
                self._checkpoint(history)
        return history

    def _epoch(self, epoch: int, cycle: range) -> Record:
        settings, started, losses = self.settings, time.perf_counter(), []
        steps = steps_per_epoch(len(self.train.rows), settings)
        self.learner.begin(epoch)
        for step, (x, y) in enumerate(prefetched(self.batches(epoch))):
            progress = (epoch - cycle.start + (step + 0.5) / steps) / len(cycle)
            rate = settings.learning_rate * SCHEDULES[settings.schedule](progress)
            losses.append(self.learner.step(x, y, rate))
            if not math.isfinite(losses[-1]):
                raise OutfoldError(f"{self.title}: the loss is not finite; lower learning_rate")

        record = {"epoch": epoch + 1, "loss": float(np.mean(losses)), "learning_rate": rate}
        line = f"{self.title}: epoch {epoch + 1}/{settings.epochs}, loss {record['loss']:.4f}"
        if settings.patience:
            record["watched_loss"] = self.watched_loss()
            line += f", watched {record['watched_loss']:.4f}"
        log.info(f"{line}, {time.perf_counter() - started:.0f} s")
        return record

    def _checkpoint(self, history: list[Record]) -> None:
        with replacing(self.folder / "checkpoint.npz") as draft:
            np.savez(draft, *self.learner.state(), history=json.dumps(history))

    def _resume(self) -> list[Record]:
        try:
            with np.load(self.folder / "checkpoint.npz") as saved:
                history = json.loads(saved["history"].item())
                self.learner.restore([saved[f"arr_{n}"] for n in range(len(saved.files) - 1)])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return []  # none yet, or a damaged one
        log.info(f"{self.title}: going on after epoch {history[-1]['epoch']}")
        return history


@dataclass(frozen=True)
class HeadTraining(Training):
    settings: NetworkSettings
    head: Head

    def batches(self, epoch: int) -> Iterator[tuple[Array, Array]]:
        return training_batches(self.pixels, self.train.rows, self.train.y, self.settings, epoch)

    def watched_loss(self) -> float:
        predictions = self.head.target.activate(self._logits(self.watched.rows, "none"))
        return float(self.head.target.loss(self.watched.y, predictions).mean())

    def _logits(self, rows: Array, tta: str) -> Array:
        pictures = (self.pixels[row] for row in rows)
        return mean_over_views(self.learner.logits, pictures, tta, self.settings.batch_size)


def close_fold(folder: Path, history: Mapping[str, object]) -> None:
    """Write history.json, and remove what only a killed run would need."""
    (folder / "history.json").write_text(json.dumps(history, indent=1))
    for leftover in [*folder.glob("checkpoint*"), *folder.glob(".*")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
