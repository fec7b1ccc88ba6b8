"""The normal prior on a blend's weights, with spreads chosen by their marginal likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oof.arrays import Array

SHARED_SPREAD = 0.7  # of all shared weights together, around the centre
CHOICES = {
    "bias": (0.02, 0.1, 0.3, 1.0, 3.0),
    "scale": (0.01, 0.03, 0.1, 0.3),
    "weight": (0.003, 0.015, 0.03, 0.06, 0.15, 0.4),
}
MARGIN = 1.0  # the log likelihood that each step to a wider spread must earn


@dataclass(frozen=True)
class Prior:
    centre: Array  # of the shared weights
    # Standard deviations of a label's own bias, and of its departure in all weights and in one.
    bias: float = 1.0
    scale: float = 0.1
    weight: float = 0.015
    redundancy: float = 1  # how many rows tell as much as one independent row would

    @cached_property
    def shared_precision(self) -> Array:
        """The weights' sum is left nearly free: tables are often too bold or too timid."""
        each = SHARED_SPREAD**2 / len(self.centre) * np.eye(len(self.centre))
        return self.redundancy * np.linalg.inv(each + np.outer(self.centre, self.centre))

    @cached_property
    def departure_precision(self) -> Array:
        covariance = np.diag(np.append(np.full(len(self.centre), self.weight), self.bias) ** 2)
        covariance[:-1, :-1] += self.scale**2 * np.outer(self.centre, self.centre)
        return self.redundancy * np.linalg.inv(covariance)

    def cost(self, shared: Array, departures: Array) -> float:
        away = shared - self.centre
        own = np.sum(departures @ self.departure_precision * departures)
        return float(own + away @ self.shared_precision @ away) / 2

    def likeliest(self, hessian: Array, pull: Array) -> "Prior":
        """Given each label's loss as d'Hd / 2 - pull'd in its departures d."""
        best = self
        for name, spreads in CHOICES.items():
            tried = [replace(best, **{name: spread}) for spread in spreads]  # type: ignore[arg-type]
            evidence = [prior._log_evidence(hessian, pull) for prior in tried]
            best = tried[np.argmax(evidence - MARGIN * np.arange(len(tried)))]
        return best

    def _log_evidence(self, hessian: Array, pull: Array) -> float:
        precision = hessian + self.departure_precision
        fit = np.sum(pull * np.linalg.solve(precision, pull[..., None])[..., 0])
        room = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(self.departure_precision)[1]
        return float(fit / self.redundancy - room.sum()) / 2


def redundancy(errors: Array, groups: Array | None) -> float:
    """The root of the design effect, which is by how much a group's errors add up more than by
    chance. Its rows share their errors more than they share the tables' disagreements."""
    if groups is None:
        return 1
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    together = np.square(np.add.reduceat(errors[order], starts), dtype=float).sum()
    return float(max(together / (np.square(errors, dtype=float).sum() or 1), 1)) ** 0.5
