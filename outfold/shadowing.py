"""`oof` and `ensemble` are names that competitors also give to their own scripts."""

import sys
from importlib.util import find_spec
from pathlib import Path


def refuse_shadowing() -> None:
    """Raise ImportError if importing either package would run another file. Nothing is imported."""
    for name in ("oof", "ensemble"):
        module, ours = sys.modules.get(name), Path(__file__).parent.with_name(name)
        spec = None if module else find_spec(name)
        found = spec.origin if spec else getattr(module, "__file__", None)
        if found and Path(found).resolve().parent != ours.resolve():
            theirs = Path(found).parent if Path(found).stem == "__init__" else found
            raise ImportError(
                f"{theirs} hides outfold's own {name!r} package; rename it, and start Python again"
            )
