"""What models share that learn from the frozen features of a recipe's networks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeVar

from pydantic import PrivateAttr

from oof.arrays import Array
from oof.errors import suggest
from oof.models.base import Model, TrainedModel
from oof.models.networks import Network
from oof.models.networks.features import FrozenFeatures
from oof.models.samples import Samples
from oof.settings import OneOrMore
from oof.store import Stage, Store

T = TypeVar("T")


class OnEmbeddings(TrainedModel):
    """Its stages are the networks' own, so the features are computed once for all models."""

    embeddings: OneOrMore[str] = ()
    _networks: dict[str, Network] = PrivateAttr(default_factory=dict)

    @property
    def reads_images(self) -> bool:
        return bool(self.embeddings)

    def linked(self, models: Mapping[str, Model]) -> Self:
        usable = {n: m for n, m in models.items() if isinstance(m, Network) and m.pretrained}
        for name in self.embeddings:
            if name not in usable:
                hint = suggest(name, usable) if usable else "add one, with epochs = 0"
                raise ValueError(f"embeddings: {name!r} is no pretrained network here; {hint}")
        copy = self.model_copy()
        copy._networks = {name: usable[name] for name in self.embeddings}
        return copy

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
        return [path for network in self._networks.values() for path in network.code()]

    def read_embeddings(self, samples: Samples, all_stages: bool = False) -> Iterator[Array]:
        """Each network's (samples, width) features: of its last stage, or of all five."""
        for name in self._networks:
            features = FrozenFeatures(samples.prepared[f"{name}/features"])
            values = features.take(samples.positions)
            yield values if all_stages else values[:, -features.widths[-1] :]


def _below(network: str, named: Mapping[str, T]) -> dict[str, T]:
    prefix = f"{network}/"
    return {n.removeprefix(prefix): each for n, each in named.items() if n.startswith(prefix)}
