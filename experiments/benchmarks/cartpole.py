"""Inputs of any size for the benchmarks: episodes, logs and saved runs of the cart-pole."""

from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pilco
from envs import PLANTS
from experiments.job import Job
from experiments.tasks import TASKS
from pilco.environment import pose, run_episode
from pilco.situation import Situation
from pilco.storage import Writer

TASK = TASKS["cartpole"]
SHORT = {"algorithm.evaluations": 1, "algorithm.starts": 1}
LOG_FLAGS = "--time t --state x,v,omega,theta --angle theta --action force --step 0.05"


def problem(horizon: int = TASK.horizon) -> pilco.Problem:
    start, rng = TASK.options["start"], np.random.default_rng(0)
    return pose(TASK.make_env(), TASK.cost, TASK.angles, horizon, 1, start, None, rng)


def episodes(transitions: int) -> list[pilco.Episode]:
    env, rng = TASK.make_env(), np.random.default_rng(0)
    lengths = [min(TASK.horizon, left) for left in range(transitions, 0, -TASK.horizon)]
    return [
        run_episode(env, lambda _: rng.uniform(-10, 10), problem(length), seed)
        for seed, length in enumerate(lengths)
    ]


def situation(model: pilco.Model, data: list[pilco.Episode]) -> Situation:
    """This fits the model."""
    return Situation.after(pilco.Run({}, {}, data), problem(), model, 1, "cpu")


def log(rows: int, length: int = 200) -> pd.DataFrame:
    """Noisy episodes of `length` rows at 20 Hz, in the columns of `LOG_FLAGS` and `episode`."""
    rng, links = np.random.default_rng(0), PLANTS["cartpole"].links
    actions = rng.uniform(-10, 10, (length, rows // length, 1))
    states = [np.zeros((rows // length, 4))]
    for action in actions[:-1]:
        states.append(links.advance(states[-1], action, 0.05))
    cells = np.concatenate([rng.normal(states, 0.01), actions], 2).swapaxes(0, 1).reshape(rows, 5)
    table = pd.DataFrame(cells, columns=["x", "v", "omega", "theta", "force"])
    return table.assign(t=0.05 * table.index, episode=table.index // length)


def with_clock(table: pd.DataFrame) -> pd.DataFrame:
    """The log with dates and times of day in the place of seconds."""
    return table.assign(
        t=pd.Timestamp("2025-03-04 09:00") + pd.to_timedelta(50 * table.index, "ms")
    )


def save_run(folder: Path, trials: int, seed: int = 0) -> None:
    """Save copies of one trial, with the settings `SHORT`, as a run."""
    run = _one_trial()
    copies = [replace(run.trials[0], episodes=k, steps=40 * k) for k in range(1, trials + 1)]
    settings = run.settings | {"seed": seed}
    with closing(Writer(folder)) as writer:
        writer.save(pilco.Run(settings, run.versions, trials * run.episodes, copies))


@cache
def _one_trial() -> pilco.Run:
    with TemporaryDirectory() as scratch:
        return Job("cartpole", trials=1, settings=SHORT).run(Path(scratch))
