"""scikit-learn estimators on disk, in the skops format, which runs no code on loading."""

from pathlib import Path
from typing import Any

from oof import plugins
from oof.errors import OutfoldError, some

LIBRARIES = ("sklearn", "numpy", "scipy", "lightgbm", "xgboost", "catboost", "collections")


def save_estimator(estimator: Any, file: Path) -> None:
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        skops.io.dump(estimator, file)
    except (UnsupportedTypeException, TypeError, AttributeError) as error:
        raise OutfoldError(
            f"skops cannot save this estimator ({error}); use another, or a `module` that saves "
            "itself"
        ) from error


def load_estimator(file: Path, named: str) -> Any:
    """`named` is the estimator's import path. Only its package, the user's own modules and the
    usual libraries may supply types."""
    import skops.io

    allowed = {*LIBRARIES, plugins.package_of(named)}
    types = skops.io.get_untrusted_types(file=file)
    packages = {name: plugins.package_of(name) for name in types}
    if foreign := [n for n, p in packages.items() if p not in allowed and not plugins.own_files(p)]:
        raise OutfoldError(
            f"{file}: it holds {some(foreign)}, which {named} does not vouch for; wrap the "
            "estimator in a `module` that saves itself"
        )
    return skops.io.load(file, trusted=types)
