"""From probabilities to a mask: a pixel threshold, and two reasons to blank the whole of it.

One pass over an image leaves its profile: its area and its hits at every threshold. Any decision
can be scored from the profiles alone, so the search never looks at a pixel again.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel

from ensemble.decisions.rules import on_each_split
from oof.arrays import Array
from oof.metrics.base import weighted
from oof.metrics.custom_masks import CustomMaskMetric
from oof.metrics.masks import MaskMetric
from oof.tables.masks import TOP

HUNDREDTHS = np.arange(1, 100)
THRESHOLDS = HUNDREDTHS / 100
HIGHEST_OFF = TOP * HUNDREDTHS // 100  # for each threshold, the highest level not above it
PRESENCES = np.arange(20) / 20
PROFILE = np.dtype([("area", "i4", 99), ("hits", "i4", 99), ("presence", "f4")])
# A user's metric is called on the masks themselves, and so only at a few thresholds.
TRIED_THRESHOLDS = np.arange(2, 9) / 10
SCORED_PROFILE = np.dtype([*PROFILE.descr, ("score", "f8", 99), ("blank_score", "f8")])
# For each rule: whether it searches the threshold, and the area.
RULES = {"half": (0, 0), "threshold": (1, 0), "area": (0, 1), "joint": (1, 1)}


class MaskDecision(BaseModel):
    threshold: float = 0.5  # a pixel is on above it
    area: int = 0  # a mask of fewer pixels is blanked
    presence: float = 0  # so is one whose chance of not being empty is lower

    def __str__(self) -> str:
        blanked = [f"under {self.area} pixels"] * (self.area > 1)
        blanked += [f"if over {1 - self.presence:.0%} likely empty"] * (self.presence > 0)
        return f"p > {self.threshold}" + f", blank {' or '.join(blanked)}" * bool(blanked)

    def mask(self, levels: Array, presence: float = 1) -> Array:
        on = levels > HIGHEST_OFF[_step(self.threshold)]
        return on & self._keeps(np.count_nonzero(on), presence)

    def __call__(self, profiles: Array) -> Array:
        """The area and the hits of what `mask` would give, and a user's metric's score of it."""
        kept, blanked = map(np.hstack, _outcomes(profiles, np.array([self.threshold])))
        return np.where(self._keeps(kept[:, 0], profiles["presence"])[:, None], kept, blanked)

    def _keeps(self, area: Array | int | np.intp, presence: Array | float) -> Array:
        return (area >= self.area) & (np.asarray(presence, float) >= self.presence)


MaskRule: TypeAlias = Callable[..., list[MaskDecision]]  # takes what a table's `Rule` takes


def profile(levels: Array, true: Array) -> Array:
    """One record of PROFILE. Only an emptiness stacker lowers its presence from 1."""

    def above(values: Array) -> Array:
        return values.size - np.bincount(values, minlength=TOP + 1).cumsum()[HIGHEST_OFF]

    return np.array((above(levels.ravel()), above(levels[true]), 1), PROFILE)


def with_scores(
    profiles: Mapping[str, Array],
    images: Iterable[tuple[Array, Mapping[str, Array]]],
    metric: CustomMaskMetric,
    rule: str | float,
) -> dict[str, Array]:
    """Each candidate's profiles with a user's metric's scores. `images` gives each true mask with
    the candidates' levels. A threshold that is not tried takes the nearest one's score."""
    tried = TRIED_THRESHOLDS if isinstance(rule, str) else np.array([rule])
    nearest = np.abs(THRESHOLDS[:, None] - tried).argmin(axis=1)
    scored = {name: np.zeros(len(own), SCORED_PROFILE) for name, own in profiles.items()}
    for name, own in profiles.items():
        scored[name][list(PROFILE.fields or ())] = own
    for row, (true, levels) in enumerate(images):
        blank = metric.of_masks(true, np.zeros_like(true))
        by_levels: dict[int, Array] = {}  # the stackers share the blend's pixels
        for name, own in levels.items():
            if id(own) not in by_levels:
                masks = (own > off for off in HIGHEST_OFF[_step(tried)])
                scores = [metric.of_masks(true, on) if on.any() else blank for on in masks]
                by_levels[id(own)] = np.array(scores)[nearest]
            scored[name]["score"][row], scored[name]["blank_score"][row] = by_levels[id(own)], blank
    return scored


def area_grid(profiles: Array) -> Array:
    """0, and then steps of a quarter or so up to the largest predicted area."""
    largest = max(profiles["area"].max(), 1)
    return np.unique(np.append(0, np.rint(2 ** np.arange(0, np.log2(largest), 1 / 3))).astype(int))


def grid_scores(
    metric: MaskMetric,
    true: Array,
    profiles: Array,
    thresholds: Array,
    areas: Array,
    weights: Array | None = None,
) -> Array:
    """The score under each least area and threshold: (areas, thresholds)."""
    kept, blanked = _outcomes(profiles, thresholds)
    return _blanking_scores(metric, true, kept, blanked, kept[0], areas, weights)


def search(
    metric: MaskMetric,
    true: Array,
    profiles: Array,
    thresholds: Array,
    areas: Array,
    weights: Array | None = None,
) -> MaskDecision:
    """The best decision on the grid. Ties go to less blanking, and to a threshold near a half."""
    thresholds = thresholds[np.argsort(abs(_step(thresholds) - _step(0.5)), kind="stable")]
    sign, gate = 1 if metric.greater else -1, profiles["presence"][:, None]
    outcomes = _outcomes(profiles, thresholds[:1])
    by_presence = _blanking_scores(metric, true, *outcomes, gate, PRESENCES, weights)
    presence = PRESENCES[_first_best(sign * by_presence)[0]]
    shown, blanked = _outcomes(profiles, thresholds)
    kept = [np.where(gate < presence, *pair) for pair in zip(blanked, shown, strict=True)]
    scores = _blanking_scores(metric, true, kept, blanked, kept[0], areas, weights)
    row, column = _first_best(sign * scores)
    return MaskDecision(threshold=thresholds[column], area=areas[row], presence=presence)


def mask_rules(metric: MaskMetric, rule: str | float, area: int | None) -> dict[str, MaskRule]:
    """The rules that compete. A number for `rule` fixes the threshold, and `area` the area."""

    def searching(thresholds: Array, free_area: int) -> MaskRule:
        def fit(true: Array, profiles: Array, weights: Array | None) -> MaskDecision:
            areas = area_grid(profiles) if free_area else np.array([area or 0])
            return search(metric, true, profiles, thresholds, areas, weights)

        return on_each_split(fit)

    if not isinstance(rule, str):
        return {f"threshold {rule}": searching(np.array([rule]), False)}
    free = TRIED_THRESHOLDS if isinstance(metric, CustomMaskMetric) else THRESHOLDS
    # Searched without the area, the threshold drifts to suppress a few false alarms.
    auto = ("half", "area", "joint") if area is None else ("half", "threshold")
    return {
        name: searching(free if RULES[name][0] else np.array([0.5]), RULES[name][1])
        for name in (auto if rule == "auto" else [rule])
    }


def _outcomes(profiles: Array, thresholds: Array) -> tuple[list[Array], list[Array]]:
    """What the metric is told of each mask at each threshold, and of a blank one."""
    steps, nothing = _step(thresholds), np.zeros((len(profiles), 1), np.int32)
    kept, blanked = [profiles[name][:, steps] for name in ("area", "hits")], [nothing, nothing]
    if profiles.dtype == SCORED_PROFILE:
        return [*kept, profiles["score"][:, steps]], [*blanked, profiles["blank_score"][:, None]]
    return kept, blanked


def _blanking_scores(
    metric: MaskMetric,
    true: Array,
    kept: list[Array],
    blanked: list[Array],
    gate: Array,
    cuts: Array,
    weights: Array | None,
) -> Array:
    """Scores, (cuts, columns), where a mask is blanked once the cut exceeds its gate."""
    columns = kept[0].shape[1]
    cell = np.searchsorted(cuts, gate, "right") * columns + np.arange(columns)

    def total(if_kept: Array, if_blanked: Array) -> Array:
        change = weighted(if_blanked - if_kept, weights)
        changes = np.bincount(cell.ravel(), change.ravel(), (len(cuts) + 1) * columns)
        blanking = changes.reshape(-1, columns)[:-1].cumsum(axis=0)
        return weighted(if_kept, weights).sum(axis=0) + blanking

    sides = (metric.parts(true[:, None], *outcome) for outcome in (kept, blanked))
    return metric.combine(np.stack(list(map(total, *sides)), axis=-1))


def _first_best(scores: Array) -> tuple[int, int]:
    """Equal scores may differ in their last digits, having been summed in another order."""
    return divmod(int(np.argmax(scores >= scores.max() - 1e-12)), scores.shape[1])


def _step(threshold: Array | float) -> Array:
    return np.rint(np.multiply(threshold, 100)).astype(int) - 1
