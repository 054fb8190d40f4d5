"""Text files: finding the header, and splitting the lines below it into rows of its width."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from pilco.tables.cells import is_number
from pilco.tables.layout import HEAD, MAX_ROWS, Layout, Table, check_length
from pilco.tables.rows import Row, from_rows

SEPARATORS = "\t;|,"  # the least likely to be part of a name first; with none, spaces separate
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
LONGEST_HEADER, SNIFFED = 100_000, 500  # characters


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def from_text(path: Path, layout: Layout) -> Table:
    # Bytes that are not UTF-8 do no harm in a title or a remark, and stay distinct in a label.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        header = _find_header([line[:LONGEST_HEADER] for line in islice(file, HEAD)], layout)
        file.seek(0)
        check_length(sum(1 for _ in islice(file, header.line, header.line + MAX_ROWS + 1)))
        file.seek(0)
        rows = _rows(islice(file, header.line, None), header, layout)
        fitted = _aligned if header.separator == " " else _separated
        return from_rows((header.line, header.names), fitted(rows, header), layout, "line")


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line], separator), [])]


def _separator(line: str, given: str | None) -> str:
    if given is not None:
        if len(given := SEPARATOR_NAMES.get(given, given)) != 1 or given in '"\r\n':
            raise ValueError(f"the separator must be one character, tab or space, not {given!r}")
        return given
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(line[:SNIFFED].strip(), SEPARATORS).delimiter
    except csv.Error:
        return " "


def _find_header(lines: list[str], layout: Layout) -> _Header:
    """The line that has the most of the wanted names."""
    if not "".join(lines).strip():
        raise ValueError("it is empty")
    if "\0" in lines[0]:
        raise ValueError("it is not UTF-8 text; save it as CSV in UTF-8")

    def merit(header: _Header) -> tuple[int, bool, bool]:
        # A title may mention every column, but it does so between spaces.
        found, spaced = layout.count(header.names), header.separator == " "
        return found, not spaced and len(header.names) > 1, found == len(header.names)

    candidates = []
    for number, line in enumerate(lines, 1):
        if not (line := line.removeprefix("#")).strip():
            continue
        separator = _separator(line, layout.separator)
        names = _split(line, separator)
        if separator == " ":
            names = _spaced_names(line, names, lines[number:])
        candidates.append(header := _Header(number, separator, names))
        if merit(header)[:2] == (len(layout.required), True):
            break
    return max(candidates, key=merit, default=_Header(1, " ", []))


def _spaced_names(line: str, words: list[str], below: list[str]) -> list[str]:
    """A single space is part of a name, if wider gaps give as many names as a row has cells."""
    names = [name.strip('"') for name in re.split(r"\s{2,}", line.strip())]
    first = next((cells for row in below if any(map(is_number, cells := row.split()))), [])
    return names if len(names) == len(first) else words


def _rows(lines: Iterable[str], header: _Header, layout: Layout) -> Iterator[Row]:
    """The rows that are not empty. A quoted cell may hold line breaks, but not other rows."""

    def is_row(line: str) -> bool:
        return sum(map(is_number, line.split(header.separator))) >= len(layout.numbers)

    def unclosed(line: int) -> ValueError:
        return ValueError(f'line {line}: a " opens a cell and is not closed; remove it')

    reader, end = _reader(lines, header.separator), header.line
    try:
        for cells in reader:
            line, end = end + 1, header.line + reader.line_num
            if end > line and sum(map(is_row, header.separator.join(cells).split("\n"))) > 1:
                raise unclosed(line)
            if any(cells):
                yield line, cells
    except csv.Error as error:
        if header.line + reader.line_num > end + 1:
            raise unclosed(end + 1) from None
        raise ValueError(f"line {end + 1}: {error}") from None


def _separated(rows: Iterator[Row], header: _Header) -> Iterator[Row]:
    """A row may leave out trailing remarks. One that lacks a number may have shifted: it is NaN."""
    first, width = list(islice(rows, HEAD)), len(header.names)
    ends = [
        max((k for k, c in enumerate(cells, 1) if is_number(c)), default=0) for _, cells in first
    ]
    least = median_low(ends or [0])
    for line, cells in chain(first, rows):
        if len(cells) == width:
            yield line, cells
        elif len(cells) < min(least, width) and any(map(is_number, cells)):
            yield line, ["nan"] * width
        elif any(cells[width:]):
            raise ValueError(f"line {line}: it has more cells than the header has names")
        else:
            yield line, [*cells, *[""] * (width - len(cells))]


def _aligned(rows: Iterator[Row], header: _Header) -> Iterator[Row]:
    """Spaces do not show which cell is missing. Only the last row may have been cut off."""
    width = len(header.names)
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif " ".join(cells).removeprefix("#").split() == " ".join(header.names).split():
            yield line, header.names
        elif len(cells) < width and next(rows, None) is None:
            yield line, ["nan"] * width
        else:
            raise ValueError(
                f"line {line}: it has {len(cells)} cells between spaces, but the header has "
                f"{width} names; write NaN for a missing cell, and quote text with a space in it"
            )
