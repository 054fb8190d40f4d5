"""How time and memory grow with the data, on random transitions of the cart-pole."""

import resource
import sys
import time
from collections.abc import Iterator

import numpy as np
import torch

import pilco
from experiments.benchmarks import cartpole
from pilco.search.objective import Objective
from pilco.search.situation import Situation
from pilco.utils.lbfgs import value_and_gradient
from pilco.utils.threads import one_blas_thread


def peak_memory() -> int:
    """Of this process so far, in MB."""
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit


def _fitted(model: pilco.GP, transitions: int) -> tuple[Situation, float]:
    episodes, began = cartpole.episodes(transitions), time.process_time()
    situation = cartpole.situation(model, episodes)
    return situation, time.process_time() - began


def measure() -> Iterator[str]:
    """Lines of results, in CPU seconds on one thread."""
    with one_blas_thread():
        rng = np.random.default_rng(0)
        situation, _ = _fitted(pilco.GP(), 40)
        policy = pilco.PILCO(starts=1, evaluations=1).improve(situation, rng).policy  # Warms up.
        assert isinstance(policy, pilco.Policy)
        situation, _ = _fitted(pilco.Classic().default_model(), 1000)
        objective = Objective(situation.world, situation.problem.cost, 100)
        value_and_gradient(objective.of(policy), policy.vector())
        peak = peak_memory()
        yield f"An exact GP of 1,000 points over 100 steps, with gradient: peak memory {peak} MB"

        for transitions in (300, 3000):
            situation, fit = _fitted(pilco.GP(), transitions)
            began = time.process_time()
            policy = pilco.PILCO().improve(situation, rng).policy
            search = time.process_time() - began
            yield f"{transitions:,} transitions: fit {fit:.1f} s, search {search:.1f} s"

        assert isinstance(policy, pilco.Policy)
        with torch.no_grad():
            sparse, exact = (
                Objective(each.world, each.problem.cost, each.problem.horizon)(policy)
                for each in (situation, _fitted(pilco.GP(tolerance=None), 3000)[0])
            )
        yield f"That policy's cost by moment matching: {sparse:.3f}; by the exact GP: {exact:.3f}"
