"""A GPU beside the processor, on random transitions of the cart-pole."""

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
from pilco.utils.threads import each, one_blas_thread

STARTS = 6
# The points of an exact GP, or None for the default model, which has only a mechanism.
CASES: list[tuple[int | None, pilco.MomentMatching | pilco.Particles]] = [
    *((points, pilco.MomentMatching()) for points in (None, 160, 320, 1000, 2000)),
    *((500, pilco.Particles(count)) for count in (32, 1024)),
]


def _timed(objective: Objective, policy: pilco.Policy, starts: int) -> tuple[float, Tensor]:
    """The best time for each start, and the gradient. The first tries record the steps."""
    times = []
    for _ in range(4):
        began = time.perf_counter()
        points = [policy.vector()] * starts
        result, *_ = each(lambda x: value_and_gradient(objective.of(policy), x), points, starts)
        times.append(time.perf_counter() - began)
    if result is None:
        raise ValueError("the rollout to be timed is not finite")
    return min(times) / starts, result[1]


def measure(device: str) -> Iterator[str]:
    """A Markdown table of the time for a value and gradient."""
    heads = f"One core | `{device}` | Each of {STARTS} starts on it | Gradients differ by"
    yield f"| Prediction | Model | {heads} |\n|---|---|--:|--:|--:|--:|"
    with one_blas_thread():
        for points, propagator in CASES:
            exact = pilco.GP(tolerance=None, symmetry=False)
            model = exact if points else pilco.PILCO().default_model()
            situation = cartpole.situation(model, cartpole.episodes(points or 40))
            world, rng = situation.world, np.random.default_rng(0)
            places = situation.data.inputs[:40, :-1]
            policy = pilco.RBFPolicy.fresh(frame_for(situation), places, rng)
            here = Objective(world, situation.problem.cost, situation.problem.horizon, propagator)
            there = replace(here, world=world.on(device))
            ours, wanted = _timed(here, policy, 1)
            (alone, _), (together, found) = (_timed(there, policy, n) for n in (1, STARTS))
            count = getattr(propagator, "count", None)
            cells = [
                f"{count:,} particles" if count else "Moment matching",
                f"{points:,} points" if points else "The mechanism",
                *(f"{1000 * seconds:,.0f} ms" for seconds in (ours, alone, together)),
                f"{(found - wanted).norm() / wanted.norm():.0e}",
            ]
            yield f"| {' | '.join(cells)} |"
