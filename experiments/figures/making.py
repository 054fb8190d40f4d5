"""Bringing tables up to date, and drawing figures from them."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from experiments.figures.catalogue import FIGURES, Computed, Learned
from experiments.figures.layouts import NothingToDraw
from experiments.figures.learned import learn_missing, read_sweep
from experiments.figures.tables import TABLES, current_commit, read_table, write_table
from experiments.sweep.plan import format_seeds

log = logging.getLogger(__name__)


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
        for made, path in _from_runs(learned, runs, out / "tables"):
            paths[made] = path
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


def _from_runs(tables: Sequence[Learned], runs: Path, out: Path) -> Iterator[tuple[Learned, Path]]:
    """Write the tables that have runs."""
    read = cache(read_sweep)
    for table in tables:
        folders = [runs / table.task / name for name in table.examples]
        found = filter(None, map(read, folders or sorted((runs / table.task).glob("*/"))))
        sweeps = [sweep.first() if table.examples else sweep for sweep in found]
        parts = [table.make(s).assign(task=s.task, method=s.algorithm) for s in sweeps]
        if any(map(len, parts)):
            rows = pd.concat(filter(len, parts))
            write_table(out / table.file, rows, [sweep.source() for sweep in sweeps])
            yield table, out / table.file
