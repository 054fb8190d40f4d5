"""The times of the exported controller and of `pilco fit`, and learning through files."""

import timeit
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np

import pilco
from envs import Rig
from experiments.benchmarks import cartpole
from experiments.benchmarks.process import cost_of
from experiments.simulated_rig import LABORATORIES, exported, record_trial
from experiments.tasks import TASKS
from pilco.controller import controller
from pilco.gaussian import as_tensor
from pilco.policies import Frame

ROWS = 1_000_000


def measure(seeds: int) -> Iterator[str]:
    yield f"One call of the exported controller: {1e6 * controller_seconds():.1f} µs"
    with TemporaryDirectory() as scratch:
        for name, seconds, memory in long_logs(Path(scratch)):
            yield f"pilco fit, {ROWS:,} rows, {name}: {seconds:.1f} CPU s, {memory / 1e9:.2f} GB"
        for name, seed in product(LABORATORIES, range(seeds)):
            files = through_files(Path(scratch, f"{name}-{seed}"), seed, name)
            direct = [trial.success_rate for trial in TASKS[name].learn(seed).trials]
            yield f"Success on {name}, seed {seed}: {files} through files, {direct} directly"


def controller_seconds() -> float:
    """For an RBF policy of the default size on the cart-pole's observation."""
    rng, ones = np.random.default_rng(0), as_tensor(np.ones(5))
    places = as_tensor(rng.normal(size=(pilco.PILCO().bumps, 5)))
    policy = pilco.RBFPolicy.fresh(Frame((3,), -ones[:1], ones[:1], 0 * ones, ones), places, rng)
    act, observation = controller(policy.export()), rng.normal(size=4)
    return min(timeit.repeat(lambda: act(observation), number=100, repeat=100)) / 100


def long_logs(folder: Path) -> Iterator[tuple[str, float, int]]:
    """CPU seconds and peak bytes of the whole command, on a noisy cart-pole logged at 20 Hz."""
    table = cartpole.log(ROWS)
    for name, rows, sep, decimal in [
        ("plain", table, ",", "."),
        ("clock times and decimal commas", cartpole.with_clock(table), ";", ","),
    ]:
        rows.to_csv(folder / "long.csv", sep=sep, decimal=decimal, index=False)
        yield name, *cost_of(folder, "fit", "long.csv", *cartpole.LOG_FLAGS.split())


def through_files(folder: Path, seed: int, name: str) -> list[float | None]:
    """The exported controller's success rate after each trial, with a new process for each."""
    task, laboratory, logs, rates = TASKS[name], LABORATORIES[name], list[str](), []
    folder.mkdir()
    text = laboratory.task_file.format(seed=seed, horizon=laboratory.horizon)
    (folder / "task.toml").write_text(text)
    rig = SimpleNamespace(episode=partial(exported, folder / "run", name))
    if isinstance(task.plant, Rig):
        cost_of(folder, "next", "task.toml", "--out", "run")
    for index in range(task.trials or 0):
        logs.append(f"trial-{index}.csv")
        record_trial(folder / logs[-1], folder / "run", seed, index, name=name)
        cost_of(folder, "next", "task.toml", *logs, "--out", "run")
        rates.append(task.evaluate(rig, seed).success_rate)
    return rates
