"""Bringing tables up to date, and drawing figures from them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from experiments.figures.catalogue import FIGURES, Computed, Learned
from experiments.figures.layouts import NothingToDraw
from experiments.figures.learned import Sweep, learn_missing, read_sweep
from experiments.figures.tables import (
    TABLES,
    Source,
    current_commit,
    read_sources,
    read_table,
    write_table,
)
from experiments.sweep.plan import format_seeds

log = logging.getLogger(__name__)

Parts = dict[str, tuple[pd.DataFrame, Source]]  # a table's rows and their source, by algorithm


def make_figures(
    names: Sequence[str],
    out: Path,
    recompute: bool = False,
    runs: Path | None = None,
    tables: Path | None = None,
) -> Iterator[Path]:
    """Each file as it is written. The arguments are those of `pilco figures`."""
    for name in set(names) - FIGURES.keys():
        raise ValueError(f"there is no figure {name!r}; choose from {', '.join(FIGURES)}")
    if not (tables := tables or TABLES).is_dir():
        raise ValueError(f"there is no folder {tables}")
    if runs and not recompute and not any(runs.glob("*/*/seed-*")):
        raise ValueError(f"{runs} has no runs in the layout TASK/ALGORITHM/seed-N")
    figures = {name: FIGURES[name] for name in names or FIGURES}
    paths = {table: tables / table.file for figure in figures.values() for table in figure.tables}
    learned = [table for table in paths if isinstance(table, Learned)]

    if recompute:
        runs = runs or Path("runs", "figures")
        for path in filter(Path.exists, map(paths.__getitem__, learned)):
            learn_missing(read_table(path), runs)
        for name, figure in figures.items():
            for table in (each for each in figure.tables if isinstance(each, Computed)):
                paths[table] = _compute(table, name, out / "tables")
                yield paths[table]
    if runs:
        read = cache(read_sweep)
        for each in learned:
            if new := _from_runs(each, runs, read):
                _renew(paths[each], new, path := out / "tables" / each.file)
                paths[each] = path
                yield path

    for name, figure in figures.items():
        parts = [read_table(paths[each]) for each in figure.tables if paths[each].exists()]
        try:
            if not parts:
                raise NothingToDraw(f"{tables} has no table for it")
            rows = pd.concat(parts, ignore_index=True)
            yield from figure.save(partial(figure.draw, table=rows), out / name)
        except NothingToDraw as reason:
            if names:
                raise ValueError(f"{name} cannot be drawn, as {reason}") from None
            log.warning(f"Skipped {name}, as {reason}")


def _compute(table: Computed, figure: str, folder: Path) -> Path:
    source = {
        "command": f"pilco figures {figure} --recompute",
        "seeds": format_seeds(table.seeds) or "none",
        "commit": current_commit(),
    }
    rows = table.compute(table.seeds) if table.seeds else table.compute()
    write_table(folder / table.file, rows, [source])
    return folder / table.file


def _from_runs(table: Learned, runs: Path, read: Callable[[Path], Sweep | None]) -> Parts:
    """The parts of a table that there are runs for."""
    folders = [runs / table.task / name for name in table.examples]
    found = filter(None, map(read, folders or sorted((runs / table.task).glob("*/"))))
    return {
        sweep.algorithm: (rows.assign(task=sweep.task, method=sweep.algorithm), sweep.source())
        for sweep in (each.first() if table.examples else each for each in found)
        if len(rows := table.make(sweep))
    }


def _renew(earlier: Path, new: Parts, path: Path) -> None:
    """Write the new parts of a table, with the earlier one's for every other algorithm."""
    parts = dict(new)
    for source in read_sources(earlier) if earlier.exists() else []:
        name = source["command"].rpartition("/")[2]  # It ends with RUNS/TASK/ALGORITHM.
        rows = read_table(earlier).query("method == @name")
        latest, _ = parts.setdefault(name, (rows, source))
        if (has := latest["seed"].nunique()) < (had := rows["seed"].nunique()):
            log.warning(f"In {path}, the seeds of {name} fall from {had} to {has}")
    tables, sources = zip(*(parts[name] for name in sorted(parts)), strict=True)
    write_table(path, pd.concat(tables), sources)
