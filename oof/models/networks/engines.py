"""What an engine provides. PyTorch runs timm's networks and Keras all others.

An engine is imported only by a running stage, and only the one that its network needs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from oof.arrays import Array
from oof.models.networks.heads import Head
from oof.models.networks.probe import Probe
from oof.models.networks.registry import is_timm
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec

Forward = Callable[[Array], Array]  # from a batch of inputs to their outputs


class Trainer(ABC):
    """A network with its loss and optimiser, which the training loop drives."""

    peak_rate: float

    @abstractmethod
    def begin(self, epoch: int) -> None:
        """Seed whatever is random and not part of `state`."""

    @abstractmethod
    def step(self, x: Array, y: Array, learning_rate: float) -> float:
        """Train on one batch, and return its loss."""

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """What its snapshot would give."""

    @abstractmethod
    def weights(self) -> list[Array]: ...

    @abstractmethod
    def set_weights(self, weights: Sequence[Array]) -> None: ...

    @abstractmethod
    def state(self) -> list[Array]:
        """All that a resumed run needs: the weights, the optimiser's moments and so on."""

    @abstractmethod
    def restore(self, state: Sequence[Array]) -> None: ...

    @abstractmethod
    def save(self, path: Path) -> None: ...


class Engine(Protocol):
    """The functions of each engine's `classifier` module."""

    def require_gpu_if_any(self) -> None: ...

    def frozen_backbone(self, spec: BackboneSpec, freeze: int) -> tuple[Forward, list[int]]:
        """Its output is each stage's features, of the widths returned. Any further columns are the
        output of the first `freeze` stages, which a trainer or snapshot takes for the picture."""

    def new_trainer(
        self, spec: BackboneSpec, head: Head, settings: NetworkSettings, start: Probe | None
    ) -> Trainer: ...

    def open_classifier(
        self, path: Path, settings: NetworkSettings, spec: Callable[[], BackboneSpec]
    ) -> Forward:
        """A snapshot's logits. `spec` is read only if the snapshot lacks the frozen layers."""


def engine_for(network: str) -> Engine:
    package = "timm_engine" if is_timm(network) else "keras_engine"
    return cast(Engine, import_module(f"oof.models.networks.{package}.classifier"))


def snapshot_path(folder: Path, number: int, network: str) -> Path:
    return folder / f"snapshot-{number}.{'safetensors' if is_timm(network) else 'keras'}"
