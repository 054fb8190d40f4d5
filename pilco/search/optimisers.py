"""Improving one policy on one objective."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import torch

from pilco.policies import Policy
from pilco.search.objective import Objective
from pilco.utils.checks import Positive, check_fields
from pilco.utils.lbfgs import lbfgs, value_and_gradient


class Optimiser(Protocol):
    def __call__(self, goal: Objective, policy: Policy, evaluations: int) -> tuple[float, Policy]:
        """A better policy and its value, which is infinite if nothing finite was found."""


@dataclass(frozen=True)
class LBFGS:
    """For smooth objectives: moment matching, or particles on their fixed random numbers."""

    def __call__(self, goal: Objective, policy: Policy, evaluations: int) -> tuple[float, Policy]:
        best = lbfgs(goal.of(policy), policy.vector(), evaluations)
        return best.value, policy.at(best.point)


@dataclass(frozen=True)
class Adam:
    """Stochastic descent (Kingma and Ba 2015), on new particles at each step.

    Gradients are scaled to unit length, so that one that explodes is just another step. The rate
    falls to zero over the second half of the steps.
    """

    rate: Positive = 0.03

    def __post_init__(self) -> None:
        check_fields(self)

    def __call__(self, goal: Objective, policy: Policy, evaluations: int) -> tuple[float, Policy]:
        point, reseeded = policy.vector().clone(), getattr(goal.propagator, "reseeded", None)
        adam = torch.optim.Adam([point], betas=(0.9, 0.99), eps=1e-4, fused=True)
        for step in range(1, evaluations + 1):
            noisy = goal if reseeded is None else replace(goal, propagator=reseeded(step))
            if (result := value_and_gradient(noisy.of(policy), point)) is not None:
                point.grad = torch.nn.functional.normalize(result[1], dim=0, eps=1e-300)
                adam.param_groups[0]["lr"] = self.rate * min(1, 2 * (1 - step / (evaluations + 1)))
                adam.step()
        result = value_and_gradient(goal.of(policy), point)
        return (math.inf, policy) if result is None else (result[0], policy.at(point.detach()))
