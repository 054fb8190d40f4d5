"""Units that a log states or betrays. A mistake in them still gives a model, but a wrong one."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pilco.coordinates import TURN
from pilco.data import Episode
from pilco.logs.columns import Columns
from pilco.tables import Table
from pilco.tables.cells import Array

SECONDS = {"s": 1.0, "ms": 1e-3, "msec": 1e-3, "millis": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
DEGREES, RADIANS = {"deg", "degree", "degrees", "°", "º"}, {"rad", "radian", "radians"}
FEWEST_STEPS, MOST_STEPS = 12, 5_000  # that are looked at
MOST_EPISODES = 100
FEW_TURNS = 10 * np.pi  # Left alone, a shaft on a spring may swing this far, like a small angle.
STRIDES = 1, 4, 16  # steps; noise hides the acceleration over short ones
FASTEST = 100.0  # rad/s, about 1,000 rpm: more than a joint does
CLEARLY = 0.5  # A residual sum of squares this many times another is clearly the better fit.


def _stated(table: Table, name: str) -> set[str]:
    """The words of a column's unit: in the row of units, or else in a name such as `t [ms]`."""
    return set(re.findall(r"[^\W\d_]+|°", (table.units.get(name) or name).casefold()))


def seconds(table: Table, columns: Columns) -> Array:
    """Each row's time."""
    if columns.time is None:
        return np.arange(len(table.values), dtype=np.float64) * (columns.interval or 0.0)
    factors = [SECONDS[word] for word in _stated(table, columns.time) if word in SECONDS]
    return table.values[columns.time].to_numpy() * max(factors, default=1.0)


def check_wrapping(
    values: Mapping[str, Array], joined: NDArray[np.bool_], index: pd.Index, columns: Columns
) -> None:
    """Refuse a column that jumps by whole turns, unless it is declared so that they are undone.

    `joined` (rows - 1,) says which rows follow each other within an episode.
    """
    for name in dict.fromkeys([*columns.state, *columns.derive]):
        moves = np.where(joined, np.diff(values[name]), np.nan)
        if name not in columns.angles and (row := _first_wrap(values[name], moves)):
            cause = "as a wrapped angle does; declare it as an angle"
        elif row := _first_wrap(np.radians(values[name]), np.radians(moves)):
            cause = "as a wrapped angle in degrees does; declare it as an angle, and in degrees"
        else:
            continue
        raise ValueError(
            f"{index.name} {index[row]}: the column {name!r} jumps by a whole turn, {cause}"
        )


def _first_wrap(angle: Array, moves: Array) -> int | None:
    """The row after the first jump, if most jumps are a turn more than the move before them."""
    jumps = np.flatnonzero(abs(moves[1:]) > np.pi) + 1
    if not len(jumps) or np.nanmax(angle) - np.nanmin(angle) > TURN:
        return None
    wrapped = (moves + np.pi) % (2 * np.pi) - np.pi
    surprises = abs(np.diff(wrapped))
    known = surprises[np.isfinite(surprises)]
    if not len(known) or (usual := np.median(known)) > np.pi / 6:  # It is too rough to tell.
        return None
    allowed = np.minimum(0.02 + 5 * usual + abs(wrapped[jumps - 1]) / 2, np.pi / 3)
    smooth = surprises[jumps - 1] < allowed
    return int(jumps[smooth][0]) + 1 if smooth.mean() > 2 / 3 else None


def check_degrees(episodes: Sequence[Episode], table: Table, columns: Columns, step: float) -> None:
    """Refuse an angle that seems to be in degrees, unless its unit is declared or stated."""
    for name in columns.degrees:
        if _stated(table, name) & RADIANS:
            raise ValueError(f"the column {name!r} is declared in degrees, but its unit is radians")
    for i in columns.coordinates.angles if episodes else ():
        name = columns.state[i]
        if name in columns.degrees or (unit := _stated(table, name)) & RADIANS:
            continue
        sign = "its unit says so" if unit & DEGREES else _sign(episodes, table, i, columns, step)
        if sign:
            raise ValueError(
                f"the angle {name!r} seems to be in degrees, since {sign}. Declare that, as "
                f'--degrees {name} or degrees = ["{name}"]. If it is in radians, say so in '
                f"its name, as in {name}_rad"
            )


def _sign(
    episodes: Sequence[Episode], table: Table, angle: int, columns: Columns, step: float
) -> str:
    """What in the motion shows that an entry of the observation is in degrees, if anything."""
    before = np.concatenate([each.observations[:-1] for each in episodes])
    after = np.concatenate([each.observations[1:] for each in episodes])
    moves = (after - before)[:, angle]
    if (fastest := abs(moves).max()) > TURN:
        return f"it moves by {fastest:.3g} in one step, which is over a turn"

    if len(moves) >= FEWEST_STEPS and moves.any():
        travels = (before + after)[:, : len(columns.state)] * step / 2  # if each were its speed
        sizes = np.linalg.norm(travels, axis=0) + 1e-300
        cosines = moves @ travels / sizes / np.linalg.norm(moves)
        k = cosines.argmax()
        if cosines[k] > 0.7 and 45 < cosines[k] * np.linalg.norm(moves) / sizes[k] < 65:
            return f"it moves 57 times as fast as {columns.state[k]!r} says"

    driven = np.ptp(np.concatenate([each.actions for each in episodes]), axis=0).any()
    if np.ptp(table.values[columns.state[angle]].dropna()) < (TURN if driven else FEW_TURNS):
        return ""
    residuals = np.array([_residuals(episodes, angle, columns, stride) for stride in STRIDES])
    as_given, as_degrees = residuals.T
    if (as_given < CLEARLY * as_degrees).any():
        return ""
    if (as_degrees < CLEARLY * as_given).any():
        return "the motion does not repeat every 2π of it"
    return f"it moves by {fastest / step:.0f} a second" * bool(fastest / step > FASTEST)


def _residuals(episodes: Sequence[Episode], angle: int, columns: Columns, stride: int) -> Array:
    """How badly gravity, friction and the actions explain an angle's acceleration.

    The two sums of squares take the angles as they are, and for degrees. They are 0 if there is
    too little data. The acceleration is a second difference over `stride` steps.
    """
    angles, width = list(columns.coordinates.angles), 2 * stride
    long = [each for each in episodes if len(each) >= width]
    if not (long := long[:: len(long) // MOST_EPISODES + 1]):
        return np.zeros(2)
    paths = [sliding_window_view(each.observations[:, angles], width + 1, 0) for each in long]
    earlier, now, later = np.concatenate([path[::stride, :, ::stride] for path in paths]).T
    pushes = [sliding_window_view(each.actions, width, 0)[::stride].mean(-1) for each in long]
    rows = np.s_[:: now.shape[1] // MOST_STEPS + 1]
    target = (later - 2 * now + earlier)[angles.index(angle), rows]
    speeds = (now - earlier).T[rows]
    drives = np.column_stack([np.ones(len(target)), np.concatenate(pushes)[rows]])

    def residual(radians: Array) -> float:
        waves = np.hstack([np.sin(radians), np.cos(radians)])
        products = (waves[:, :, None] * drives[:, None]).reshape(len(target), -1)
        features = np.hstack([drives, products, speeds, np.sign(speeds)])
        if len(target) < 4 * features.shape[1]:
            return 0.0
        errors = target - features @ np.linalg.lstsq(features, target)[0]
        # The floor keeps one nearly perfect fit from being clearly better than another.
        return np.square(errors).sum() + 0.05 * np.square(target).sum()

    return np.array([residual(now.T[rows]), residual(np.radians(now.T[rows]))])
