"""A unit of work whose result is kept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from oof.store.keys import digest


@dataclass(frozen=True, eq=False)
class Stage:
    """`make(out, *folders_of_needs)` writes files into the folder `out`.

    `out` may hold what a killed attempt at the same stage left there, such as a checkpoint.
    """

    kind: str  # its subfolder in the work folder
    title: str  # for people; not part of the key
    inputs: Mapping[str, object]  # all that the result depends on, beside `needs`
    make: Callable[..., None]
    needs: tuple["Stage", ...] = ()
    heavy: bool = False  # runs in a worker process, so `make` must pickle

    @cached_property
    def input_keys(self) -> dict[str, str]:
        keys = {name: digest(value) for name, value in self.inputs.items()}
        return keys | {"earlier stages": digest([need.key for need in self.needs])}

    @cached_property
    def key(self) -> str:
        return digest([self.kind, sorted(self.input_keys.items())])[:20]
