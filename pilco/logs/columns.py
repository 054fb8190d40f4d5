"""Which columns of a log mean what."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pilco.tables import Layout
from pilco.utils.checks import MAX_ACTION, MAX_OBSERVATION, whole

if TYPE_CHECKING:
    from pilco.coordinates import Coordinates


@dataclass(frozen=True)
class Columns:
    """Names in a log's header. Letter case, spaces and underscores need not match it.

    Args:
        time: Seconds, or clock times. A log with no clock has an `interval` instead.
        state, action: What was measured, and what was applied from that row until the next.
        angles: The state's columns that are angles, wrapped or not.
        derive: Positions whose velocity was not logged. Each adds `NAME_velocity` to the state.
        episode: A label that changes when an episode begins. Default: `episode`, if there is one.
        interval: The seconds from one row to the next.
        degrees: The state's columns that are in degrees, or degrees a second. They become radians.
        separator: Of the cells in a text file: a character, "tab" or "space". Default: detected.
    """

    time: str | None = None
    state: Sequence[str] = ()
    action: Sequence[str] = ()
    angles: Sequence[str] = ()
    derive: Sequence[str] = ()
    episode: str | None = None
    interval: float | None = None
    degrees: Sequence[str] = ()
    separator: str | None = None

    def __post_init__(self) -> None:
        for field in ("state", "action", "angles", "derive", "degrees"):
            names = getattr(self, field)
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(names))
        if (self.time is None) == (self.interval is None):
            raise ValueError("give either the column of the time, or the interval between rows")
        if self.interval is not None and not 1e-9 <= self.interval < math.inf:
            raise ValueError(f"the interval must be a positive number of seconds: {self.interval}")
        clock = [] if self.time is None else [self.time]
        for name in (*self.numeric, *self.angles, *clock, self.episode or "episode"):
            if not isinstance(name, str) or not name.strip():
                raise ValueError(f"a column needs a name, not {name!r}")
        whole("the state's size", len(self.observation), 1, MAX_OBSERVATION)
        whole("the action's size", len(self.action), 1, MAX_ACTION)
        named = [*clock, *self.observation, *self.action]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f"the column {twice[0]!r} is named twice")
        for kind, names in (("angle", self.angles), ("column in degrees", self.degrees)):
            if stray := [name for name in names if name not in (*self.state, *self.derive)]:
                raise ValueError(f"the {kind} {stray[0]!r} must also be named as part of the state")

    @property
    def observation(self) -> list[str]:
        """The name of each entry of an episode's observations."""
        return [*self.state, *(f"{name}_velocity" for name in self.derive)]

    @property
    def coordinates(self) -> Coordinates:
        from pilco.coordinates import Coordinates  # The rest of this file needs no PyTorch.

        angles = tuple(i for i, name in enumerate(self.state) if name in self.angles)
        return Coordinates(len(self.observation), angles)

    @property
    def numeric(self) -> list[str]:
        """The columns of numbers that a log must have, apart from the time."""
        return list(dict.fromkeys([*self.state, *self.derive, *self.action]))

    @property
    def layout(self) -> Layout:
        label = self.episode or "episode"
        return Layout(self.numeric, self.time, label, bool(self.episode), self.separator)

    @property
    def in_degrees(self) -> list[int]:
        """The entries of an observation that the rig has in degrees, and episodes in radians."""
        return [i for i, name in enumerate([*self.state, *self.derive]) if name in self.degrees]
