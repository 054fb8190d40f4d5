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
from pilco.learning.environment import pose
from pilco.learning.episodes import Recording
from pilco.policies import Controller
from pilco.runs.storage import Writer
from pilco.search.situation import Situation

TASK = TASKS["cartpole"]
SHORT = {"algorithm.evaluations": 1, "algorithm.starts": 1}
LOG_FLAGS = "--time t --state x,v,omega,theta --angle theta --action force --step 0.05"


def problem(horizon: int = TASK.horizon) -> pilco.Problem:
    return pose(TASK.make_env(), TASK.cost, TASK.angles, horizon, TASK.options["start"], repeat=1)


def episode(act: Controller, seed: int, steps: int = TASK.horizon) -> pilco.Episode:
    played = Recording().play(TASK.make_env(), act, steps, seed).episode(repeat=1)
    assert played is not None
    return played


def episodes(transitions: int, seed: int = 0) -> list[pilco.Episode]:
    """Random ones."""
    rng = np.random.default_rng(seed)
    lengths = [min(TASK.horizon, left) for left in range(transitions, 0, -TASK.horizon)]
    return [episode(lambda _: rng.uniform(-10, 10), seed + k, n) for k, n in enumerate(lengths)]


def situation(model: pilco.Model, data: list[pilco.Episode]) -> Situation:
    """This fits the model."""
    return replace(Situation.fitted(problem(), model, data), threads=1)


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
    copies = [
        replace(run.trials[0], episodes=k, steps=40 * k, experience=4.0 * k)
        for k in range(1, trials + 1)
    ]
    settings = run.settings | {"seed": seed}
    with closing(Writer(folder)) as writer:
        writer.save(pilco.Run(settings, run.versions, trials * run.episodes, copies))


@cache
def _one_trial() -> pilco.Run:
    with TemporaryDirectory() as scratch:
        return Job("cartpole", trials=1, settings=SHORT).run(Path(scratch))
