"""What the policy search minimises."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from pilco.costs import Cost
from pilco.gaussian import Gaussian
from pilco.policies import Frame, Policy
from pilco.prediction.propagators import MomentMatching, Propagator, Trajectories
from pilco.prediction.world import World


@dataclass(frozen=True)
class Objective:
    """The expected cost, summed over the horizon.

    Each step takes off `exploration` times the standard deviation of the cost. The optimisers see
    the sum as a multiple of `unit`, so that their tolerances do not depend on the cost's scale.
    """

    world: World
    cost: Cost
    horizon: int
    propagator: Propagator = MomentMatching()
    exploration: float = 0.0
    unit: float = 1.0

    def __call__(self, policy: Policy) -> Tensor:
        return self.score(self.predict(policy), policy.frame) / self.unit

    def of(self, policy: Policy) -> Callable[[Tensor], Tensor]:
        """The objective as a function of the parameter vector of a policy like this one."""
        return lambda vector: self(policy.at(vector))

    def predict(self, policy: Policy) -> Trajectories:
        return self.propagator(self.world, policy, self.horizon)

    def score(self, trajectories: Trajectories, frame: Frame) -> Tensor:
        actions = len(frame.low)
        blurred = trajectories if isinstance(trajectories, Gaussian) else None
        rows = trajectories.mean if isinstance(trajectories, Gaussian) else trajectories
        costs = self.cost.mean(blurred, actions) if blurred else self.cost.at(rows, actions)
        total = costs.sum() / len(costs)
        if self.exploration:
            within = self.cost.variance(blurred, actions).mean(0) if blurred else 0
            variance = costs.var(0, correction=0) + within
            total = total - self.exploration * variance.clamp_min(1e-12).sqrt().sum()
        return total
