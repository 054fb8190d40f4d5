"""Cells of text as numbers and as times. A column's index says where each cell came from."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

MISSING = {"", "nan", "-nan", "nat", "na", "n/a", "#n/a", "<na>", "null", "none"}
HALF_DAY = 12 * 3600

_NUMBER = re.compile(r"\s*[-+−]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)\s*", re.I)
_THOUSANDS = re.compile(r"(?<!\S)[-+−]?[1-9]\d{0,2},\d{3}(?!\S)")
_CLOCK = re.compile(
    r"(?:.{0,60}?[T_\s])??(?:(\d{1,6}):)?(\d{1,6}):(\d\d(?:[.,]\d+)?)"  # any date, then [h:]m:s
    r"\s*+(?:[AP]M)?\s*+[A-Z]*+\s*+(?:([-+−])(\d\d?)(?::?(\d\d))?)?"  # the offset from UTC
    r"(?:[\s(\[/][^:]*)?",  # and the rest of a zone's name, or a year
    re.I,
)


def is_number(cell: str) -> bool:
    """Whether it looks like one, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_time(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def decimal_mark(cells: pd.DataFrame) -> str:
    """The more common mark, if any. A comma that may only separate thousands does not count."""
    text = " ".join(cells.to_numpy().flat)
    points = text.count(".")
    commas = text.count(",") and text.count(",") - len(_THOUSANDS.findall(text))
    return "," if commas > points else "." if points else ""


def labels(cells: pd.Series) -> NDArray[np.object_]:
    """None where a cell is empty. A byte that was not UTF-8 is spelled out, as in \\udce9."""
    spelled = {cell: cell.strip().encode(errors="backslashreplace").decode() for cell in {*cells}}
    known = {cell: text for cell, text in spelled.items() if text.casefold() not in MISSING}
    return np.array([known.get(cell) for cell in cells.tolist()], object)


def numbers(cells: pd.Series, mark: str) -> Array:
    """NaN where a cell is empty. The other mark is refused: 1.234 could be either of two values."""

    def number(cell: str) -> float:
        if mark == "," and "." in cell:
            raise ValueError
        return float(cell.replace(mark, ".").replace("−", "-"))

    with suppress(ValueError):  # If some cell is empty or wrong, the slower way finds which.
        if mark == ".":
            return cells.to_numpy().astype(float)
        if "." not in (text := "\0".join(cells.tolist())):
            return np.array(text.replace(",", ".").split("\0"), float).reshape(len(cells))
    kind = "comma" if mark == "," else "point"
    return _each(cells, number, f"a plain number with a decimal {kind}")


def is_clock(cells: pd.Series) -> bool:
    """Whether most of the first times are like 14:03:07.25, and not seconds."""
    return 2 * sum(":" in cell for cell in cells.iloc[:100]) > len(cells.iloc[:100])


def clock_seconds(cells: pd.Series) -> Array:
    """The time of day, less its offset. The date and AM or PM are passed over; see `elapsed`."""

    def seconds(cell: str) -> float:
        if not (match := _CLOCK.fullmatch(cell)):
            raise ValueError
        hours, minutes, rest, sign, *zone = match.groups("0")
        whole = 60 * int(hours) + int(minutes)
        if sign != "0":
            whole -= (60 * int(zone[0]) + int(zone[1])) * (1 if sign == "+" else -1)
        return 60 * whole + float(rest.replace(",", "."))

    return _each(cells, seconds, "a time such as 14:03:07.25")


def elapsed(clock: Array) -> Array:
    """Times of day as a clock that runs on past noon and midnight.

    Only the intervals within an episode matter, so 01/02/2025 never has to be understood.
    """
    seconds, known = clock.copy(), np.isfinite(clock)
    seconds[known] = np.unwrap(clock[known], period=HALF_DAY)
    return seconds


def _each(cells: pd.Series, parse: Callable[[str], float], expected: str) -> Array:
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.tolist()):
        try:
            values[row] = parse(cell.strip())
        except ValueError:
            if cell.strip().casefold() not in MISSING:
                raise ValueError(
                    f"{cells.index.name} {cells.index[row]}: the column {cells.name!r} holds "
                    f"{cell[:40]!r}, which is not {expected}"
                ) from None
    return values
