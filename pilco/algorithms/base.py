"""What the trial loop asks of an algorithm."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pilco.models import Model
from pilco.objective import Objective
from pilco.planner import Planner
from pilco.policies import Policy
from pilco.propagators import samples
from pilco.situation import Situation


class Proposal(NamedTuple):
    """The part of a `Trial` that the algorithm supplies."""

    policy: Policy | Planner | None
    prediction: Tensor
    predicted_cost: float
    details: dict[str, Any]

    @classmethod
    def of(cls, policy: Policy, forecast: Objective, **details: Any) -> Proposal:
        with torch.no_grad():
            trajectories = forecast.predict(policy)
            cost = forecast.score(trajectories, policy.frame)
        return cls(policy, samples(trajectories, 64), cost.item(), details)


class Algorithm(Protocol):
    """Two more members are optional.

    With `constraints`, it never gets a random episode, and its violations are counted.
    With `controller(situation)`, that drives the next episode in the place of the policy.
    """

    def default_model(self) -> Model:
        """The model to fit, unless the user brings one."""

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        """The next policy. It must depend on nothing but its arguments, so that runs resume."""
