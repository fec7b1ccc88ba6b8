"""Holding an imported model's test masks to its OOF masks, which alone have a score."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, islice
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from oof.arrays import Array
from oof.errors import OutfoldError
from oof.tables.masks import TOP

MOST_IMAGES = 300  # looked at, of each side
GRID = 16  # points along each side of a mask, at which models are compared
CHANCE = 1e-3  # of a stop, at most, where a trait's share has grown only as far as is allowed
OWN_GROWTH = 0.35  # allowed beyond what the other models show
LEAST_AGREEMENT, LEAST_OBJECTS = 0.4, 10


class Trait(NamedTuple):
    """Something true of some masks, which a slip in saving makes true of nearly all."""

    holds: Callable[[Array], object]  # None for a mask that cannot tell
    growth: float  # the part of the way to 100% that a real shift may take its share
    cause: str


def _is_hard(levels: Array) -> object:
    return ((levels == 0) | (levels == TOP)).all() if levels.max() > TOP / 2 else None


TRAITS = {
    "have no low probability": Trait(
        lambda levels: levels.min() > 0.45 * TOP, 0.5, "a second sigmoid, or 1 - p"
    ),
    "have no high probability": Trait(
        lambda levels: levels.max() < TOP / 2, 0.8, "a division too many, or 1 for 255"
    ),
    "are mostly object": Trait(lambda levels: levels.mean() > TOP / 2, 0.5, "1 - p"),
    "are mostly background": Trait(lambda levels: levels.mean() < TOP / 2, 0.8, "1 - p"),
    "hold only 0 and 1": Trait(_is_hard, 0.5, "a threshold"),
}


class MaskSummary(BaseModel):
    """How some images' masks look, model by model. An export keeps that of the OOF masks."""

    counts: dict[str, dict[str, tuple[int, int]]]  # by model and trait: masks with it, and of
    agreement: list[tuple[str, str, float]]  # of the pairs that both found enough objects
    checked: list[str] = []  # the models whose test masks are held to this

    @classmethod
    def of(
        cls, names: Sequence[str], images: Iterable[Sequence[Array]], checked: Sequence[str] = ()
    ) -> Self:
        counts = np.zeros((len(names), len(TRAITS), 2), int)
        grids = []
        for masks in images:
            grids.append([_grid(levels) for levels in masks])
            for own, levels in zip(counts, masks, strict=True):
                verdicts = (trait.holds(levels) for trait in TRAITS.values())
                own += [(bool(verdict), verdict is not None) for verdict in verdicts]
        by_name = zip(names, (map(tuple, own) for own in counts.tolist()), strict=True)
        return cls(
            counts={name: dict(zip(TRAITS, own, strict=True)) for name, own in by_name},
            agreement=_agreement(names, np.array(grids, np.float32)),
            checked=list(checked),
        )

    def require_alike(
        self, names: Sequence[str], images: Iterable[Sequence[Array]], count: int
    ) -> None:
        """Stop if the masks of a checked model for these `count` images are unlike these."""
        test = self.of(names, islice(images, 0, None, max(count // MOST_IMAGES, 1)))
        for name in (name for name in self.checked if name in names):
            if problem := self._odd_trait(name, test) or self._disagreement(name, test):
                raise OutfoldError(
                    f"base.{name}: {problem}; save its test masks as its OOF masks were, or if "
                    f"they are right set check_test = false under [base.{name}]"
                )

    def _odd_trait(self, name: str, test: "MaskSummary") -> str | None:
        from scipy.special import bdtrc

        for words, trait in TRAITS.items():
            others = [self._growth(other, words, test) for other in test.counts if other != name]
            allowed = min(trait.growth, min(others, default=1) + OWN_GROWTH)
            usual, (found, total) = self._share(name, words), test.counts[name][words]
            if found and bdtrc(found - 1, total, usual + (1 - usual) * allowed) < CHANCE:
                return (
                    f"{found / total:.0%} of its test masks {words}, and {usual:.0%} of its OOF "
                    f"masks, as after {trait.cause}"
                )
        return None

    def _disagreement(self, name: str, test: "MaskSummary") -> str | None:
        """Only if it has lost touch with most of the others, so that the right model is named."""
        now = {(a, b): value for a, b, value in test.agreement}
        pairs = [
            (b if a == name else a, before, now[a, b])
            for a, b, before in self.agreement
            if name in (a, b) and (a, b) in now and before > LEAST_AGREEMENT
        ]
        lost = [(other, before, after) for other, before, after in pairs if after < before / 2]
        if 2 * len(lost) <= len(pairs):
            return None
        other, before, after = lost[0]
        return (
            f"its masks and those of {other!r} correlate by {before:.2f} out of fold and by "
            f"{after:.2f} on the test images, as if one's were flipped or under other ids"
        )

    def _share(self, name: str, words: str) -> float:
        found, total = self.counts[name][words]
        return found / total if total else 1

    def _growth(self, name: str, words: str, test: "MaskSummary") -> float:
        usual = self._share(name, words)
        return 1 if usual == 1 else max(test._share(name, words) - usual, 0) / (1 - usual)


def _grid(levels: Array) -> Array:
    rows, columns = ((np.arange(GRID) + 0.5) * side // GRID for side in levels.shape)
    return levels[np.ix_(rows.astype(int), columns.astype(int))].ravel()


def _agreement(names: Sequence[str], grids: Array) -> list[tuple[str, str, float]]:
    """Correlations of (images, models, points). Each image's mean and each point's are taken
    out first, as flipped masks keep the one and masks under other ids keep the other."""
    objects = (np.ptp(grids, axis=2) > TOP / 4).sum(axis=0)
    grids = grids - grids.mean(axis=2, keepdims=True)
    flat = (grids - grids.mean(axis=0)).transpose(1, 0, 2).reshape(len(names), -1)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6
    return [
        (names[a], names[b], round(float(flat[a] @ flat[b]), 3))
        for a, b in combinations(range(len(names)), 2)
        if min(objects[a], objects[b]) >= LEAST_OBJECTS
    ]
