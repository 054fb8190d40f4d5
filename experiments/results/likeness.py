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
    """Refuse the runs, given by their settings, unless each is like the first."""
    described = {folder: _described(folder, settings) for folder, settings in runs.items()}
    first = next(iter(described), Path())
    for folder, (settings, start) in described.items():
        usual, usual_start = described[first]
        differences = [
            f"{name} is {usual.get(name, 'absent'):.60} and {settings.get(name, 'absent'):.60}"
            for name in usual | settings
            if usual.get(name) != settings.get(name)
        ]
        if difference := next(iter(differences), None) or _start_difference(usual_start, start):
            raise ValueError(
                f"{first} and {folder} differ in more than their seed, so have no mean: "
                + difference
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
