"""Which columns are wanted of a table, and where its header has them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

MAX_ROWS = 2_000_000
HEAD = 200  # lines in which the header is looked for


class Table(NamedTuple):
    """The wanted columns: floats with NaN for an empty cell, and the labels as they were.

    The index of `values` holds the line or row that each row came from, and is named accordingly.
    """

    values: pd.DataFrame
    units: dict[str, str]  # from a row of units under the header; "s" for what were clock times


@dataclass(frozen=True)
class Layout:
    """Names in a header. Letter case, spaces and underscores need not match it."""

    numbers: Sequence[str]
    time: str | None  # a column of numbers or of clock times
    label: str  # a column of any text
    needs_label: bool = True
    separator: str | None = None  # of the cells in a text file. Default: as the header suggests

    @property
    def measured(self) -> list[str]:
        return [*([self.time] if self.time else []), *self.numbers]

    @property
    def required(self) -> list[str]:
        return [*self.measured, *([self.label] if self.needs_label else [])]

    def count(self, header: Sequence[str]) -> int:
        """How many of the required names a header has."""
        return sum(bool(_matches(name, header)) for name in self.required)

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Each column's place in a header."""
        places = dict[str, int]()
        for name in dict.fromkeys([*self.required, self.label]):
            found = _matches(name, header)
            if len(found) > 1:
                numbers = " and ".join(str(place + 1) for place in found[:9])
                raise ValueError(f"{where}: columns {numbers} are each called {name!r}")
            if found:
                places[name] = found[0]
            elif name in self.required:
                present = ", ".join(repr(cell) for cell in header if cell)
                raise ValueError(
                    f"{where}: there is no column {name!r} among {present:.500}"
                    + self._remedy(name, header)
                )
        return places

    def _remedy(self, missing: str, header: Sequence[str]) -> str:
        if all(_plain(name) in _plain("".join(header)) for name in self.required):
            return "; if those are split wrongly, give the separator" * (self.count(header) < 2)
        return "; with no clock, give the interval between rows instead" * (missing == self.time)


def check_length(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"it has more than the {MAX_ROWS:,} rows that a table may have")


def _matches(name: str, header: Sequence[str]) -> list[int]:
    """The places of a name. The exact spelling wins, so that `t` and `T` can be told apart."""
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if _plain(cell) == _plain(name)]


@lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()
