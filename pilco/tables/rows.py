"""From rows of text, whether of a text file or of a spreadsheet, to columns of numbers."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

import numpy as np
import pandas as pd

from pilco.tables import cells
from pilco.tables.layout import Layout, Table

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells

CELLS_AT_ONCE = 100_000  # as text, which takes ten times the memory of numbers
MOST_UNIT_ROWS = 3


def from_rows(header: Row, rows: Iterator[Row], layout: Layout, noun: str) -> Table:
    """Each row has a cell for each name in the header. `noun` is what a row is called there."""
    places = layout.locate(header[1], f"{noun} {header[0]}")
    pick = itemgetter(*places.values())
    rows = ((number, pick(row)) for number, row in rows)

    headings = [_stripped(pick(header[1]))]
    for number, row in rows:
        if len(headings) > MOST_UNIT_ROWS or not _is_units(row[: len(layout.measured)]):
            rows = chain([(number, row)], rows)
            break
        headings.append(_stripped(row))

    chunks = _chunks(_without(headings, rows, layout), list(places), noun)
    units = dict(zip(places, headings[1], strict=True)) if headings[1:] else {}
    return _parse(chunks, layout, units)


def _stripped(row: Sequence[str]) -> list[str]:
    return [cell.removeprefix("#").strip() for cell in row]


def _is_units(row: Sequence[str]) -> bool:
    """Words, and no number but the 1 of a quantity that has no unit."""
    given = [cell for cell in _stripped(row) if cell.casefold() not in {"1", *cells.MISSING}]
    return bool(given) and not any(cells.is_number(c) or cells.is_time(c) for c in given)


def _without(headings: list[list[str]], rows: Iterator[Row], layout: Layout) -> Iterator[Row]:
    """A logger that appends to a file may write its headings again.

    With no clock, nothing else shows that the logger was stopped, so they count as missing data.
    """
    clues = {heading[1] for heading in headings}  # One cell rules out nearly every row, quickly.
    for number, row in rows:
        if row[1].strip() not in clues or _stripped(row) not in headings:
            yield number, row
        elif layout.time is None:
            yield number, [""] * len(row)


def _chunks(rows: Iterator[Row], names: list[str], noun: str) -> Iterator[pd.DataFrame]:
    while True:
        numbers, text = list[int](), list[str]()  # A flat list spares the garbage collector.
        for number, row in islice(rows, CELLS_AT_ONCE // len(names) + 1):
            numbers.append(number)
            text += row
        if not numbers:
            return
        grid = np.array(text, object).reshape(len(numbers), -1)
        yield pd.DataFrame(grid, pd.Index(np.array(numbers), name=noun), names, dtype=object)


def _parse(chunks: Iterator[pd.DataFrame], layout: Layout, units: dict[str, str]) -> Table:
    """The first rows that show it settle how numbers and times are written."""
    parts, mark, clock = list[pd.DataFrame](), "", None
    for chunk in chunks:
        if not parts and layout.time and cells.is_clock(chunk[layout.time]):
            clock = layout.time
        plain = [name for name in layout.measured if name != clock]
        mark = mark or cells.decimal_mark(chunk[plain])
        part: dict[str, object] = {name: cells.numbers(chunk[name], mark or ".") for name in plain}
        if clock:
            part[clock] = cells.clock_seconds(chunk[clock])
        if layout.label in chunk and layout.label not in part:
            part[layout.label] = cells.labels(chunk[layout.label])
        parts.append(pd.DataFrame(part, chunk.index))
    if not parts:
        raise ValueError("it has no rows below its header")
    table = pd.concat(parts)
    if clock:
        table[clock] = cells.elapsed(table[clock].to_numpy())
    return Table(table, units | ({clock: "s"} if clock else {}))
