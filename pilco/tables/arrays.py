"""Arrays by name as a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pilco.tables import cells
from pilco.tables.layout import Layout, Table, check_length

WIDEST = 1000  # columns in a matrix


def from_arrays(arrays: Any, layout: Layout, matlab: bool = False) -> Table:
    """`arrays` is a mapping, a DataFrame, a structured array or a matrix. See `_columns`."""
    found = list(_columns(arrays, "", matlab))
    places = layout.locate([name for name, _ in found], "its names")
    columns = {name: found[place][1] for name, place in places.items()}
    rows = columns[layout.required[0]].size
    check_length(rows)
    for name, values in columns.items():
        if values.shape != (rows,):
            raise ValueError(f"the column {name!r} has shape {values.shape}, not ({rows},)")
    units = {}
    for name in layout.measured:
        if name == layout.time and (seconds := _clock(columns[name], name)) is not None:
            columns[name], units[name] = seconds, "s"
        else:
            columns[name] = _numbers(columns[name], name)
    if layout.label in columns and columns[layout.label].dtype.kind not in "biuf":
        columns[layout.label] = cells.labels(_text(columns[layout.label], layout.label))
    return Table(pd.DataFrame(columns).rename_axis("row"), units)


def _columns(value: Any, name: str, matlab: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Fields go by their own names, however deep they lie.

    The columns of a matrix x go by their index as its language writes it: x[0] or x(1).
    Those of a matrix with no name are 0, 1 and so on. Its longer side is taken for the rows.
    """
    if fields := getattr(getattr(value, "dtype", None), "names", None):
        value = {field: value[field] for field in fields}
    if isinstance(value, Mapping | pd.DataFrame):
        for field, each in value.items():
            yield from _columns(each, str(field).strip(), matlab)
        return
    array = value if np.ma.isMaskedArray(value) else np.asarray(value)
    if array.ndim != 2 or not 0 < min(array.shape) <= WIDEST:
        yield name, array
    elif min(array.shape) == 1:
        yield name, array.ravel()
    else:
        for k, column in enumerate(array.T if len(array) >= array.shape[1] else array):
            yield f"{name}({k + 1})" if matlab else f"{name}[{k}]" if name else str(k), column


def _numbers(values: np.ndarray, name: str) -> cells.Array:
    if values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(float), np.nan)
    return cells.numbers(_text(values, name), ".")


def _clock(values: np.ndarray, name: str) -> cells.Array | None:
    """Seconds, if the values are dates, durations or clock times."""
    if values.dtype.kind in "mM" and values.size:
        return (values - np.nanmin(values)) / np.timedelta64(1, "s")
    if cells.is_clock(_text(values[:100], name)):
        return cells.elapsed(cells.clock_seconds(_text(values, name)))
    return None


def _text(values: np.ndarray, name: str) -> pd.Series:
    return pd.Series(list(map(str, values)), name=name, dtype=object).rename_axis("row")
