"""A unit of work whose result is kept."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oof.store.keys import digest


@dataclass(frozen=True, eq=False)
class Stage:
    """`make(out, *folders_of_needs)` writes files into the folder `out`.

    `out` may hold what a killed attempt at the same stage left there, such as a checkpoint.
    """

    kind: str  # its subfolder in the work folder
    name: str  # unique within a job; not part of the key
    version: int  # raise it when the same inputs would give another result
    inputs: Mapping[str, object]  # all that the result depends on, beside `needs`
    make: Callable[..., None]
    needs: tuple["Stage", ...] = ()
    heavy: bool = False  # runs in a worker process, so `make` must pickle
    former_keys: tuple[str, ...] = ()  # under which an earlier format kept the same result
    home: Path | None = None  # of a stage that was finished elsewhere, as in an export
    # Hints to the runner, which are not part of the key.
    seconds: float | None = None  # about how long it takes on one core; never a measured time
    family: str = ""  # heavy stages of one kind and family, such as a model's folds, share cores
    libraries: tuple[str, ...] = ()  # the slow imports that it needs, such as "lightgbm"

    @classmethod
    def finished_in(cls, home: Path) -> "Stage":
        return cls("finished", home.name, 1, {"home": str(home)}, _nothing, home=home)

    @cached_property
    def input_keys(self) -> dict[str, str]:
        keys = {name: digest(value) for name, value in self.inputs.items()}
        earlier = digest([need.key for need in self.needs])
        return keys | {"method": digest(self.version), "earlier stages": earlier}

    @cached_property
    def key(self) -> str:
        return stage_key(self.kind, self.input_keys)


def stage_key(kind: str, input_keys: Mapping[str, str]) -> str:
    return digest([kind, sorted(input_keys.items())])[:20]


def walk(goals: Iterable[Stage], finished: Callable[[Stage], bool] | None = None) -> list[Stage]:
    """The goals and all that they need, needs first. With `finished`, only what must be made:
    what lies behind a finished stage is not looked at."""
    seen: set[str] = set()
    found: list[Stage] = []

    def visit(stage: Stage) -> None:
        if stage.key not in seen:
            seen.add(stage.key)
            if not (finished and finished(stage)):
                for need in stage.needs:
                    visit(need)
                found.append(stage)

    for goal in goals:
        visit(goal)
    return found


def _nothing(out: Path) -> None:
    pass
