"""The problem that a Gymnasium environment poses."""

import inspect
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit
from torch import Tensor

from pilco.costs import Cost
from pilco.gaussian import Gaussian, Numbers
from pilco.learning.spaces import Spaces
from pilco.policies import Interface
from pilco.search.problem import Problem
from pilco.structure import Structure
from pilco.utils.checks import whole

log = logging.getLogger(__name__)

RESETS = 256  # to estimate the start distribution
RESETS_ON_RESUMING = 16  # to see whether it has changed
LONGEST_PLAN = 100  # control steps, unless the user sets `repeat`
LIFETIME = 3  # horizons for which a policy is rehearsed, if the time limit allows


def pose(
    env: gym.Env,
    cost: Cost | Callable[..., Tensor] | None,
    angles: Sequence[int],
    horizon: int | None,
    start: Gaussian | Numbers,
    repeat: int | None = None,
    sensor_noise: Numbers | None = None,
    structure: Structure | None = None,
    interface: Interface | None = None,
) -> Problem:
    """The arguments are those of `pilco.learn`."""
    spaces = Spaces(env)
    horizon, repeat = timing(env, horizon, repeat)
    size = start.size if isinstance(start, Gaussian) else np.shape(start)[-1]
    if size != spaces.size:
        raise ValueError(f"the start has {size} entries, but an observation has {spaces.size}")
    dt, limit = getattr(env.unwrapped, "dt", None), time_limit(env)
    lifetime = min(limit or LIFETIME * horizon, LIFETIME * horizon) // repeat
    return Problem(
        cost,
        start,
        spaces.low,
        spaces.high,
        horizon // repeat,
        angles,
        sensor_noise,
        step=dt * repeat if dt and cost is not None else None,
        repeat=repeat,
        structure=structure,
        interface=interface or spaces.interface,
        environment=description(env),
        lifetime=lifetime if cost is None else None,
    )


def timing(env: gym.Env, horizon: int | None, repeat: int | None) -> tuple[int, int]:
    """The environment's steps in an episode, within its time limit, and in a control step."""
    limit = time_limit(env)
    if horizon is None and limit is None:
        raise ValueError("the environment has no time limit, so give the horizon in steps")
    horizon = whole("the horizon", limit if horizon is None else horizon, 1)
    if limit is not None and horizon > limit:
        log.warning("The horizon of %d steps is cut to the time limit of %d.", horizon, limit)
        horizon = limit
    return horizon, whole(
        "repeat", math.ceil(horizon / LONGEST_PLAN) if repeat is None else repeat, 1
    )


def time_limit(env: gym.Env) -> int | None:
    return min(_time_limits(env), default=None)


def _time_limits(env: gym.Env) -> Iterator[int]:
    if env.unwrapped is env and env.spec is not None and env.spec.max_episode_steps:
        yield env.spec.max_episode_steps
    while isinstance(env, gym.Wrapper):
        if isinstance(env, TimeLimit):
            yield env._max_episode_steps  # Its `spec` has this only if it is registered.
        env = env.env


def resets(env: gym.Env, rng: np.random.Generator, count: int = RESETS) -> np.ndarray:
    """First observations (count, size)."""
    spaces, seeds = Spaces(env), rng.integers(2**31, size=count).tolist()
    return np.array([spaces.observed(env.reset(seed=seed)[0], "after a reset") for seed in seeds])


def check_same_start(saved: np.ndarray, env: gym.Env, rng: np.random.Generator) -> None:
    """Refuse an environment whose resets are plainly not those (n, size) of the saved run."""
    now = resets(env, rng, RESETS_ON_RESUMING)
    if now.shape[1] != saved.shape[1]:
        raise ValueError(f"the run has observations of size {saved.shape[1]}, not {now.shape[1]}")
    if np.array_equal(now, saved[: len(now)]):  # These had the same seeds.
        return
    slack = 1e-6 * np.abs(saved).max(0) + 1e-300
    moved = np.abs(now.mean(0) - saved.mean(0)) > 1.5 * saved.std(0) + slack
    ratio = (now.std(0) + slack) / (saved.std(0) + slack)
    for entry in np.flatnonzero(moved | (ratio > 3) | (ratio < 1 / 3)):
        raise ValueError(
            f"the run cannot go on with another environment: entry {entry} started at "
            f"{saved[:, entry].mean():.3g} ± {saved[:, entry].std():.3g}, and now starts at "
            f"{now[:, entry].mean():.3g} ± {now[:, entry].std():.3g}"
        )


def description(env: gym.Env) -> dict[str, Any]:
    """What can be seen of the plant without running it: its class, and the keywords it was
    registered with or the real numbers that it was made with."""
    plant = env.unwrapped
    own = [
        kind for kind in type(plant).__mro__ if issubclass(kind, gym.Env) and kind is not gym.Env
    ]
    names = inspect.signature(type(plant)).parameters
    numbers = {name: _real_numbers(getattr(plant, name, None)) for name in names}
    keywords = plant.spec.kwargs.items() if plant.spec else ()
    return (
        {"kind": own[-1].__name__ if own else "Env"}
        | {name: value for name, value in keywords if type(value) in (int, float, bool)}
        | {name: value for name, value in numbers.items() if value is not None}
    )


def _real_numbers(value: Any, nested: bool = False) -> Any:
    """The value as plain data, or None. A lone integer is more often a count than a constant."""
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: _real_numbers(getattr(value, each.name), True) for each in fields(value)}
    if isinstance(value, tuple):
        return [_real_numbers(each, True) for each in value]
    real = isinstance(value, float | np.floating) or (nested and isinstance(value, int))
    return float(value) if real and math.isfinite(value) else None
