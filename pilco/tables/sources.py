"""The reader for each kind of file."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pilco.tables.arrays import WIDEST, from_arrays
from pilco.tables.layout import HEAD, Layout, Table, check_length
from pilco.tables.rows import Row, from_rows
from pilco.tables.text import from_text

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, ArrayLike] | pd.DataFrame | np.ndarray

_LOADMAT = """
import pickle, sys, scipy.io
pickle.dump(scipy.io.loadmat(sys.argv[1], simplify_cells=True), sys.stdout.buffer)
"""


def read_table(source: Source, layout: Layout) -> Table:
    """Read a file according to its suffix, or else columns by name."""
    if not isinstance(source, str | os.PathLike):
        return from_arrays(source, layout)
    path = Path(source)
    readers = {".npy": _numpy, ".npz": _numpy, ".mat": _matlab, ".xlsx": _excel, ".xlsm": _excel}
    if (reader := readers.get(path.suffix.lower())) is None:
        return from_text(path, layout)
    with path.open("rb") as file:
        return reader(file, layout)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """These libraries raise errors of nearly any class on a damaged file."""
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"it cannot be read as {kind}: {' '.join(str(error).split()):.200}"
        ) from None


def _numpy(file: IO[bytes], layout: Layout) -> Table:
    with _reading("NumPy's arrays of numbers or text"):
        loaded = np.load(file)
        arrays = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    return from_arrays(arrays, layout)


def _matlab(file: IO[bytes], layout: Layout) -> Table:
    """SciPy reads it in a process of its own, because some damaged files crash its reader."""
    loaded = subprocess.run([sys.executable, "-Pc", _LOADMAT, file.name], capture_output=True)
    if loaded.returncode:
        cause = loaded.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "damaged"
        raise ValueError(f"it cannot be read as what MATLAB saves with -v7: {cause:.200}")
    variables = pickle.loads(loaded.stdout)
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    return from_arrays(named, layout, matlab=True)


def _excel(file: IO[bytes], layout: Layout) -> Table:
    """The one sheet that has the columns."""
    from openpyxl import load_workbook

    with _reading("an Excel workbook"):
        book = load_workbook(file, read_only=True, data_only=True)
    with closing(book):
        headers = {sheet: _header(sheet, layout) for sheet in book.worksheets}
        counts = {sheet: layout.count(names) for sheet, (_, names) in headers.items()}
        if not counts:
            raise ValueError("it has no sheet")
        complete = [sheet.title for sheet in counts if counts[sheet] == len(layout.required)]
        if complete[1:]:
            raise ValueError(f"the sheets {complete} all have the columns; give each its own file")
        number, names = headers[sheet := max(counts, key=counts.__getitem__)]
        rows = (row for row in _cells(sheet, len(names)) if row[0] > number and any(row[1]))
        return from_rows((number, names), rows, layout, "row")


def _header(sheet: Any, layout: Layout) -> Row:
    rows = (row for row in islice(_cells(sheet, WIDEST), HEAD) if any(row[1]))
    number, names = max(rows, key=lambda row: layout.count(row[1]), default=(1, [""]))
    return number, names[: max(k for k, name in enumerate(names, 1) if name or k == 1)]


def _cells(sheet: Any, width: int) -> Iterator[Row]:
    with _reading("an Excel workbook"):
        sheet.reset_dimensions()  # Some programs state too few rows.
        for number, row in enumerate(sheet.iter_rows(max_col=width, values_only=True), 1):
            check_length(number)
            yield number, ["" if cell is None else str(cell).strip() for cell in row]
