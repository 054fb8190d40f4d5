"""Two ways to take a learner's steps: compiled on a table, or through any environment."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
from numba.extending import register_jitable

from mbrl.arrays import Floats, Ints
from mbrl.compiling import compile_for
from mbrl.numbering import first_action
from mbrl.randomness import Random, Seed
from mbrl.table import Table

NO_ACTION = -1
Reader = Callable[[Any], Any]


class Step(NamedTuple):
    """One transition. States are indices, or vectors for learners that use features."""

    state: Any
    action: int
    reward: float
    next_state: Any
    terminated: bool  # the next state is worth nothing
    last: bool  # the episode stops here, by termination or by a time limit


class Learner(Protocol):
    """A part (see `mbrl.compiling`) that chooses actions and learns from what follows."""

    def act(self, state: Any) -> int: ...
    def observe(self, step: Step) -> None: ...


class Sampler:
    """Runs whole batches of steps on a table without leaving compiled code."""

    def __init__(self, table: Table, learner: Learner, limit: float, seed: Seed) -> None:
        self.fixed = (learner, table, np.cumsum(table.start), float(limit), Random.seeded(seed))
        self.episode = (0, 0, 0.0)  # state, length, return
        self.loop = compile_for(
            _sample_steps, *self.fixed, self.episode, 0, np.zeros(0), np.zeros(0, dtype=np.int64)
        )

    def run(self, steps: int, returns: Floats, lengths: Ints) -> tuple[int, int, int]:
        """Stops after `steps`, or when `returns` is full.

        Gives the episodes finished, the steps taken, and the length of the episode under way.
        """
        finished, taken, self.episode = self.loop(
            *self.fixed, self.episode, steps, returns, lengths
        )
        return finished, taken, self.episode[1]


def _sample_steps(
    learner: Learner,
    table: Table,
    starts: Floats,
    limit: float,
    random: Random,
    episode: tuple[int, int, float],
    steps: int,
    returns: Floats,
    lengths: Ints,
) -> tuple[int, int, tuple[int, int, float]]:
    state, length, total = episode
    finished = taken = 0
    while taken < steps and finished < len(returns):
        if length == 0:
            state = _bisect(starts, random.random() * starts[-1])
        action = learner.act(state)
        next_state, reward, terminated = table.sample(state, action, random)
        length, total, taken = length + 1, total + reward, taken + 1
        last = terminated or length >= limit
        learner.observe(Step(state, action, reward, next_state, terminated, last))
        state = next_state
        if last:
            returns[finished], lengths[finished] = total, length
            length, total, finished = 0, 0.0, finished + 1
    return finished, taken, (state, length, total)


@register_jitable
def _bisect(cumulative: Floats, value: float) -> int:
    """`np.searchsorted(side="right")`, which takes Numba a second to compile."""
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= value else (low, middle)
    return low


class Stepper:
    """Steps any environment from Python, with one compiled call between steps.

    `read` turns an observation into the learner's state.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        learner: Learner,
        limit: float,
        generator: np.random.Generator,
        read: Reader,
    ) -> None:
        self.steps = _walk(env, learner, limit, int(generator.integers(2**31)), read)

    def run(self, steps: int, returns: Floats, lengths: Ints) -> tuple[int, int, int]:
        finished = taken = running = 0
        for taken, (last, running, total) in enumerate(self.steps, 1):
            if last:
                returns[finished], lengths[finished] = total, running
                finished, running = finished + 1, 0
            if taken == steps or (last and finished == len(returns)):
                break
        return finished, taken, running


def _walk(
    env: Any, learner: Learner, limit: float, seed: int, read: Reader
) -> Iterator[tuple[bool, int, float]]:
    """After each step: whether the episode is over, and its length and return so far."""
    first, state = first_action(env), read(env.reset(seed=seed)[0])
    advance = compile_for(_advance, learner, state, 0, 0.0, state, False, False)
    while True:
        action = advance(learner, state, NO_ACTION, 0.0, state, False, False)
        last, length, total = False, 0, 0.0
        while not last:
            observation, reward, terminated, truncated, _ = env.step(first + action)
            next_state, reward = read(observation), float(reward)
            if not math.isfinite(reward):
                raise ValueError(f"state {state}, action {action}: a reward is {reward}")
            length += 1
            total += reward
            last = terminated or truncated or length >= limit
            action = advance(learner, state, action, reward, next_state, terminated, last)
            state = next_state
            yield last, length, total
        state = read(env.reset()[0])


def _advance(
    learner: Learner,
    state: Any,
    action: int,
    reward: float,
    next_state: Any,
    terminated: bool,
    last: bool,
) -> int:
    if action != NO_ACTION:
        learner.observe(Step(state, action, reward, next_state, terminated, last))
    return NO_ACTION if last else learner.act(next_state)


def vector_reader(space: Any) -> Reader:
    size = math.prod(space.shape)

    def read(observation: Any) -> Floats:
        state = np.array(observation, dtype=float).reshape(size)
        if not math.isfinite(sum(state.tolist())):
            raise ValueError(f"the observation {observation} is not finite")
        return state

    return read
