"""From what a user calls a metric to the metric."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from oof import plugins
from oof.errors import OutfoldError, suggest
from oof.metrics.base import Metric
from oof.metrics.probing import probe
from oof.targets import Truth

NUMBER = re.compile(r"\d*\.?\d+|\d+\.")
# For each family of metrics: whether a number suits it, and what to say if not.
FAMILIES: dict[str, tuple[Callable[[float], bool], str]] = {
    "fbeta:B": (lambda beta: beta > 0, "a positive number, as in fbeta:0.5"),
    "pauc:T": (lambda rate: 0 <= rate < 1, "a true-positive rate below 1, as in pauc:0.8"),
    "map:K": (lambda k: k >= 1 and k.is_integer(), "a whole number, as in map:5"),
}
# A user's function is compared with these members of each family.
USUAL_NUMBERS = {"fbeta:B": (0.5, 1.5, 3), "pauc:T": (0.8,), "map:K": (2, 3, 4, 5, 7, 10, 12, 20)}


def family_of(name: str) -> str | None:
    stem = name.partition(":")[0]
    return next((family for family in FAMILIES if family.startswith(f"{stem}:")), None)


def is_custom(name: str) -> bool:
    """Whether the name is of the form `module:function`."""
    return ":" in name and not family_of(name)


def printed_name(metric: Any) -> str:
    if isinstance(metric, str):
        return metric
    function = getattr(metric, "_score_func", getattr(metric, "func", metric))
    negated = "neg_" * (getattr(metric, "_sign", 1) < 0)
    return negated + getattr(function, "__name__", type(function).__name__)


@dataclass(frozen=True)
class Catalogue:
    """The built-in metrics of one task."""

    plain: Mapping[str, Metric]
    families: Mapping[str, Callable[[float], Metric]]
    unnamed: Sequence[Metric] = ()  # they only stand in for a scorer or a function that equals them

    def __iter__(self) -> Iterator[str]:
        return iter([*self.plain, *self.families])

    def has(self, name: str) -> bool:
        return name in self.plain or family_of(name) in self.families

    def check(self, name: str, task: str) -> None:
        if (family := family_of(name)) and family in self.families:
            suits, wanted = FAMILIES[family]
            number = name.partition(":")[2]
            if not (NUMBER.fullmatch(number) and suits(float(number))):
                raise OutfoldError(f"{name!r} needs {wanted}")
        elif name not in self.plain and not is_custom(name) and name not in scorer_names():
            hint = suggest(name, [*self, *scorer_names()])
            raise OutfoldError(
                f"{name!r} is not a metric of the {task} task; "
                f"{hint + ' ' if hint.endswith('?') else ''}use {', '.join(self)}, a scikit-learn "
                "scorer's name, or module:function"
            )

    def metric(self, given: Any, truth: Truth) -> Metric:
        """`given` is a name that `check` passed, a scikit-learn scorer, or a function."""
        weights = None if truth.label_weights is None else tuple(truth.label_weights.tolist())
        shape: dict[str, Any] = {
            "one_hot": truth.target.activation == "softmax",
            "label_weights": weights,
        }
        if isinstance(given, str) and self.has(given):
            return replace(self._built_in(given), **shape)
        if isinstance(given, str):
            given = plugins.load(given) if is_custom(given) else _scorer(given)
        numbered = [
            make(number)
            for family, make in self.families.items()
            for number in USUAL_NUMBERS.get(family, ())
        ]
        built_in = (*self.plain.values(), *numbered, *self.unnamed)
        return probe(given, truth, [replace(metric, **shape) for metric in built_in])

    def _built_in(self, name: str) -> Metric:
        if family := family_of(name):
            return self.families[family](float(name.partition(":")[2]))
        return self.plain[name]


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return get_scorer_names()


def _scorer(name: str) -> Any:
    from sklearn.metrics import get_scorer

    return get_scorer(name)
