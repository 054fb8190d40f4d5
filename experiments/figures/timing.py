"""The time for a rollout's value and gradient, against the amount of data."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from experiments.benchmarks import cartpole
from experiments.figures import torchrl_peer
from experiments.tasks import TASKS
from pilco import GP, Gaussian, MomentMatching, Policy, Problem, RBFPolicy
from pilco.data import Transitions, spread, transitions
from pilco.models.inference import inferred
from pilco.policies import Frame
from pilco.prediction.world import World
from pilco.search.objective import Objective
from pilco.structure import Structure
from pilco.utils.threads import one_blas_thread

log = logging.getLogger(__name__)

Rollout = Callable[[], Tensor]

TASK, BUMPS = TASKS["cartpole"], 10
PATHS = {  # whether the rollout is compiled, and the GP's tolerance
    "Plain PyTorch": (False, None),
    "Compiled": (True, None),
    "Compiled, informative points": (True, GP.tolerance),
}


@one_blas_thread()
def rollout_times(seeds: Sequence[int], episodes: Sequence[int] = (1, 2, 4, 8)) -> pd.DataFrame:
    """Processor time, the best of three. Columns: method, seed, points, seconds.

    The data is random cart-pole episodes. The GP does not mirror it, so `points` is what it holds.
    """
    if not torchrl_peer.installed():
        log.warning("TorchRL is left out of the timing; pip install torchrl botorch adds it")
    problem, rows = cartpole.problem(), []
    coordinates = problem.structure.coordinates
    for seed in seeds:
        rng, played = (
            np.random.default_rng(seed),
            cartpole.episodes(TASK.horizon * max(episodes), seed),
        )
        for data in (transitions(played[:count], coordinates) for count in episodes):
            for method, rollout in _rollouts(
                problem, data, inferred(problem.structure, played), rng
            ):
                rows.append((method, seed, len(data.inputs), _seconds(rollout)))
    return pd.DataFrame(rows, columns=["method", "seed", "points", "seconds"])


def _rollouts(
    problem: Problem, data: Transitions, structure: Structure, rng: np.random.Generator
) -> Iterator[tuple[str, Rollout]]:
    seen, starts = data.inputs[:, :-1], Gaussian.stack([TASK.options["start"]])
    frame = Frame(problem.angles, problem.low, problem.high, seen.mean(0), spread(seen))
    policy = RBFPolicy.fresh(frame, seen[rng.choice(len(seen), BUMPS, replace=False)], rng)
    gp = GP(symmetry=False, subset=160).fit(data.inputs, data.changes, structure)
    for method, (compiled, tolerance) in PATHS.items():
        gp.tolerance = tolerance
        world = World(problem.structure, gp.condition(data.inputs, data.changes), starts)
        objective = Objective(world, problem.cost, problem.horizon, MomentMatching(compiled))
        yield method, partial(_ours, objective, policy)
    if torchrl_peer.installed() and len(seen) <= torchrl_peer.MOST_POINTS:
        limit = problem.high.item()
        yield "TorchRL", torchrl_peer.torchrl_rollout(data, starts, limit, problem.horizon, BUMPS)


def _ours(objective: Objective, policy: Policy) -> Tensor:
    vector = policy.vector().requires_grad_()
    torch.autograd.grad(total := objective(policy.at(vector)), vector)
    return total


def _seconds(rollout: Rollout) -> float:
    times = []
    for _ in range(3):
        began = time.process_time()
        if not rollout().isfinite():
            raise ValueError("the rollout to be timed is not finite")
        times.append(time.process_time() - began)
    return min(times)
