"""The index of base models that an export of format 1 lacks, from what it does hold."""

import json
from pathlib import Path
from typing import Any

from ensemble.export.folder import SPEC


def model_index(folder: Path) -> dict[str, Any]:
    spec = json.loads((folder / SPEC).read_bytes())
    if "models" in spec:
        pairs = enumerate(spec["models"].items())
        return {"models": {name: _pair_model(folder, n, keys) for n, (name, keys) in pairs}}
    sources = spec["sources"]
    folds = sources if isinstance(sources, dict) else {s["name"]: s["folds"] for s in sources}
    return {
        "models": {
            name: _network(folder, [f"networks/{position}/fold-{fold}" for fold in own])
            for position, (name, own) in enumerate(folds.items())
            if own
        }
    }


def _pair_model(folder: Path, position: int, settings: dict[str, Any]) -> dict[str, Any]:
    fits = sorted(folder.glob(f"pairs/{position}/fold-*"))
    below = [fit.relative_to(folder).as_posix() for fit in fits]
    return {"kind": "pairs", "settings": settings, "fits": below}


def _network(folder: Path, fits: list[str]) -> dict[str, Any]:
    """Its snapshots hold all of their weights, so it needs only the keys that read an image."""
    stored = json.loads((folder / fits[0] / "network.json").read_bytes())
    settings = {"network": stored["network"], "bands": stored["bands"], "weights": "none"}
    if "canvas" in stored:
        return {
            "kind": "unet",
            "settings": settings | stored["canvas"] | {"depth": 1},
            "fits": fits,
        }
    return {"kind": "network", "settings": settings | {"size": stored["size"]}, "fits": fits}
