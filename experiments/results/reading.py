"""Saved runs and other packages' CSV files as one table, with a row for each policy."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from experiments.results.likeness import check_alike
from experiments.results.manifest import FAILURE, Record, records
from pilco.runs.manifest import MANIFEST, read_manifest
from pilco.tables import Layout, read_table

if TYPE_CHECKING:
    from pilco import Run

log = logging.getLogger(__name__)

METRICS = "success", "cost"


def trial_rows(run: Run) -> pd.DataFrame:
    """Columns: seed, trial, unit, experience, success, cost, predicted_cost, risk, unsafe."""
    rows = records(run.settings, [vars(trial) for trial in run.trials])
    numbers = "experience", "success", "cost", "predicted_cost", "risk", "unsafe"
    table = pd.DataFrame(rows, columns=["seed", "trial", "unit", *numbers])
    return table.astype(dict.fromkeys(numbers, float))


def read_results(
    paths: Sequence[Path], metric: str = "success", separator: str | None = None
) -> pd.DataFrame:
    """Columns: method, seed, experience, unit, failed and the metric.

    Folders are searched for runs. The runs in the seed-N folders of one parent are a method, and
    any other run is a method of its own. A seed with no result has one row, with NaN.
    `separator` is that of the CSV files. Default: as their headers suggest.
    """
    if metric not in METRICS:
        raise ValueError(f"there is no metric {metric!r}; choose from {', '.join(METRICS)}")
    methods: dict[Path, dict[Path, None]] = {}
    for path in map(Path.resolve, paths):
        if path.is_file():
            methods[path] = {}
            continue
        found = {file.parent for name in (MANIFEST, FAILURE) for file in path.rglob(name)}
        if not found:
            raise ValueError(f"{path} is neither a CSV file nor a folder with runs in it")
        for folder in sorted(found):
            method = folder.parent if re.fullmatch(r"seed-\d+", folder.name) else folder
            methods.setdefault(method, {})[folder] = None

    swept = [method for method, folders in methods.items() if folders]
    base = os.path.commonpath([method.parent for method in swept]) if swept else ""
    tables = [
        _read_runs(path.relative_to(base).as_posix(), list(folders), metric)
        if folders
        else read_csv(path, metric, separator)
        for path, folders in methods.items()
    ]
    names = pd.Series([name for table in tables for name in table["method"].unique()])
    for name in names[names.duplicated()]:
        raise ValueError(f"two of the sources have a method called {name!r}")
    table = pd.concat(tables, ignore_index=True)
    units = set(table["unit"].dropna()) or {"s"}
    if len(units) > 1:
        raise ValueError("some runs count experience in seconds and others in steps")
    if table[metric].isna().all():
        hint = "; without test episodes, compare the cost" * (metric == "success")
        raise ValueError(f"none of the runs has a measured {metric}{hint}")
    return table.assign(unit=units.pop())


def _read_runs(method: str, folders: Sequence[Path], metric: str) -> pd.DataFrame:
    rows, lengths, settings = [], set(), dict[Path, Record]()
    for number, folder in enumerate(folders):
        failed, trials = (folder / FAILURE).exists(), list[Record]()
        try:
            manifest = read_manifest(folder)
        except (ValueError, OSError):
            if not failed:
                raise
        else:
            settings[folder] = manifest["settings"]
            lengths.add(len(trials := records(settings[folder], manifest["trials"])))
        measured = [trial for trial in trials if trial[metric] is not None] or [{}]
        rows += [trial | {"method": method, "seed": number, "failed": failed} for trial in measured]
    check_alike(settings)
    if len(lengths) > 1:
        log.warning(
            f"The runs of {method} have from {min(lengths)} to {max(lengths)} trials. "
            "A shorter one counts with its last policy."
        )
    table = pd.DataFrame(rows, columns=["method", "seed", "experience", "unit", "failed", metric])
    return table.astype({"experience": float, metric: float})


def read_csv(path: Path, metric: str, separator: str | None = None) -> pd.DataFrame:
    """Results in the columns method, seed, experience and the metric."""
    try:
        layout = Layout([metric, "seed"], "experience", "method", separator=separator)
        table = read_table(path, layout).values
        keys, values = table[["method", "seed", "experience"]], table[metric]
        faults = {
            "the method, seed or experience is missing": keys.isna().any(axis=1),
            "the method's name is not UTF-8 text; save the file as CSV in UTF-8": [
                r"\udc" in str(name) for name in table["method"]
            ],
            "the experience must be finite and not negative": ~keys["experience"].between(0, 1e300),
            "an earlier line has the same method, seed and experience": keys.duplicated(),
            "success must be a share from 0 to 1, not a percentage": (metric == "success")
            & ((values < 0) | (values > 1)),
            f"the {metric} is infinite": np.isinf(values),
        }
        for fault, rows in faults.items():
            for line in table.index[rows][:1]:
                raise ValueError(f"{table.index.name} {line}: {fault}")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return table.assign(unit=None, failed=False)
