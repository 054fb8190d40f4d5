"""When a learning episode has so clearly left its plan that the rest would teach little."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from pilco.coordinates import Coordinates, wrap
from pilco.gaussian import as_tensor
from pilco.policies import TrackingPolicy
from pilco.runs.run import Run
from pilco.search.limits import Envelope, envelope
from pilco.search.problem import Problem

ASTRAY = 1.0  # radians from a tracker's plan

Lost = Callable[[int, np.ndarray], bool]  # given a step of the environment, and its observation


def watch(problem: Problem, run: Run) -> Lost | None:
    """For the next episode. Only a tracker has a plan, unless the plan is to stay at the start."""
    if not run.episodes:
        return None
    check: Lost
    if not problem.rewarded and (limits := envelope(problem, problem.scores(run.episodes))):
        check = partial(_fallen, limits)
    elif run.trials and isinstance(policy := run.trials[-1].policy, TrackingPolicy):
        check = partial(_astray, policy, run.structure.coordinates)
    else:
        return None
    return lambda step, seen: not step % problem.repeat and check(step // problem.repeat, seen)


def _fallen(limits: Envelope, step: int, seen: np.ndarray) -> bool:
    return any((seen[entry] - low) % math.tau >= high - low for entry, low, high in limits)


def _astray(policy: TrackingPolicy, coordinates: Coordinates, step: int, seen: np.ndarray) -> bool:
    """Whether some angle is far from each of the policy's plans."""
    planned = policy.references[min(step, len(policy.references) - 1)]
    planned = planned * policy.frame.scale + policy.frame.origin
    angles = coordinates.states(as_tensor(seen))[coordinates.turning]
    far = torch.zeros(len(planned), dtype=torch.bool)
    for angle, (sin, cos) in zip(angles, coordinates.waves, strict=True):
        far |= wrap(angle - planned[:, sin].atan2(planned[:, cos])).abs() > ASTRAY
    return bool(far.all())
