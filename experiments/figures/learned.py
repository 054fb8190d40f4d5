"""Tables made from a folder of runs, laid out as TASK/ALGORITHM/seed-N."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from envs.links import Array
from experiments.figures.tables import Source, current_commit
from experiments.plots.prediction import band
from experiments.results.likeness import check_alike
from experiments.results.manifest import Record, records
from experiments.sweep import Plan, run_all
from experiments.sweep.attempt import FAILURE, trials_in
from experiments.sweep.plan import format_seeds
from experiments.tasks import TASKS
from pilco import Cost, Run, load
from pilco.coordinates import Coordinates
from pilco.gaussian import as_tensor
from pilco.runs.manifest import MANIFEST, read_manifest

log = logging.getLogger(__name__)

COMMIT = "COMMIT"  # beside a sweep's runs: the commits that they were made with


@dataclass(frozen=True)
class Sweep:
    """The finished runs of one task and algorithm. Their numbers come from the manifests alone."""

    path: Path
    trials: int | None  # None if the task has a budget of steps
    records: dict[int, list[Record]]  # by seed
    commit: str
    short: Sequence[int] = ()  # the seeds that have failed, or not yet finished

    @property
    def task(self) -> str:
        return self.path.parent.name

    @property
    def algorithm(self) -> str:
        return self.path.name

    @property
    def last(self) -> int:
        """The index of the first seed's last trial."""
        return len(self.records[min(self.records)]) - 1

    def first(self) -> "Sweep":
        """Only the lowest seed, so that nobody picks the example."""
        seed = min(self.records)
        return replace(self, records={seed: self.records[seed]}, short=())

    @cached_property
    def example(self) -> Run:
        return load(self.path / f"seed-{min(self.records)}")

    def source(self) -> Source:
        seeds = format_seeds([*self.records, *self.short])
        command = f"pilco sweep {self.task} --algorithm {self.algorithm} --seeds {seeds}"
        command += f" --trials {self.trials}" if self.trials else ""
        command += f" --out RUNS/{self.task}/{self.algorithm}"
        source = {"command": command, "seeds": format_seeds(self.records), "commit": self.commit}
        return source | ({"unfinished": format_seeds(self.short)} if self.short else {})


def _budget(task: str) -> int | None:
    return TASKS[task].options.get("steps") if task in TASKS else None


def read_sweep(path: Path) -> Sweep | None:
    """A sweep's length is the one that most of its runs have. Longer runs are cut to it.

    Under a budget of steps, runs differ in their trials, and are finished once they have spent it.
    """
    found = {each.parent for name in (MANIFEST, FAILURE) for each in path.glob(f"seed-*/{name}")}
    seeds = dict(sorted((int(each.name.removeprefix("seed-")), each) for each in found))
    saved = {seed: read_manifest(at) for seed, at in seeds.items() if (at / MANIFEST).exists()}
    lengths = Counter(len(run["trials"]) for run in saved.values() if run["trials"])
    if not lengths:
        return None
    budget = _budget(path.parent.name)
    trials = None if budget else max(lengths, key=lambda length: (lengths[length], length))

    def finished(made: list[dict[str, Any]]) -> bool:
        return len(made) >= trials if trials else any(each["steps"] == budget for each in made)

    if not (runs := {seed: run for seed, run in saved.items() if finished(run["trials"])}):
        return None
    check_alike({seeds[seed]: run["settings"] for seed, run in runs.items()})
    if short := sorted(seeds.keys() - runs.keys()):
        log.warning(f"Left out of {path}, as unfinished: seeds {format_seeds(short)}")
    commits = (path / COMMIT).read_text().split() if (path / COMMIT).exists() else ["unknown"]
    rows = {seed: records(run["settings"], run["trials"][:trials]) for seed, run in runs.items()}
    return Sweep(path, trials, rows, " ".join(dict.fromkeys(commits)), short)


def learn_missing(table: pd.DataFrame, folder: Path) -> None:
    """Repeat the runs that a table was made from, except those that the folder has."""
    for (task, algorithm), rows in table.groupby(["task", "method"]):
        path, trials = folder / task / algorithm, int(rows["trial"].max())
        seeds = rows["seed"].unique().tolist()
        plan = Plan(task, seeds, [algorithm], trials=None if _budget(task) else trials)
        jobs = {each: job for each, job in plan.jobs(path).items() if trials_in(each) < trials}
        if jobs:
            log.warning(f"Learning {len(jobs)} runs in {path}")
            path.mkdir(parents=True, exist_ok=True)
            with (path / COMMIT).open("a") as file:
                file.write(f"\n{current_commit()}\n")
        for each, failure in run_all(jobs):
            if failure:
                log.warning(f"{each} failed: {failure.reason}")


def learning(sweep: Sweep) -> pd.DataFrame:
    """The columns of `records`."""
    return pd.DataFrame([row for rows in sweep.records.values() for row in rows])


def _tested(sweep: Sweep, index: int) -> tuple[dict[str, float], Array, Array, Array]:
    """A policy of the first seed: which it is, and its tests' times, observations and actions."""
    seed, run = min(sweep.records), sweep.example
    trial = run.trials[index]
    assert trial.policy is not None
    _, seen, acted = TASKS[sweep.task].test(trial.policy, seed)
    problem = run.settings["problem"]
    times = problem["step"] / problem["repeat"] * np.arange(1, seen.shape[1] + 1)
    return (
        {"seed": seed, "trial": index + 1, "experience": run.experience(trial)},
        times,
        seen,
        acted,
    )


def predictions(sweep: Sweep) -> pd.DataFrame:
    """The first and the last policy, on the model and in its test episodes.

    Columns: seed, trial, experience, source, quantity, episodes, and those of `band`.
    """
    parts, task, run = [], TASKS[sweep.task], sweep.example
    assert isinstance(task.cost, Cost)
    for index in sorted({0, sweep.last}):
        keys, times, seen, acted = _tested(sweep, index)
        augmented = Coordinates(seen.shape[-1], tuple(task.angles)).augment(as_tensor(seen))
        real = torch.cat([augmented, as_tensor(acted)], -1)
        for source, rows in {"Predicted": run.trials[index].prediction, "Real": real}.items():
            values = {
                "angle": rows[..., task.angles[0]],
                "cost": task.cost.at(rows, acted.shape[-1]),
            }
            parts += [
                band(times, each).assign(**keys, source=source, quantity=name, episodes=len(rows))
                for name, each in values.items()
            ]
    return pd.concat(parts)


def episodes(sweep: Sweep, count: int) -> pd.DataFrame:
    """The first test episodes of the last policy, if there is one.

    Columns: seed, trial, experience, episode, time, and the observation as x0, x1 and so on.
    """
    if sweep.example.trials[sweep.last].policy is None:
        return pd.DataFrame()
    keys, times, seen, _ = _tested(sweep, sweep.last)
    return _rows(keys, times, seen[:count])


def first_trial(sweep: Sweep) -> pd.DataFrame:
    """The random episode, and a test of the policy learned from it. Columns: as in `episodes`."""
    keys, times, seen, _ = _tested(sweep, 0)
    return _rows(keys, times, np.stack([sweep.example.episodes[0].observations[1:], seen[0]]))


def _rows(keys: dict[str, float], times: Array, seen: Array) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(keys | {"episode": k, "time": times}).join(pd.DataFrame(rows).add_prefix("x"))
        for k, rows in enumerate(seen.round(3))
    )
