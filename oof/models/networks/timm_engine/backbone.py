"""A timm model that gives the pooled features of each of its stages."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn

from oof.errors import OutfoldError
from oof.models.networks.hardware import gist
from oof.models.networks.spec import BackboneSpec
from oof.models.networks.timm_engine.pretrained import load_network, pretrained_config

STAGE_DEPTHS = (1 / 6, 1 / 3, 1 / 2, 2 / 3, 1)  # where a transformer's five stages end


class Backbone(nn.Module):
    """From pictures of (batch, height, width, bands), in 0..1, to features."""

    scale: Tensor
    offset: Tensor

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.model = load_network(spec).eval()
        config = pretrained_config(spec.network)
        scaling = spec.scaling(spec.expected or (config.mean, config.std))
        for name, values in zip(("scale", "offset"), scaling, strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.channels = _early_stages(self.model)
        self.to(memory_format=torch.channels_last)
        pooled: dict[nn.Module, Tensor] = {}
        try:
            with torch.no_grad():
                parts = self.stages(torch.zeros(1, *spec.shape), pooled)
        except (RuntimeError, AssertionError) as error:
            raise OutfoldError(
                f"{spec.network} cannot run at this size ({gist(error)}); change `size`"
            ) from error
        self.stage_ends, self.widths = list(pooled), [part.shape[1] for part in parts]

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.cat(self.stages(pictures), dim=1)

    def stages(
        self, pictures: Tensor, pooled: dict[nn.Module, Tensor] | None = None
    ) -> list[Tensor]:
        """Each stage's features. `pooled` may hold some already, and gains the others."""
        pooled = {} if pooled is None else pooled

        def keep(stage: nn.Module, _: object, output: object) -> None:
            if stage not in pooled and isinstance(output, Tensor):
                pooled[stage] = _mean(output, self.channels[stage])

        x = torch.addcmul(self.offset, pictures, self.scale).permute(0, 3, 1, 2)
        with ExitStack() as hooks:
            for stage in self.channels:
                hooks.enter_context(stage.register_forward_hook(keep))
            maps = self.model.forward_features(x)  # type: ignore[operator]
        last = self.model.forward_head(maps, pre_logits=True).float()  # type: ignore[operator]
        if getattr(self.model, "global_pool", None) == "token" and isinstance(maps, Tensor):
            # The class token sums up the object, and the mean of the patches its texture.
            last = torch.cat([last, _mean(maps, last.shape[1])], dim=1)
        return [*pooled.values(), last]


def _early_stages(model: nn.Module) -> dict[nn.Module, int]:
    """The modules that end each stage but the last, four at most, with their channels."""
    listed = getattr(model, "feature_info", [])
    listed = list(getattr(listed, "info", listed))
    if len(listed) > len(STAGE_DEPTHS):
        listed = [listed[round(depth * len(listed)) - 1] for depth in STAGE_DEPTHS]
    modules = dict(model.named_modules())
    named = [stage for stage in listed[:-1] if stage.get("module") and stage["module"] in modules]
    return {modules[stage["module"]]: stage["num_chs"] for stage in named}


def _mean(maps: Tensor, channels: int) -> Tensor:
    """Over all places, whether the channels come first or last."""
    channels_first = maps.shape[1] == channels and (maps.ndim == 4 or maps.shape[-1] != channels)
    maps = maps.movedim(1, -1) if channels_first else maps
    return maps.flatten(1, -2).mean(dim=1, dtype=torch.float32)
