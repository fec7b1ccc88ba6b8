"""Building a timm model and giving it its weights."""

from pathlib import Path

import timm
from safetensors import safe_open
from torch import nn

from oof.errors import OutfoldError, some, suggest
from oof.models.networks.hardware import gist
from oof.models.networks.registry import TIMM
from oof.models.networks.spec import BackboneSpec


def load_network(spec: BackboneSpec) -> nn.Module:
    """The model without its classifier. timm adapts it to the size and the number of bands."""
    name, config = spec.network.removeprefix(TIMM), pretrained_config(spec.network)
    options: dict[str, object] = {"num_classes": 0, "in_chans": spec.shape[2]}
    if config.fixed_input_size:
        options["img_size"] = spec.shape[:2]
    if spec.weights:
        # Older releases of timm would take a ViT's file for the .npz that it was published as.
        overlay = {"file": str(spec.weights), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    try:
        model = timm.create_model(name, **options)  # type: ignore[arg-type]
    except Exception as error:  # each family of models has its own checks
        raise OutfoldError(
            f"cannot build {spec.network} ({gist(error)}); check `size` and `weights`"
        ) from error
    if spec.weights and spec.own_weights:
        _refuse_misfits(model, spec.weights, spec.network)
    return model


def pretrained_config(network: str) -> timm.models.PretrainedCfg:
    name = network.removeprefix(TIMM)
    if timm.is_model(name) and ("." not in name or name in timm.list_pretrained()):
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    known = [
        TIMM + each for each in (timm.list_pretrained() if "." in name else timm.list_models())
    ]
    raise OutfoldError(f"timm {timm.__version__} has no model {name!r}; {suggest(network, known)}")


def _refuse_misfits(model: nn.Module, file: Path, network: str) -> None:
    """timm loads what fits and keeps quiet about the rest, which would stay random."""
    with safe_open(file, "numpy") as tensors:
        given = set(tensors.keys())
    classifier = model.pretrained_cfg.get("classifier") or ()  # type: ignore[union-attr,operator]
    classifier = classifier if isinstance(classifier, str) else tuple(classifier)
    missing = dict(model.named_parameters()).keys() - given
    spare = {name for name in given - set(model.state_dict()) if not name.startswith(classifier)}
    if missing or spare:
        raise OutfoldError(
            f"these weights are not timm's for {network}: {some(sorted(missing | spare))} do not "
            "fit; check `network` and `weights`"
        )
