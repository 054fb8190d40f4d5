"""Two plants of 12 entries and 4 actions, with episodes of 100 steps."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

import pilco
from experiments.benchmarks.scale import peak_memory
from pilco.utils.threads import one_blas_thread

Array = NDArray[np.float64]
Step = Callable[[Array, Array], Array]  # on batches of states and actions

ENTRIES, ACTIONS, STEPS, START_SD, SENSOR_SD = 12, 4, 100, 0.1, 0.01


def _masses(states: Array, actions: Array) -> Array:
    """Six in a row between two walls, on springs that stiffen. The actions push the first four."""
    places, speeds = np.split(states, 2, 1)
    for _ in range(10):
        stretch = np.diff(places, prepend=0, append=0)
        forces = np.diff(stretch + stretch**3) - 0.3 * speeds + np.pad(actions, ((0, 0), (0, 2)))
        speeds = speeds + 0.01 * forces
        places = places + 0.01 * speeds
    return np.hstack([places, speeds])


_WEIGHTS = default_rng(0).normal(0, 0.4, (ENTRIES + ACTIONS, ENTRIES))


def _neurons(states: Array, actions: Array) -> Array:
    """No mechanism: each entry decays towards a saturating function of all the inputs."""
    return 0.8 * states + 0.2 * np.tanh(np.hstack([states, 2 * actions]) @ _WEIGHTS)


PLANTS: dict[str, Step] = {"Six masses": _masses, "Twelve neurons": _neurons}


def problem(step: Step) -> pilco.Problem:
    """To bring the first four entries to where one constant action holds them."""
    goal = np.zeros((1, ENTRIES))
    for _ in range(10 * STEPS):
        goal = step(goal, np.full((1, ACTIONS), 0.5))
    start = pilco.Gaussian(np.zeros(ENTRIES), START_SD**2 * np.eye(ENTRIES))
    limits = np.ones(ACTIONS)
    return pilco.Problem(pilco.SaturatingCost(goal[0, :4], 0.5), start, -limits, limits, STEPS)


def episodes(
    step: Step, count: int, act: Callable[[Array], Array] | None = None
) -> list[pilco.Episode]:
    """Under a policy that takes a batch of observations, or else under random actions."""
    rng = default_rng(count)
    states, actions = rng.normal(0, START_SD, (count, ENTRIES)), []
    seen = [rng.normal(states, SENSOR_SD)]
    for _ in range(STEPS):
        actions.append(act(seen[-1]) if act else rng.uniform(-1, 1, (count, ACTIONS)))
        states = step(states, actions[-1])
        seen.append(rng.normal(states, SENSOR_SD))
    return [*map(pilco.Episode, np.stack(seen, 1), np.stack(actions, 1))]


def measure(transitions: Sequence[int]) -> Iterator[str]:
    """A Markdown table of one trial of the default on each plant, in CPU seconds on one thread."""
    yield "| Plant | Transitions | Fit | Search | Peak memory | Cost left |"
    yield "|---|--:|--:|--:|--:|--:|"
    for count, (name, step) in product(transitions, PLANTS.items()):
        task, data, algorithm = problem(step), episodes(step, -(-count // STEPS)), pilco.PILCO()
        began = time.process_time()
        situation = pilco.Situation.fitted(task, algorithm.default_model(), data)
        fitted = time.process_time()
        with one_blas_thread():
            policy: Any = algorithm.improve(replace(situation, threads=1), default_rng(0)).policy
        times = f"{fitted - began:.0f} s | {time.process_time() - fitted:.0f} s"
        ours, random = (np.mean(task.scores(e).totals) for e in (episodes(step, 10, policy), data))
        yield f"| {name} | {count:,} | {times} | {peak_memory():,} MB | {ours / random:.0%} |"
