"""A log as episodes."""

import math
import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pilco.data import Episode
from pilco.logs import resampling, units
from pilco.logs.columns import Columns
from pilco.tables import Source, Table, read_table
from pilco.tables.cells import Array
from pilco.utils.threads import one_blas_thread

LARGEST = 1e30  # Instruments write numbers such as 9.9e37 when they have no reading.
GAP = 1.75  # usual intervals between rows: more than jitter, and less than a missing row


@dataclass(frozen=True)
class Log:
    episodes: list[Episode]
    rows: int  # that are not empty
    dropped: int  # rows with an empty, NaN or infinite cell in one of the columns
    repeated: int  # rows passed over because the next has the same time

    @property
    def steps(self) -> int:
        return sum(map(len, self.episodes))


def read_log(source: Source, columns: Columns, step: float, least: int = 1) -> Log:
    """Resample a log to control steps of `step` seconds.

    An episode ends at a dropped row, at a gap, where the clock goes back, and where the episode
    column changes.

    Args:
        source: The path of a text, .xlsx, .mat, .npy or .npz file; or columns by name, such as a
            dictionary of arrays, a structured array or a DataFrame.
        least: A log that gives fewer steps than this is refused.
    """
    if not 1e-6 <= step < math.inf:
        raise ValueError(f"the step must be a number of seconds, at least 1e-06, not {step}")
    try:
        return _resample(read_table(source, columns.layout), columns, step, least)
    except ValueError as error:
        name = source if isinstance(source, str | os.PathLike) else "the log"
        joint = "," if str(error).startswith(("line ", "row ")) else ":"
        raise ValueError(f"{name}{joint} {error}") from None


@one_blas_thread()
def _resample(read: Table, columns: Columns, step: float, least: int) -> Log:
    table, layout = read.values, columns.layout
    complete = table.notna()
    complete[layout.measured] = table[layout.measured].abs() < LARGEST
    whole = complete.all(axis=1).to_numpy()
    times = units.seconds(read, columns)
    intervals = np.diff(np.where(whole, times, np.nan))  # NaN beside a dropped row
    if layout.label in table:
        intervals[np.diff(pd.factorize(table[layout.label])[0]) != 0] = np.nan

    usual = float(np.median(intervals[intervals > 0])) if (intervals > 0).any() else step
    if usual > 2.001 * step:
        raise ValueError(
            f"{_clock(columns)} advances by {usual:.3g} at a time, which is too coarse "
            f"for steps of {step:g} s; is it in seconds?"
        )
    joined = (intervals >= 0) & (intervals <= max(1.001 * step, GAP * usual))
    values = {name: table[name].where(whole).to_numpy() for name in columns.numeric}
    values |= {name: np.radians(values[name]) for name in columns.degrees}
    units.check_wrapping(values, joined, table.index, columns)

    slack = 0.05 * min(usual, step)
    distinct = np.append(intervals != 0, True)
    starts = np.flatnonzero(np.append(True, ~joined))
    episodes = []
    for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
        if stop - start > 1:
            rows = start + np.flatnonzero(distinct[start:stop])
            clock = (times[rows] - times[start]).round(resampling.DIGITS)
            edges = resampling.grid(clock[-1], step, slack)[bool(columns.derive) :]
            if len(edges) > 1:
                piece = {name: column[rows] for name, column in values.items()}
                episodes.append(_episode(clock, piece, edges, columns, step))

    log = Log(episodes, len(table), int((~whole).sum()), int((~distinct).sum()))
    if log.steps < least:
        raise ValueError(_too_few(log, complete, intervals, columns, step, least))
    units.check_degrees(episodes, read, columns, step)
    return log


def _clock(columns: Columns) -> str:
    return f"the column {columns.time!r}" if columns.time else "the time"


def _episode(
    times: Array, values: dict[str, Array], edges: Array, columns: Columns, step: float
) -> Episode:
    values = values | {name: resampling.unwrap(values[name]) for name in columns.angles}
    state, derive, action = (
        np.array([values[name] for name in names]).reshape(-1, len(times)).T
        for names in (columns.state, columns.derive, columns.action)
    )
    measured = resampling.sample(times, state, edges)
    derived = resampling.velocity(times, derive, edges, step)
    return Episode(np.hstack([measured, derived]), resampling.average(times, action, edges))


def _too_few(
    log: Log, complete: pd.DataFrame, intervals: Array, columns: Columns, step: float, least: int
) -> str:
    if not log.rows:
        return "it has no rows"
    index, cause = complete.index, ""
    if 2 * log.dropped > log.rows:
        cause = f", since the column {complete.sum().idxmin()!r} is often empty"
    elif 2 * (intervals <= 0).sum() > len(intervals):
        cause = ", since it often stands still or goes back"
    return (
        f"too few rows: up to {index.name} {index[-1]} {_clock(columns)} covers "
        f"{log.steps} steps of {step:g} s instead of at least {least}{cause}"
    )
