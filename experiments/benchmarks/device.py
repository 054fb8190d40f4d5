"""A GPU beside the processor, on random transitions of the cart-pole."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

import pilco
from experiments.benchmarks import cartpole
from pilco.search.objective import Objective
from pilco.search.proposing import frame_for
from pilco.utils.lbfgs import value_and_gradient
from pilco.utils.threads import one_blas_thread

CASES: list[tuple[str, int, pilco.MomentMatching | pilco.Particles]] = [
    *(("Moment matching", points, pilco.MomentMatching()) for points in (160, 1000, 2000)),
    *((f"{count:,} particles", 500, pilco.Particles(count)) for count in (32, 1024)),
]


def _timed(objective: Objective, policy: pilco.Policy) -> tuple[float, Tensor]:
    """The median of three, after a warm-up. The gradient comes back, so the device has finished."""
    times = []
    for _ in range(4):
        began = time.perf_counter()
        result = value_and_gradient(objective.of(policy), policy.vector())
        times.append(time.perf_counter() - began)
    if result is None:
        raise ValueError("the rollout to be timed is not finite")
    return statistics.median(times[1:]), result[1]


def measure(device: str) -> Iterator[str]:
    """A Markdown table of the time for a value and gradient, with an exact GP."""
    yield f"| Prediction | Points | One core, compiled | `{device}` | Gradients differ by |"
    yield "|---|--:|--:|--:|--:|"
    with one_blas_thread():
        for name, points, propagator in CASES:
            model = pilco.GP(tolerance=None, symmetry=False)
            situation = cartpole.situation(model, cartpole.episodes(points))
            world, rng = situation.world, np.random.default_rng(0)
            policy = pilco.RBFPolicy.fresh(
                frame_for(situation), situation.data.inputs[:40, :-1], rng
            )
            here = Objective(world, situation.problem.cost, situation.problem.horizon, propagator)
            there = replace(here, world=world.on(device))
            (ours, wanted), (theirs, found) = (_timed(each, policy) for each in (here, there))
            times = f"{1000 * ours:,.0f} ms | {1000 * theirs:,.0f} ms"
            gap = (found - wanted).norm() / wanted.norm()
            yield f"| {name} | {points:,} | {times} | {gap:.0e} |"
