"""Other people's environments, by their Gymnasium IDs, and how a policy is scored on them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

import pilco
from experiments.task import Task
from pilco.learning.environment import time_limit
from pilco.learning.episodes import Recording
from pilco.learning.pace import USUAL_LIMIT

TEST_EPISODES = 10
STEPS = 1000  # the budget of an environment that has no target here


class Target(NamedTuple):
    total_reward: float  # the mean return of test episodes
    steps: int  # of the environment, within which to reach it


TARGETS = {
    "CartPole-v1": Target(475, 300),
    "InvertedPendulum-v5": Target(950, 200),
    "InvertedDoublePendulum-v5": Target(9100, 1500),
    "Reacher-v5": Target(-5, 1500),
    "Pendulum-v1": Target(-200, 400),
    "dm_control/cartpole-swingup-v0": Target(800, 3000),
}


def make_env(name: str, **keywords: Any) -> gym.Env:
    """`gym.make`, which finds dm_control's environments through Shimmy."""
    if name.startswith("dm_control/"):
        if not (find_spec("shimmy") and find_spec("dm_control")):
            raise ValueError(f'{name} needs the extra "dm_control": pip install ".[dm_control]"')
        name = f"shimmy:{name}"
    try:
        return gym.make(name, **keywords)
    except gym.error.Error as error:
        raise ValueError(f"Gymnasium cannot make {name}: {error}") from None


@dataclass(frozen=True)
class RewardTask(Task):
    """The learner is told nothing but its budget. `horizon` only bounds a test episode."""

    test_episodes: ClassVar = TEST_EPISODES

    def evaluate(self, policy: Any, seed: int, repeat: int | None = None) -> pilco.Evaluation:
        """The mean return of fresh episodes. Its negative is the real cost."""
        total = mean_return(self.record(policy, seed))
        return pilco.Evaluation(None, -total, total_reward=total)

    def learn(self, seed: int = 0, **keywords: Any) -> pilco.Run:
        settings = {"evaluate": partial(self.evaluate, seed=seed), **self.options, **keywords}
        with closing(self.make_env()) as env:
            return pilco.learn(env, seed=seed, **settings)


def mean_return(recordings: Sequence[Recording]) -> float:
    return float(np.mean([sum(map(float, each.rewards)) for each in recordings]))


def is_environment(name: str) -> bool:
    return name in gym.registry or name.startswith("dm_control/")


def reward_task(name: str) -> RewardTask:
    with closing(make_env(name)) as env:
        limit = time_limit(env) or USUAL_LIMIT
    steps = TARGETS[name].steps if name in TARGETS else STEPS
    return RewardTask(partial(make_env, name), None, limit, trials=None, options={"steps": steps})
