"""Metadata, with its categories and gaps, as numbers that any estimator takes."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from oof.arrays import Array
from oof.data.metadata import category
from oof.spelling import respelt

MOST_CATEGORIES = 128  # rarer ones share a column


def fit_encoder(columns: Mapping[str, pl.Series], keep_gaps: bool) -> ColumnTransformer | None:
    """Text is one-hot. A missing number stays NaN, or becomes the median with a flag."""
    if not columns:
        return None
    is_text = [column.dtype == pl.String for column in columns.values()]
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MOST_CATEGORIES, sparse_output=False
    )
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    steps = [
        ("text", one_hot, is_text),
        ("numbers", "passthrough" if keep_gaps else filled, [not text for text in is_text]),
    ]
    return ColumnTransformer(steps).fit(_cells(columns))


def encode_columns(encoder: ColumnTransformer, columns: Mapping[str, pl.Series]) -> Array:
    return np.asarray(encoder.transform(_cells(columns)), float)


def fit_scaler(x: Array) -> StandardScaler:
    """A column that was constant in training is 0 for every row, whatever new rows hold."""
    scaler = StandardScaler().fit(x)
    scaler.scale_[np.fmax.reduce(x) == np.fmin.reduce(x)] = np.inf
    return scaler


def _cells(columns: Mapping[str, pl.Series]) -> Array:
    def spelt(column: pl.Series) -> Array:
        if column.dtype != pl.String:
            return column.to_numpy().astype(object)
        return np.array(respelt(column.fill_null("").to_list(), category), object)

    return np.column_stack(list(map(spelt, columns.values())))
