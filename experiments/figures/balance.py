"""The discrete learners on `cartpole-balance`, under the same test as the continuous ones.

figures/README.md says how their cells, forces and settings were chosen.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd

import mbrl
from envs import PLANTS
from envs.discrete import Discretize
from envs.links import Array
from experiments.tasks import TASKS

TASK, STEP = TASKS["cartpole-balance"], PLANTS["cartpole-balance"].step
CHECKPOINTS = 1, 2, 4, 8, 16, 32, 64, 128, 256  # seconds of experience


class Contender(NamedTuple):
    learn: Callable[..., mbrl.Result]
    spins: Sequence[float]  # cuts between cells, in rad/s
    tilts: Sequence[float]  # cuts between cells, in degrees from upright
    force: float  # the actions are ± this, in N


def _tuned(learn: Callable[..., mbrl.Result], epsilon: float, **more: Any) -> Any:
    return partial(learn, exploration=mbrl.epsilon_greedy(epsilon), **more)


_FEW, _MORE = (-0.3, 0.3), (-0.9, -0.3, 0.3, 0.9)
CONTENDERS = {
    "dyna-q": Contender(_tuned(mbrl.dyna_q, 0.1, gamma=0.8), _MORE, [0], 2),
    "prioritized-sweeping": Contender(
        _tuned(mbrl.prioritized_sweeping, 0.02, gamma=0.8), _MORE, [0], 1.5
    ),
    "q-learning": Contender(_tuned(mbrl.q_learning, 0, gamma=0.7, alpha=0.2), _FEW, [0], 2),
    "boxes": Contender(partial(mbrl.boxes, decay=0.9, optimism=2), _FEW, [-6, 0, 6], 1.5),
}


class _FallsCost(gym.Wrapper[Any, Any, Any, Any]):
    """The reward is -1 for a fall and 0 otherwise, so values that start at 0 are optimistic."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, fallen, finished, info = self.env.step(action)
        return observation, -float(fallen), fallen, finished, info


class _Lookup(NamedTuple):
    env: Discretize
    policy: tuple[int, ...]

    def episode(self) -> Callable[[Array], Array]:
        return lambda seen: self.env.actions[self.policy[self.env.observation(seen)]]


def _curve(contender: Contender, seed: int, checkpoints: Sequence[float]) -> dict[float, float]:
    """At each checkpoint, the success rate of the greedy policy after the last whole episode."""
    cuts: list[Any] = [[], [], contender.spins, np.pi + np.radians(contender.tilts)]
    env = Discretize(_FallsCost(TASK.make_env()), cuts, actions=[-contender.force, contender.force])
    history: list[mbrl.Result] = []
    steps = round(checkpoints[-1] / STEP)
    contender.learn(env, steps=steps, callback=history.append, every=1, seed=seed)

    @cache
    def success(policy: tuple[int, ...]) -> float:
        outcomes, *_ = TASK.test(_Lookup(env, policy), seed)
        assert TASK.succeeded is not None
        return float(np.mean([*map(TASK.succeeded, outcomes)]))

    return {
        seconds: success(tuple(earlier[-1].policy))
        for seconds in checkpoints
        if (earlier := [each for each in history if each.steps <= round(seconds / STEP)])
    }


def discrete_balance(
    seeds: Sequence[int], checkpoints: Sequence[float] = CHECKPOINTS
) -> pd.DataFrame:
    """Columns: method, seed, experience, success."""
    rows = [
        (method, seed, *point)
        for method, contender in CONTENDERS.items()
        for seed in seeds
        for point in _curve(contender, seed, checkpoints).items()
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "experience", "success"])
