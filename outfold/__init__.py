"""Out-of-fold tables, stacking and checked submissions. Each name is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from outfold.shadowing import refuse_shadowing

if TYPE_CHECKING:
    from ensemble import Stacker, load, run, search_thresholds
    from oof import Folds, OutfoldError, assign_folds

__all__ = ["Folds", "OutfoldError", "Stacker", "assign_folds", "load", "run", "search_thresholds"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'outfold' has no attribute {name!r}")
    refuse_shadowing()
    oof = import_module("oof")
    return getattr(oof if name in oof.__all__ else import_module("ensemble"), name)


def __dir__() -> list[str]:
    return __all__
