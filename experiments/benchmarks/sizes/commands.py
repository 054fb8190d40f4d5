"""The commands, in this process and so without their start-up. Searches are cut short."""

import io
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from experiments.benchmarks import cartpole
from experiments.benchmarks.cartpole import SHORT
from experiments.benchmarks.sizes.case import Case
from experiments.cli import app
from experiments.rig.simulated import TASK, record_trial

Call = Callable[[], object]

SHORT_FLAGS = " ".join(f"--set {name}={value}" for name, value in SHORT.items())
PENDULUM = """
from dataclasses import replace
from envs import PLANTS
from experiments.tasks import swing_up

task = swing_up(replace(PLANTS["pendulum"], steps={steps}), radius=0.2, trials=1)
"""


def _command(line: str) -> Call:
    """NEW stands for a folder that each call gets afresh."""

    def call() -> None:
        words = [mkdtemp(dir=".") if word == "NEW" else word for word in line.split()]
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
            failed = app(words, standalone_mode=False)
        if failed:
            raise RuntimeError(f"pilco {line} failed: {printed.getvalue()}")

    return call


def _pendulum(steps: int) -> str:
    (path := Path(f"pendulum_{steps}.py")).write_text(PENDULUM.format(steps=steps))
    return f"{path}:task"


def _learn(steps: int) -> Call:
    return _command(f"learn {_pendulum(steps)} --algorithm classic --out NEW")


def _sweep(runs: int) -> Call:
    return _command(f"sweep {_pendulum(4)} --seeds 1-{runs} {SHORT_FLAGS} --workers 1 --out NEW")


def _on_runs(line: str, folder: str, runs: int) -> Call:
    for seed in range(runs):
        cartpole.save_run(Path(folder, f"seed-{seed}"), 4, seed)
    return _command(line)


def _rerun(runs: int) -> Call:
    folder = ",".join(f"{name}={value}" for name, value in SHORT.items())
    return _on_runs(f"sweep cartpole --seeds 0-{runs - 1} {SHORT_FLAGS} --out .", folder, runs)


def _on_run(line: str, trials: int) -> Call:
    cartpole.save_run(Path("run"), trials)
    return _command(line)


def _compare_csv(seeds: int) -> Call:
    """Five methods with 200 results for each seed, as a model-free learner's log has."""
    keys = {"method": list("ABCDE"), "seed": range(seeds), "experience": range(200)}
    index = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    pd.DataFrame({"success": np.random.default_rng(0).random(len(index))}, index).to_csv(
        "other.csv"
    )
    return _command("compare other.csv")


def _fit(rows: int) -> Call:
    cartpole.log(rows).to_csv("log.csv", index=False)
    return _command(f"fit log.csv {cartpole.LOG_FLAGS}")


def _next(logs: int) -> Call:
    search = "[search]\nstarts = 1\nevaluations = 1\n"
    Path("task.toml").write_text(TASK.format(seed=0, horizon=40) + search)
    names = [f"{seed}.csv" for seed in range(logs)]
    for seed, name in enumerate(names):
        record_trial(Path(name), Path(), seed, index=0)
    return _command(f"next task.toml {' '.join(names)} --out NEW")


def _discrete(episodes: int) -> Call:
    return _command(f"discrete dyna-maze --episodes {episodes}")


_FIGURE = "figures success --runs runs --tables runs --out NEW"

CASES = [
    Case("pilco learn (one classic trial)", "steps", 4, _learn),
    Case("pilco sweep (tiny runs)", "runs", 2, _sweep),
    Case("pilco sweep (all finished)", "runs", 20, _rerun),
    Case("pilco compare", "runs", 20, partial(_on_runs, "compare ours", "ours")),
    Case("pilco compare (CSV, 1,000 rows a seed)", "seeds", 20, _compare_csv),
    Case("pilco report", "trials", 4, partial(_on_run, "report run")),
    Case(
        "pilco figures success --runs",
        "runs",
        20,
        partial(_on_runs, _FIGURE, "runs/cartpole/pilco"),
    ),
    Case("pilco fit", "rows", 400, _fit),
    Case("pilco next (short search)", "logs", 2, _next),
    Case("pilco export", "trials", 4, partial(_on_run, "export run")),
    Case("pilco discrete", "episodes", 200, _discrete),
]
