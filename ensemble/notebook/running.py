"""Running a recipe from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ensemble.commands import actions
from ensemble.commands.opening import open_job
from ensemble.notebook.result import Result
from ensemble.pipeline.options import Options
from oof import progress
from oof.errors import OutfoldError
from oof.store import digest, replacing

HEADER = "# Written by outfold.run from a dict, and again at each run. To edit it, copy it.\n"


def run(
    recipe: str | os.PathLike[str] | Mapping[str, Any],
    *,
    set: Mapping[str, Any] | Sequence[str] = (),
    workdir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> Any:
    """Bring every stage of a recipe up to date, as `outfold run` does.

    Parameters
    ----------
    recipe : path or dict
        A recipe file, or the same sections as a dict. A dict's paths are relative to the current
        folder, where it is saved as a file so that the commands can take it too.
    set : dict or list of str, optional
        Keys to override, as `{"folds.k": 3}` or `["folds.k=3"]`.
    workdir : path, optional
        Where finished stages are kept. Default: outfold-work, beside the recipe.
    jobs : int, optional
        The number of workers. Default: one per core.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    dry_run : bool, default False
        Run nothing, and return lines that say what would run, and why.
    quiet : bool, default False
        Show warnings only, and no progress.

    Returns
    -------
    result : Result
        With `board`, `weights`, `oof` and `test`, and `submit`, `report` and `export`.

    Examples
    --------
    >>> import numpy as np, outfold, pandas as pd
    >>> rows = pd.DataFrame({"id": range(100), "price": np.arange(100.0)})
    >>> rows.to_csv("train.csv", index=False)
    >>> rows.price += np.random.default_rng(0).normal(0, 9, 100)
    >>> rows.to_csv("oof.csv", index=False)
    >>> data = {"task": "regression", "labels": "train.csv"}
    >>> recipe = {"data": data, "base": {"mine": {"oof": "oof.csv"}}}
    >>> outfold.run(recipe, set={"stack.learners": []}, quiet=True).oof.shape
    (100, 1)
    """
    if jobs is not None and jobs < 1:
        raise OutfoldError(f"jobs is {jobs}; give 1 or more, or None for one per core")
    path = _saved(recipe) if isinstance(recipe, Mapping) else Path(recipe).expanduser()
    folder = None if workdir is None else Path(workdir).expanduser().absolute()
    # Absolute, since a notebook may change its folder before it uses the result.
    options = Options(path.absolute(), folder, _overrides(set), jobs, scheduler, dry_run)
    with progress.shown(quiet):
        job = open_job(options)
        if dry_run:
            return actions.dry_run(job)
        actions.update(job)
    return Result(job, quiet)


def _saved(recipe: Mapping[str, Any]) -> Path:
    """The file is named after the labels, so that the saved folds outlast any other change."""
    sections = _plain(recipe, "")
    data = sections.get("data")
    path = Path(f"outfold-{digest(isinstance(data, dict) and data.get('labels'))[:6]}.toml")
    if path.exists() and not path.read_text("utf-8", "replace").startswith(HEADER):
        raise OutfoldError(f"{path}: outfold.run saves this recipe here; rename your file")
    with replacing(path) as draft:
        draft.write_text(HEADER + tomli_w.dumps(sections), encoding="utf-8")
    return path


def _overrides(given: Mapping[str, Any] | Sequence[str]) -> list[str]:
    """As --set takes them."""
    if not isinstance(given, Mapping):
        return [given] if isinstance(given, str) else list(given)
    lines = []
    for key, value in given.items():
        if isinstance(value, Mapping):
            lines += _overrides({f"{key}.{_toml(str(name))}": v for name, v in value.items()})
        else:
            lines.append(f"{key}={_toml(_plain(value, key))}")
    return lines


def _toml(value: Any) -> str:
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()


def _plain(value: Any, key: str) -> Any:
    """In the types that TOML has. A key set to None is left at its default."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(k): _plain(v, f"{key}.{k}") for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(item, key) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str | int | float):
        raise OutfoldError(
            f"{key.lstrip('.')}: a recipe cannot hold a {type(value).__name__}; save data to a "
            'file and give its path, name code as "module:name", or use outfold.Stacker'
        )
    return value
