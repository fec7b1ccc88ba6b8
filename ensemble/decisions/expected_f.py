"""For each row, the set of labels with the highest expected F-beta.

With independent labels the best set is the k most likely ones for some k (Lewis, 1995), and
its expected score follows from how many are true among them and among the rest.
"""

import numpy as np

from oof.arrays import Array

EXACT_LABELS = 24  # per row; the count of the less likely rest is taken to be Poisson
CHUNK_CELLS = 1 << 19


def best_sets(p: Array, beta: float) -> Array:
    rows, labels = p.shape
    top = min(labels, max(EXACT_LABELS, int(2 * p.sum(axis=1).max())))
    step = max(CHUNK_CELLS // top**2, 1)
    on = np.zeros((rows, labels), bool)
    for start in range(0, rows, step):
        chunk = p[start : start + step]
        order = np.argsort(-chunk, axis=1, kind="stable")
        ranked = np.take_along_axis(chunk, order, axis=1).T.copy()
        size = 1 + expected_scores(ranked[:top], ranked[top:].sum(axis=0), beta).argmax(axis=0)
        chosen = np.arange(labels) < size[:, None]
        np.put_along_axis(on[start : start + step], order, chosen, axis=1)
    return on


def expected_scores(ranked: Array, rest: Array, beta: float) -> Array:
    """Row k - 1 is the expected score of the first k labels. `ranked` is (labels, rows)."""
    later = [_poisson(rest) if rest.any() else np.ones_like(ranked[:1])]
    for p in ranked[:0:-1]:
        later.append(_add_trial(later[-1], p))
    scores = np.empty_like(ranked)
    inside = np.ones_like(ranked[:1])
    for k, (p, outside) in enumerate(zip(ranked, reversed(later), strict=True), 1):
        inside = _add_trial(inside, p)
        hits, missed = np.ogrid[: len(inside), : len(outside)]
        score = (1 + beta**2) * hits / (beta**2 * (hits + missed) + k)
        scores[k - 1] = np.einsum("hr,hr->r", inside, score.astype(ranked.dtype) @ outside)
    return scores


def _add_trial(counts: Array, p: Array) -> Array:
    """The distribution of a count, after one more label that is true with probability p."""
    moved = counts * p
    more = np.zeros((len(counts) + 1, counts.shape[1]), counts.dtype)
    np.subtract(counts, moved, out=more[:-1])
    more[1:] += moved
    more[more < 1e-15] = 0  # subnormal numbers are very slow
    return more


def _poisson(mean: Array) -> Array:
    counts = np.arange(1, int(mean.max() + 4 * np.sqrt(mean.max()) + 4))[:, None]
    log_terms = np.cumsum(np.log(np.maximum(mean, 1e-30) / counts), axis=0)
    return np.exp(np.vstack([np.zeros_like(mean), log_terms]) - mean).astype(mean.dtype)
