"""Whether runs differ in nothing but their seeds, so that their mean means something."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

CLEARLY = 7.0  # standard errors: chance does not reach this, even among thousands of runs
QUANTILES = 1000  # that stand for a Gaussian start


def check_alike(runs: Mapping[Path, dict[str, Any]]) -> None:
    """Refuse the runs, given by their settings, unless they are all alike."""
    described = {folder: _described(folder, settings) for folder, settings in runs.items()}
    first = next(iter(described), Path())
    recorded: dict[str, tuple[Path, str]] = {}  # for each setting, the first run that has it
    for folder, (settings, _) in described.items():
        recorded = {name: (folder, value) for name, value in settings.items()} | recorded
    for folder, (settings, start) in described.items():
        for name, (source, usual) in recorded.items():
            if settings.get(name) != usual and (name in settings or _matters(name, usual)):
                found = settings.get(name, "absent")
                raise _unlike(source, folder, f"{name} is {usual:.60} and {found:.60}")
        if difference := _start_difference(described[first][1], start):
            raise _unlike(first, folder, difference)


def _matters(name: str, value: str) -> bool:
    """Whether a run that lacks this setting is of another kind, and not just of another version.

    Versions add and drop the options of an algorithm or a model, and options that are unused.
    """
    option = name.startswith(("algorithm.", "model.")) and not name.endswith(".kind")
    return not option and value != "null"


def _unlike(one: Path, other: Path, difference: str) -> ValueError:
    return ValueError(
        f"{one} and {other} differ in more than their seed, so have no mean: {difference}"
    )


def _described(folder: Path, settings: dict[str, Any]) -> tuple[dict[str, str], np.ndarray]:
    """The settings as text by dotted names, and apart from them a sample (n, size) of the start."""
    problem = dict(settings["problem"])
    try:
        start = problem.pop("start")
        if "samples" in start:
            sample = np.array(start["samples"], float)
        else:
            quantiles = stats.norm.ppf((np.arange(QUANTILES) + 0.5) / QUANTILES)
            sample = np.outer(quantiles, np.sqrt(np.diagonal(start["cov"]))) + start["mean"]
        sample = sample.reshape(len(sample), -1)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the start of the run in {folder} is damaged: {error!r}") from None
    return dict(_leaves(settings | {"seed": None, "problem": problem})), sample


def _leaves(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, json.dumps(value, sort_keys=True)


def _start_difference(one: np.ndarray, other: np.ndarray) -> str:
    """A start may be estimated from seeded resets, so its moments need agree only within noise."""
    if one.shape[1] != other.shape[1]:
        return "their starts have different sizes"
    both = np.concatenate([one, other])
    centre, rounding = both.mean(0), 1e-6 * abs(both).max(0)
    for a, b in ((one, other), (abs(one - centre), abs(other - centre))):
        error = np.sqrt(a.var(0) / len(a) + b.var(0) / len(b))
        for i in np.flatnonzero(abs(a.mean(0) - b.mean(0)) > CLEARLY * error + rounding):
            spreads = (f"{x[:, i].mean():.3g} ± {x[:, i].std():.2g}" for x in (one, other))
            return f"entry {i} starts at " + " and at ".join(spreads)
    return ""
