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
from experiments.simulated_rig import TASK, record_trial

Program = Callable[[list[str]], object]  # runs `pilco` on these words; true if it failed

SHORT_FLAGS = " ".join(f"--set {name}={value}" for name, value in SHORT.items())
PENDULUM = """
from dataclasses import replace
from envs import PLANTS
from experiments.tasks import swing_up

task = swing_up(replace(PLANTS["pendulum"], steps={steps}), radius=0.2, trials=1)
"""


def _prepare(program: Program, make: Callable[[int], str], size: int) -> Callable[[], None]:
    """NEW in a line stands for a folder that each call gets afresh."""
    line = make(size)

    def call() -> None:
        words = [mkdtemp(dir=".") if word == "NEW" else word for word in line.split()]
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
            failed = program(words)
        if failed:
            raise RuntimeError(f"pilco {line} failed: {printed.getvalue()}")

    return call


def _pendulum(steps: int) -> str:
    (path := Path(f"pendulum_{steps}.py")).write_text(PENDULUM.format(steps=steps))
    return f"{path}:task"


def _learn(steps: int) -> str:
    return f"learn {_pendulum(steps)} --algorithm classic --out NEW"


def _sweep(runs: int) -> str:
    return f"sweep {_pendulum(4)} --seeds 1-{runs} {SHORT_FLAGS} --workers 1 --out NEW"


def _on_runs(line: str, folder: str, runs: int) -> str:
    for seed in range(runs):
        cartpole.save_run(Path(folder, f"seed-{seed}"), 4, seed)
    return line


def _rerun(runs: int) -> str:
    folder = ",".join(f"{name}={value}" for name, value in SHORT.items())
    return _on_runs(f"sweep cartpole --seeds 0-{runs - 1} {SHORT_FLAGS} --out .", folder, runs)


def _on_run(line: str, trials: int) -> str:
    cartpole.save_run(Path("run"), trials)
    return line


def _compare_csv(seeds: int) -> str:
    """Five methods with 200 results for each seed, as a model-free learner's log has."""
    keys = {"method": list("ABCDE"), "seed": range(seeds), "experience": range(200)}
    index = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    pd.DataFrame({"success": np.random.default_rng(0).random(len(index))}, index).to_csv(
        "other.csv"
    )
    return "compare other.csv"


def _fit(rows: int) -> str:
    cartpole.log(rows).to_csv("log.csv", index=False)
    return f"fit log.csv {cartpole.LOG_FLAGS}"


def _next(logs: int) -> str:
    search = "[search]\nstarts = 1\nevaluations = 1\n"
    Path("task.toml").write_text(TASK.format(seed=0, horizon=40) + search)
    names = [f"{seed}.csv" for seed in range(logs)]
    for seed, name in enumerate(names):
        record_trial(Path(name), Path(), seed, index=0)
    return f"next task.toml {' '.join(names)} --out NEW"


def _discrete(episodes: int) -> str:
    return f"discrete dyna-maze --episodes {episodes}"


_FIGURE = "figures success --runs runs --tables runs --out NEW"

# Each function makes the input of a size, and returns the command line.
LINES: list[tuple[str, str, int, Callable[[int], str]]] = [
    ("pilco learn (one classic trial)", "steps", 4, _learn),
    ("pilco sweep (tiny runs)", "runs", 2, _sweep),
    ("pilco sweep (all finished)", "runs", 20, _rerun),
    ("pilco compare", "runs", 20, partial(_on_runs, "compare ours", "ours")),
    ("pilco compare (CSV, 1,000 rows a seed)", "seeds", 20, _compare_csv),
    ("pilco report", "trials", 4, partial(_on_run, "report run")),
    (
        "pilco figures success --runs",
        "runs",
        20,
        partial(_on_runs, _FIGURE, "runs/cartpole/pilco"),
    ),
    ("pilco fit", "rows", 400, _fit),
    ("pilco next (short search)", "logs", 2, _next),
    ("pilco export", "trials", 4, partial(_on_run, "export run")),
    ("pilco discrete", "episodes", 200, _discrete),
]


def cases(program: Program) -> list[Case]:
    return [
        Case(name, unit, size, partial(_prepare, program, make)) for name, unit, size, make in LINES
    ]
