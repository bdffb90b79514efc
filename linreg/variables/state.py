"""What the calls in one variable learned at the fit, for replay on other rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from linreg.arrays import Array
from linreg.errors import DataError, UnavailableError
from linreg.variables.moments import Moments

# Where a call stands in the code, and which of its states is meant.
Key = tuple[int, int | None, int]
WHOLE, USER_STATE, CLOCK = -1, -2, -3  # the slots that hold no moments
Mode = Literal["learn", "scan", "replay", "predict", "serve"]


class Unsettled(Exception):
    """Carries one chunk's summary out of a call that has not yet seen all the chunks."""

    def __init__(self, key: Key, moments: Moments) -> None:
        self.key, self.moments = key, moments


@dataclass
class LearnedState:
    """``learn`` sees all rows and ``scan`` one chunk. The other modes learn nothing.

    ``replay`` is quiet, ``predict`` warns the user, and ``serve`` also gives NaN for a bad row.
    """

    mode: Mode
    states: dict[Key, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Learner:
    """One call's access to the learned state."""

    state: LearnedState
    place: tuple[int, int | None]
    label: str

    def moments(self, x: Array, degree: int, slot: int = 0) -> Moments:
        """The moments of ``x`` as they were at the fit."""
        key = (*self.place, slot)
        if key not in self.state.states:
            moments = Moments.of(x, degree)
            if self.state.mode == "scan":
                raise Unsettled(key, moments)
            self.state.states[key] = moments
        if not self.state.states[key].count:
            raise DataError(f"{self.label} has no finite value to work on. Check its column.")
        return self.state.states[key]

    def whole(self, compute: Callable[[], Any], cure: str, slot: int = WHOLE) -> Any:
        """Something that takes all rows at once to compute, as it was at the fit."""
        key = (*self.place, slot)
        if key not in self.state.states:
            if self.state.mode == "scan":
                raise UnavailableError(f"{self.label} cannot be learned exactly in chunks. {cure}")
            self.state.states[key] = compute()
        return self.state.states[key]

    def recall(self) -> Any:
        """What ``whole`` learned."""
        return self.state.states[*self.place, WHOLE]

    @property
    def knows_whole(self) -> bool:
        """Whether ``whole`` has its answer already."""
        return (*self.place, WHOLE) in self.state.states
