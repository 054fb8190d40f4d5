"""The environments and learners that the command line knows by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import mbrl
from envs import discrete, games
from experiments.discrete.structured import STRUCTURED

ENVIRONMENTS: dict[str, Callable[[], gym.Env[Any, Any]]] = {
    "blocking-maze": discrete.blocking_maze,
    "boxes-cartpole": discrete.boxes_cartpole,
    "corridors": lambda: discrete.Maze(discrete.corridor_map(15, seed=0), step_reward=-1),
    "corner-gridworld": discrete.corner_gridworld,
    "dyna-maze": discrete.dyna_maze,
    "four-rooms": discrete.four_rooms,
    "gambler": discrete.gambler,
    "gridworld": lambda: gym.wrappers.TimeLimit(discrete.gridworld(), 100),
    "king-rook": games.KingRook,
    "maximisation-bias": discrete.MaximisationBias,
    "random-walk": discrete.random_walk,
    "shortcut-maze": discrete.shortcut_maze,
    "windy-gridworld": discrete.windy_gridworld,
}

PLANNERS: dict[str, Callable[..., mbrl.Result]] = {
    "dyna-q": mbrl.dyna_q,
    "dyna-q-plus": mbrl.dyna_q_plus,
    "prioritized-sweeping": mbrl.prioritized_sweeping,
}

LEARNERS: dict[str, Callable[..., mbrl.Result]] = {
    "q-learning": mbrl.q_learning,
    "sarsa": mbrl.sarsa,
    "expected-sarsa": mbrl.expected_sarsa,
    "double-q": mbrl.double_q_learning,
    "n-step-sarsa": mbrl.n_step_sarsa,
    "n-step-expected-sarsa": partial(mbrl.n_step_sarsa, expected=True),
    "tree-backup": mbrl.tree_backup,
    "q-sigma": mbrl.q_sigma,
    "sarsa-lambda": mbrl.sarsa_lambda,
    "q-lambda": mbrl.watkins_q_lambda,
    "naive-q-lambda": mbrl.naive_q_lambda,
    "peng-q-lambda": mbrl.peng_q_lambda,
    "tree-backup-lambda": mbrl.tree_backup_lambda,
    "monte-carlo": mbrl.monte_carlo,
    "off-policy-monte-carlo": mbrl.off_policy_monte_carlo,
    **PLANNERS,
    "boxes": mbrl.boxes,
}


# Gymnasium's cart-pole gives no bounds for its speeds, and twice the real ones for the rest.
CARTPOLE_LIMITS = np.array([2.4, 3, 0.21, 3])
TAXI = next(name for name in gym.registry if name.startswith("Taxi-"))  # its version changes


def make_env(name: str, bins: int = 10) -> gym.Env[Any, Any]:
    """One of `ENVIRONMENTS`, a maze in a text file, or a Gymnasium id, discretised if need be."""
    if name in ENVIRONMENTS:
        return ENVIRONMENTS[name]()
    if Path(name).is_file():
        return discrete.Maze.from_file(name)
    try:
        env = gym.make(name)
    except (gym.error.Error, ImportError) as error:
        raise ValueError(
            f"{name!r} is not a file or one of {', '.join(ENVIRONMENTS)}; Gymnasium says: {error}"
        ) from None
    if not isinstance(env.observation_space, gym.spaces.Box):
        return env
    if name.startswith("CartPole-"):
        return discrete.Discretize(env, bins, low=-CARTPOLE_LIMITS, high=CARTPOLE_LIMITS)
    return discrete.Discretize(env, bins)


def make_learner(
    name: str,
    env: gym.Env[Any, Any],
    gamma: float,
    alpha: float | None,
    epsilon: float | None,
    planning_steps: int,
) -> Callable[..., mbrl.History]:
    """One of `LEARNERS` or `STRUCTURED` for this environment, with those settings that it has."""
    if name not in (names := [*LEARNERS, *STRUCTURED]):
        raise ValueError(f"no algorithm is called {name!r}; choose from {', '.join(names)}")
    if name == "boxes":
        return partial(mbrl.boxes, env)
    settings: dict[str, Any] = {"gamma": gamma}
    if epsilon is not None:
        settings["exploration"] = mbrl.epsilon_greedy(epsilon)
    if alpha is not None and name not in ("hexq", "causal"):
        settings["alpha"] = alpha
    if name in PLANNERS:
        settings["planning_steps"] = planning_steps
    if name in STRUCTURED:
        learn, structure_of = STRUCTURED[name]
        return partial(learn, env, structure_of(env), **settings)
    return partial(LEARNERS[name], env, **settings)
