"""The one training loop: cycles of epochs, each cycle leaving a snapshot."""

import json
import logging
import math
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.batches import Batch, TrainingRows, steps_per_epoch
from oof.models.networks.engines import Trainer, snapshot_path
from oof.models.networks.pixels import Pixels
from oof.models.networks.schedules import SCHEDULES, split_epochs
from oof.models.networks.settings import TrainingSettings
from oof.store import replacing

AVERAGE_EVERY = 4  # steps; more often would only copy the weights off the device for nothing
log = logging.getLogger("outfold")
Record = dict[str, Any]  # a line of history.json


@dataclass(frozen=True)
class Training(ABC):
    folder: Path
    title: str
    trainer: Trainer
    settings: TrainingSettings
    pixels: Pixels
    train: TrainingRows
    validation: TrainingRows  # empty without early stopping
    average: list[Array] = field(default_factory=list, kw_only=True)  # of the weights, with `ema`

    @abstractmethod
    def batches(self, epoch: int) -> Iterator[Batch]: ...

    @abstractmethod
    def validation_loss(self) -> float: ...

    def run(self) -> list[Record]:
        """Train from where a killed run left off, and return a record of each epoch."""
        settings = self.settings
        self.average[:] = map(np.array, self.trainer.weights()) if settings.ema else []
        history, patience = self._resume(), settings.patience
        for cycle, epochs in enumerate(split_epochs(settings.epochs, settings.cycles)):
            for epoch in epochs[sum(record["cycle"] == cycle for record in history) :]:
                losses = [r["validation_loss"] for r in history if patience and r["cycle"] == cycle]
                if patience and losses and len(losses) - 1 - np.argmin(losses) >= patience:
                    break
                record = {"cycle": cycle, **self._epoch(epoch, epochs)}
                is_best = patience and record["validation_loss"] < min(losses, default=math.inf)
                if is_best or (not patience and epoch == epochs[-1]):
                    path = snapshot_path(self.folder, cycle, settings.network)
                    with self._averaged(), replacing(path) as draft:
                        self.trainer.save(draft)
                history.append(record)
                if epoch + 1 < settings.epochs:
                    self._checkpoint(history)
        return history

    def _epoch(self, epoch: int, cycle: range) -> Record:
        settings, started, losses = self.settings, time.perf_counter(), []
        steps = steps_per_epoch(len(self.train), settings)
        self.trainer.begin(epoch)
        for step, (x, y) in enumerate(self.batches(epoch)):
            progress = (epoch - cycle.start + (step + 0.5) / steps) / len(cycle)
            rate = self.trainer.peak_rate * SCHEDULES[settings.schedule](progress)
            losses.append(self.trainer.step(x, y, rate))
            if not math.isfinite(losses[-1]):
                raise OutfoldError(f"{self.title}: the loss is not finite; lower learning_rate")
            if settings.ema and (steps - 1 - step) % AVERAGE_EVERY == 0:
                self._update_average(epoch * steps + step + 1, min(step + 1, AVERAGE_EVERY))

        record = {"epoch": epoch + 1, "loss": float(np.mean(losses)), "learning_rate": rate}
        line = f"{self.title}: epoch {epoch + 1}/{settings.epochs}, loss {record['loss']:.4f}"
        if settings.patience:
            with self._averaged():
                record["validation_loss"] = self.validation_loss()
            line += f", validation {record['validation_loss']:.4f}"
        log.info(f"{line}, {time.perf_counter() - started:.0f} s")
        return record

    def _update_average(self, done: int, since_last: int) -> None:
        """Corrected for its start, as Adam's moments are: untrained weights have no part in it."""
        share = (1 - self.settings.ema**since_last) / (1 - self.settings.ema**done)
        for mean, now in zip(self.average, self.trainer.weights(), strict=True):
            mean += (share * (now - mean)).astype(mean.dtype)  # Keras has counters among them

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        """Within the block the network has the averaged weights, if there are any."""
        if not self.average:
            yield
            return
        own = self.trainer.weights()
        self.trainer.set_weights(self.average)
        yield
        self.trainer.set_weights(own)

    def _checkpoint(self, history: list[Record]) -> None:
        with replacing(self.folder / "checkpoint.npz") as draft:
            np.savez(draft, *self.average, *self.trainer.state(), history=json.dumps(history))

    def _resume(self) -> list[Record]:
        try:
            with np.load(self.folder / "checkpoint.npz") as saved:
                history = json.loads(saved["history"].item())
                arrays = [saved[f"arr_{n}"] for n in range(len(saved.files) - 1)]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return []  # none yet, or a damaged one
        shapes = [each.shape for each in (*self.average, *self.trainer.state())]
        if shapes != [each.shape for each in arrays]:
            return []  # from other hardware, whose precision keeps another state
        self.trainer.restore(arrays[len(self.average) :])
        self.average[:] = arrays[: len(self.average)]
        log.info(f"{self.title}: going on after epoch {history[-1]['epoch']}")
        return history


def close_fold(folder: Path, history: Mapping[str, object]) -> None:
    """Write history.json, and remove what only a killed run would need."""
    (folder / "history.json").write_text(json.dumps(history, indent=1))
    for leftover in [*folder.glob("checkpoint*"), *folder.glob(".*")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
