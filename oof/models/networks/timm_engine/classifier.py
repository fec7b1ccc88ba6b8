"""The PyTorch engine: a timm backbone with one dense layer on its pooled features."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from timm.optim import param_groups_layer_decay
from torch import Tensor, nn

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.models.networks.engines import Forward, Trainer
from oof.models.networks.heads import Head
from oof.models.networks.losses import summed_loss
from oof.models.networks.probe import Probe
from oof.models.networks.settings import NetworkSettings
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.timm_engine.backbone import Backbone
from oof.models.networks.timm_engine.device import Device, require_gpu_if_any
from oof.models.networks.timm_engine.halves import Halves

__all__ = ["frozen_backbone", "new_trainer", "open_classifier", "require_gpu_if_any"]

OPS = SimpleNamespace(
    log_sigmoid=nn.functional.logsigmoid,
    **{name: getattr(torch, name) for name in ("log_softmax", "exp", "clip", "sum", "mean")},
)
# Adam's steps are about the size of its rate, and published kernels differ tenfold in size.
RATE_PER_KERNEL_SIZE = 0.005
MAX_GRADIENT_NORM = 1.0


class Classifier(nn.Module):
    """From pictures, or the frozen layers' output for them, to logits."""

    mean: Tensor
    spread: Tensor

    def __init__(self, spec: BackboneSpec, freeze: int, outputs: int) -> None:
        super().__init__()
        torch.manual_seed(spec.seed)
        self.device, self.backbone = Device(spec.precision), Backbone(spec)
        self.dense = nn.Linear(width := sum(self.backbone.widths), outputs)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.to(self.device.type).requires_grad_(False)
        self.halves = Halves(self.backbone, freeze, spec.shape)

    def forward(self, x: Array) -> Tensor:
        with self.device.autocast():
            features = self.halves(self.device.tensor(x))
        return self.dense((features - self.mean) / self.spread)

    @torch.no_grad()
    def predict(self, x: Array) -> Array:
        return self.eval()(x).cpu().numpy()

    def trained_tensors(self) -> dict[str, Tensor]:
        """All that differs from the pretrained weights, which an export stores only once."""
        own = {self, self.dense, *self.halves.trained}
        names = {name for name, module in self.named_modules() if module in own}
        return {
            name: tensor
            for name, tensor in self.state_dict(keep_vars=True).items()
            if name.rpartition(".")[0] in names and tensor.is_floating_point()
        }

    @torch.no_grad()
    def start_from(self, probe: Probe) -> None:
        tensors = [self.mean, self.spread, self.dense.weight, self.dense.bias]
        _assign(tensors, [probe.mean, probe.spread, probe.kernel.T, probe.bias])


class TimmTrainer(Trainer):
    def __init__(self, network: Classifier, head: Head, settings: NetworkSettings) -> None:
        self._network, self._settings = network, settings
        self._loss = summed_loss(settings, head.target.activation, OPS)
        self._tensors = network.trained_tensors()
        self._parameters = [t for t in self._tensors.values() if isinstance(t, nn.Parameter)]
        for parameter in self._parameters:
            parameter.requires_grad_()
        self.peak_rate = settings.learning_rate or self._rate_for_kernels()

        model, decay = network.backbone.model, settings.weight_decay
        groups = param_groups_layer_decay(model, decay, layer_decay=settings.layer_decay)
        groups.append({"params": list(network.dense.parameters()), "lr_scale": 1.0})
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        for parameter in self._parameters:  # made now, so that `state` always has one layout
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            self._optimiser.state[parameter] = moments | {"step": parameter.new_zeros(())}
        device = network.device
        self._scaler = torch.amp.GradScaler(device.type, 1024, enabled=device.dtype == torch.half)

    def begin(self, epoch: int) -> None:
        torch.manual_seed(self._settings.seed + epoch)

    def step(self, x: Array, y: Array, learning_rate: float) -> float:
        for module in self._network.halves.trained:
            keeps_moments = hasattr(module, "running_mean")
            module.training = not keeps_moments or self._settings.batch_norm == "train"
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate * group["lr_scale"]
        loss = self._loss(self._network.device.tensor(y), self._network(x)).mean()
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss.item()

    def predict(self, x: Array) -> Array:
        return self._network.predict(x)

    def weights(self) -> list[Array]:
        return _copies(list(self._tensors.values()))

    def set_weights(self, weights: Sequence[Array]) -> None:
        _assign(list(self._tensors.values()), weights)

    def state(self) -> list[Array]:
        scaling = self._scaler.state_dict()
        return [*_copies(self._stateful()), np.array([scaling[name] for name in scaling])]

    def restore(self, state: Sequence[Array]) -> None:
        _assign(self._stateful(), state[:-1])
        scaling = zip(self._scaler.state_dict().items(), state[-1], strict=True)
        self._scaler.load_state_dict({name: type(old)(new) for (name, old), new in scaling})

    def save(self, path: Path) -> None:
        tensors = {name: t.detach().contiguous().cpu() for name, t in self._tensors.items()}
        path.write_bytes(save(tensors))  # `save_file` reports a full disk as no OSError

    def _stateful(self) -> list[Tensor]:
        moments = (self._optimiser.state[parameter].values() for parameter in self._parameters)
        return [*self._tensors.values(), *(tensor for each in moments for tensor in each)]

    def _rate_for_kernels(self) -> float:
        sizes = [p.detach().std().item() for p in self._parameters if p.ndim > 1 and p.numel() > 1]
        return float(f"{RATE_PER_KERNEL_SIZE * np.median(sizes):.2g}")


@lru_cache(maxsize=1)
def frozen_backbone(spec: BackboneSpec, freeze: int) -> tuple[Forward, list[int]]:
    network = Classifier(spec, freeze, outputs=1)
    device, halves = network.device, network.halves

    def run(pictures: Array) -> Array:
        with torch.inference_mode(), device.autocast():
            x = device.tensor(pictures)
            if not halves.separable:
                return halves(x).cpu().numpy()
            front = halves.front(x)
            return torch.cat([halves.back(front), front.float()], dim=1).cpu().numpy()

    return run, network.backbone.widths


def new_trainer(
    spec: BackboneSpec, head: Head, settings: NetworkSettings, start: Probe | None
) -> Trainer:
    network = Classifier(spec, settings.freeze, head.outputs)
    if start:
        network.start_from(start)
    return TimmTrainer(network, head, settings)


def open_classifier(
    path: Path, settings: NetworkSettings, spec: Callable[[], BackboneSpec]
) -> Forward:
    try:
        saved = load_file(path)
        network = _shared_by_snapshots(spec(), settings.freeze, len(saved["dense.bias"]))
        tensors = network.trained_tensors()
        _assign(list(tensors.values()), [saved[name].numpy() for name in tensors])
    except (OSError, SafetensorError, KeyError) as error:
        raise OutfoldError(
            f"{path}: missing, damaged or from another timm; train or export the model again"
        ) from error
    return network.predict


_shared_by_snapshots = lru_cache(maxsize=1)(Classifier)


def _copies(tensors: Sequence[Tensor]) -> list[Array]:
    return [tensor.detach().to("cpu", copy=True).numpy() for tensor in tensors]


@torch.no_grad()
def _assign(tensors: Sequence[Tensor], values: Sequence[Array]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(torch.tensor(value))
