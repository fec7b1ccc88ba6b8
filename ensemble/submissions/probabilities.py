"""The form of `--probabilities`: the id, and a column per label."""

from collections.abc import Sequence

import polars as pl

from oof.arrays import Array


def probability_frame(
    id_column: str, ids: list[str], labels: Sequence[str], p: Array
) -> pl.DataFrame:
    name = id_column if id_column not in labels else f"{id_column}_"
    return pl.DataFrame({name: ids, **dict(zip(labels, p.T, strict=True))})
