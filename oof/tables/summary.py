"""The statistics of a few tables on the same rows, small enough to keep in an export."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self, TypeAlias

import numpy as np

from oof.arrays import Array
from oof.data.names import locate
from oof.targets import Target

# Each table's labels, and its (rows, labels) predictions.
Tables: TypeAlias = Mapping[str, tuple[Sequence[str], Array]]

LEVELS = np.r_[0, (np.arange(100) + 0.5) / 100, 1]  # of the quantiles
INNER = slice(1, -1)  # the quantiles without the two extremes
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 4000, 1000, 50_000  # of a table's sample
SOFTENING = 1e-3  # added to both odds, so that rounding to three decimals moves no logit far
TRAITS = (
    "constant",  # the share of rows that equal the commonest row
    "zero",  # that hold only zeros
    "hard",  # only zeros and ones
    "nearly hard",  # the same, once rounded to two decimals
    "squashed",  # only what the activation makes of values from 0 to 1
    "inverted",  # that add up as 1 - p does over the classes
    "unlike ranks",  # how far a column's values are from their own ranks, on average
    "digits",  # the decimals to which probabilities were rounded, or that float32 holds
    "total",  # what the classes of a typical row add up to
)


@dataclass(frozen=True)
class Summary:
    """A label that a table does not cover holds zeros."""

    rows: Array  # how many were looked at
    quantiles: Array  # (tables, labels, LEVELS)
    row_maxima: Array  # (tables, LEVELS): the quantiles of each row's largest value
    traits: Array  # (tables, TRAITS)
    mean: Array  # (tables, labels), of the logits or a regression's values, outliers drawn in
    spread: Array  # their standard deviation
    correlation: Array  # and their correlation, (labels, tables, tables)
    same_top: Array  # (tables, tables): the share of rows on which two name the same top label

    @classmethod
    def of(
        cls, tables: Tables, labels: Sequence[str], target: Target, oof: Self | None = None
    ) -> Self:
        """On these labels only. Test tables take their idea of an outlier from the `oof` side."""
        columns, maxima, traits, tops = [], [], [], []
        rows = sampled_rows(tables)
        for own, values in tables.values():
            sample, at = np.asarray(values[rows], np.float32), locate(labels, own)
            columns.append(target.normalise(sample).T[at] * (at >= 0)[:, None])
            maxima.append(sample.max(axis=1))
            traits.append(_traits(sample, maxima[-1], target))
            tops.append(np.array(list(map(hash, own)))[sample.argmax(axis=1)])
        stacked, top = np.array(columns), np.array(tops)
        quantiles, z = _quantiles(stacked), linked(stacked, target)
        if not target.probabilistic:
            usual = (oof.quantiles if oof else quantiles)[..., [1, -2]]
            margin = np.ptp(usual, axis=2, keepdims=True)
            z = np.clip(z, usual[..., :1] - margin, usual[..., 1:] + margin)
        same_top = np.array([(top == each).mean(axis=1) for each in top])
        each = (quantiles, _quantiles(np.array(maxima)), np.array(traits))
        return cls(np.array(len(rows)), *each, *_moments(z), same_top)

    def take(self, tables: Array) -> Self:
        each = (self.quantiles, self.row_maxima, self.traits, self.mean, self.spread)
        pairs = (self.correlation, self.same_top)
        return type(self)(
            self.rows, *(a[tables] for a in each), *(a[..., tables, :][..., tables] for a in pairs)
        )

    def trait(self, name: str) -> Array:
        return self.traits[:, TRAITS.index(name)]

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def sampled_rows(tables: Tables) -> Array:
    return sample_of(*max(values.shape for _, values in tables.values()))


def sample_of(rows: int, labels: int) -> Array:
    """The rows that checks look at: at random, since every n-th row of a file can be one class."""
    wanted = min(rows, MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // labels))
    return np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False))


def linked(values: Array, target: Target, softening: float = SOFTENING) -> Array:
    """The scale on which tables are compared: logits, or a regression's own values."""
    if not target.probabilistic:
        return values
    values = np.clip(values, 0, 1)
    return np.log((values + softening) / (1 - values + softening))


def ratio(above: Array, below: Array) -> Array:
    """With 0 where `below` is."""
    return above / np.where(below == 0, np.inf, below)


def _quantiles(values: Array) -> Array:
    count = values.shape[-1]
    return np.sort(values)[..., np.minimum((LEVELS * count).astype(int), count - 1)]


def _moments(values: Array) -> tuple[Array, Array, Array]:
    """The mean, the standard deviation and the correlation of (tables, labels, rows)."""
    mean = values.mean(axis=2, dtype=float)
    centred = (values - mean[..., None]).transpose(1, 0, 2)
    covariance = centred @ centred.transpose(0, 2, 1) / values.shape[2]
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)) * (np.ptp(values, axis=2) > 0).T
    return mean, spread.T, ratio(covariance, spread[:, :, None] * spread[:, None, :])


def _traits(sample: Array, high: Array, target: Target) -> list[float]:
    """In the order of TRAITS. `high` is each row's largest value."""
    rows, low = len(sample), sample.min(axis=1)
    fingerprints = np.einsum("rl,l->r", sample, np.linspace(1, 2, sample.shape[1]))
    distinct, counts = np.unique(sample[:, 0], return_counts=True)
    if not target.probabilistic:
        distinct = ratio(distinct - distinct[0], np.ptp(distinct))
    traits = {
        "constant": np.unique(fingerprints, return_counts=True)[1].max() / rows,
        "zero": np.mean((low == 0) & (high == 0)),
        "unlike ranks": counts @ np.abs(distinct - (np.cumsum(counts) - counts / 2) / rows) / rows,
        "digits": 30,
    }
    if target.probabilistic:
        doubt = np.minimum(sample, 1 - sample).max(axis=1)
        traits |= {"hard": np.mean(doubt <= 0), "nearly hard": np.mean(doubt < 0.005)}
        some = np.r_[high, sample[:, 0]]
        rounded = (d for d in range(2, 7) if np.allclose(some, some.round(d), rtol=2e-7, atol=0))
        traits["digits"] = next(rounded, 7)
        least, most = 0.5, 1 / (1 + np.exp(-1))  # the sigmoids of 0 and 1
        if target.activation == "softmax":
            others = sample.shape[1] - 1
            least, most = 1 / (others + math.e), math.e / (others + math.e)
            traits["inverted"] = np.mean(np.abs(sample.sum(axis=1) - others) < 0.02) * (others > 1)
            traits["total"] = np.median(sample.sum(axis=1))
        traits["squashed"] = np.mean((low >= 0.99 * least) & (high <= 1.01 * most))
    return [traits.get(name, 0) for name in TRAITS]
