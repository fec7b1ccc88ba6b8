"""Share rows or groups among folds so that sizes and label counts come out even.

Units with the same counts are interchangeable, so the search runs on the distinct patterns:
deal them out in order, then swap between two folds for as long as that evens them.
All sums are of whole numbers, so the result is the same on any machine.
"""

import numpy as np

from oof.arrays import Array

SWAP_SAMPLE = 96  # patterns of each fold that one step compares
PATIENCE = 3  # fruitless steps before two folds count as even
STEPS_PER_FOLD = 400


def balance(strata: Array, k: int, groups: Array | None, seed: int) -> Array:
    """A fold per row. `strata` is boolean (rows, labels), and `groups` numbers from 0."""
    random = np.random.default_rng(seed)
    sizes = np.ones(len(strata)) if groups is None else np.bincount(groups)
    units = strata if groups is None else _sum_by(groups, strata)

    hashes = np.random.default_rng(0).integers(1 << 32, size=units.shape[1] + 1).astype(float)
    signature = units @ hashes[1:] + sizes * hashes[0]
    _, pattern, counts = np.unique(signature, return_inverse=True, return_counts=True)
    example = np.empty(len(counts), np.intp)
    example[pattern] = np.arange(len(pattern))
    patterns = np.column_stack([sizes[example], units[example]]).astype(np.float32)

    held = _deal(patterns, counts, k)
    _swap(patterns, held, random)

    shuffled = random.permutation(len(pattern))
    compact = pattern[shuffled].astype(np.min_scalar_type(len(counts)))  # for a radix sort
    folds = np.empty(len(pattern), np.intp)
    folds[shuffled[np.argsort(compact, kind="stable")]] = np.repeat(
        np.tile(random.permutation(k), len(counts)), held.T.ravel()
    )
    return folds if groups is None else folds[groups]


def _sum_by(groups: Array, strata: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 1))
    return np.add.reduceat(strata[order], starts, dtype=np.int32)


def _deal(patterns: Array, counts: Array, k: int) -> Array:
    """How many units of each pattern each fold holds, dealt by size and then by rarest label."""
    common_first = 1 + np.argsort(-(counts @ patterns[:, 1:]), kind="stable")
    order = np.lexsort(-patterns[:, [*common_first[-64:], 0]].T)
    end = np.empty_like(counts)
    end[order] = np.cumsum(counts[order])
    turn = np.arange(k)[::-1, None]
    return (end + turn) // k - (end - counts + turn) // k


def _swap(patterns: Array, held: Array, random: np.random.Generator) -> None:
    k = len(held)
    totals = held @ patterns.astype(float)
    # One row too many matters more to a rare label.
    weights = np.ceil(np.sqrt(totals[:, 0].sum() / np.maximum(totals.sum(axis=0), 1)))
    weights[0] = 2
    fruitless = np.zeros((k, k), int)
    nothing = np.zeros((1, patterns.shape[1]))  # swapping with it moves a unit
    for _ in range(STEPS_PER_FOLD * k):
        # Counts that differ by 1 cannot be evened further.
        excess = np.maximum(np.abs(totals[:, None] - totals) - 1, 0) @ weights
        excess[fruitless >= PATIENCE] = 0
        a, b = sorted(divmod(int(excess.argmax()), k))
        if not excess[a, b]:
            return
        from_a, from_b = (_sample(held[fold], random) for fold in (a, b))
        u, v = (np.concatenate([patterns[chosen], nothing]) for chosen in (from_a, from_b))
        gap = totals[a] - totals[b]
        gain = 2 * (u * weights) @ v.T
        gain += ((u * (gap - u)) @ weights)[:, None] - (v * (gap + v)) @ weights
        i, j = divmod(int(gain.argmax()), len(v))
        if gain[i, j] <= 0:
            fruitless[[a, b], [b, a]] += 1
            continue
        for giver, taker, moved in ((a, b, from_a[i : i + 1]), (b, a, from_b[j : j + 1])):
            held[giver, moved] -= 1
            held[taker, moved] += 1
        totals[a] += v[j] - u[i]
        totals[b] += u[i] - v[j]
        fruitless[[a, b]] = fruitless[:, [a, b]] = 0


def _sample(held: Array, random: np.random.Generator) -> Array:
    present = np.flatnonzero(held)
    if len(present) <= SWAP_SAMPLE:
        return present
    return random.choice(present, SWAP_SAMPLE, replace=False, shuffle=False)
