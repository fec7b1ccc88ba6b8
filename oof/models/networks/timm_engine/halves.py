"""A backbone cut in two, so that the frozen half's output can be cached.

timm has no way to start a model from its middle. So the whole model is called, while each module
of the frozen half only repeats what it gave for a blank picture, and the last gives the cached
output. The cut is used only if that reproduces the whole model's features.
"""

from contextlib import ExitStack, suppress
from functools import partial

import torch
from torch import Tensor, nn

from oof.models.networks.timm_engine.backbone import Backbone

STAGES = 5
FLOAT16_MAX = torch.finfo(torch.float16).max


class _ReachedTheCut(Exception):
    pass


class Halves:
    """The first `freeze` of a backbone's five stages, and the rest. With fewer, the last count."""

    def __init__(self, backbone: Backbone, freeze: int, shape: tuple[int, ...]) -> None:
        self.backbone, self.separable = backbone, False
        self._blank = torch.zeros(1, *shape, device=backbone.scale.device)
        count = max(len(backbone.stage_ends) + 1 - STAGES + freeze, 0)
        self._ends = backbone.stage_ends[:count]
        self.trained = [] if freeze == STAGES else list(backbone.modules())  # by their own tensors
        if self._ends and freeze < STAGES:
            with torch.no_grad():
                self._trace()
                self.separable = self._reproduces()

    def __call__(self, x: Tensor) -> Tensor:
        """Features from pictures, or from what `front` gave for them."""
        if not self.separable:
            return self.backbone(x)
        return self.back(x if x.ndim == 2 else self.front(x))

    @torch.no_grad()
    def front(self, pictures: Tensor) -> Tensor:
        """A float16 row per picture: the frozen stages' features, then the last one's output."""
        pooled: dict[nn.Module, Tensor] = {}
        with self._ends[-1].register_forward_hook(self._stop):
            try:
                self.backbone.stages(pictures, pooled)
            except _ReachedTheCut as reached:
                maps = reached.args[0]
        parts = [pooled[end] for end in self._ends[:-1]]
        rows = torch.cat([*parts, maps.flatten(1).float()], dim=1)
        return rows.clamp(-FLOAT16_MAX, FLOAT16_MAX).half()

    def back(self, rows: Tensor) -> Tensor:
        widths, cut = self.backbone.widths[: len(self._ends) - 1], self._ends[-1]
        *parts, flat = rows.float().split([*widths, rows.shape[1] - sum(widths)], dim=1)
        maps = torch.empty_like(
            self._outputs[cut].expand(len(rows), *self._shape), dtype=flat.dtype
        )
        maps.copy_(flat.view(-1, *self._shape))  # in the memory layout that the model gave it
        for module, output in (self._outputs | {cut: maps}).items():
            vars(module)["forward"] = partial(_repeat, output)
        try:
            pooled = dict(zip(self._ends[:-1], parts, strict=True))
            return torch.cat(self.backbone.stages(self._blank, pooled), dim=1)
        finally:
            for module in self._outputs:
                del vars(module)["forward"]

    def _trace(self) -> None:
        """Find the modules that end before the cut, and those that start after it."""
        started: list[nn.Module] = []
        outputs: dict[nn.Module, Tensor] = {}
        cut = self._ends[-1]

        def start(module: nn.Module, _: object) -> None:
            if cut in outputs:
                started.append(module)

        def finish(module: nn.Module, _: object, output: Tensor) -> None:
            if cut not in outputs:
                outputs[module] = output

        with ExitStack() as hooks:
            for module in self.backbone.modules():
                hooks.enter_context(module.register_forward_pre_hook(start))
                hooks.enter_context(module.register_forward_hook(finish))
            self.backbone(self._blank)
        self.trained = list(dict.fromkeys(m for each in started for m in each.modules()))
        later = set(self.trained) - {cut}
        self._outputs = {module: out for module, out in outputs.items() if module not in later}
        self._shape = outputs[cut].shape[1:]

    def _reproduces(self) -> bool:
        pictures = torch.rand(2, *self._blank.shape[1:], generator=torch.Generator().manual_seed(0))
        pictures = pictures.to(self._blank.device)
        with suppress(RuntimeError, ValueError, TypeError, AssertionError):
            whole, halved = self.backbone(pictures), self.back(self.front(pictures))
            return bool((whole - halved).norm() <= 5e-3 * whole.norm())
        return False

    @staticmethod
    def _stop(module: nn.Module, _: object, output: Tensor) -> None:
        raise _ReachedTheCut(output)


def _repeat(output: object, *_: object, **__: object) -> object:
    return output
