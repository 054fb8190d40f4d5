"""The safety gate, which every policy of an algorithm with constraints has to pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pilco.coordinates import wrap
from pilco.costs import Constraint, Violation
from pilco.data import Episode, transitions
from pilco.policies import Policy
from pilco.prediction.propagators import Particles
from pilco.prediction.world import World
from pilco.search.situation import Proposal, Situation
from pilco.utils.checks import Count, Probability, check_fields

FAR = 3.0  # times the model's standard deviation at its data
MOST_INFLATION = 4.0


@dataclass(frozen=True)
class Gate:
    """Admits a policy only if its chance of any violation in an episode is at most `risk`."""

    constraints: Sequence[Constraint]
    risk: Probability = 0.05
    simulations: Count = 1000

    def __post_init__(self) -> None:
        check_fields(self)
        if not self.constraints or not all(hasattr(c, "broken") for c in self.constraints):
            raise ValueError(f"a gate needs a list of constraints, not {self.constraints}")
        if self.risk <= 3 / self.simulations:
            raise ValueError(
                f"{self.simulations} simulations can vouch only for a risk above "
                f"{3 / self.simulations:g}, not {self.risk}"
            )

    def screened(self, situation: Situation, proposal: Proposal) -> Proposal:
        """The proposal with its policy's risk, and without the policy if that is too high."""
        details = dict(proposal.details)
        if proposal.policy is None:
            return proposal
        risk = (
            details.pop("risk") if "risk" in details else self.estimate(situation, proposal.policy)
        )
        if risk <= self.risk:
            return proposal._replace(details=details | {"risk": risk})
        return proposal._replace(policy=None, details=details | {"rejected_risk": risk})

    @torch.no_grad()
    def estimate(self, situation: Situation, actor: Any) -> float:
        """An upper estimate of the chance that an episode breaks a constraint at any step.

        An actor that cannot be wired into a circuit, such as a planner, gives its own `risk_of`.
        """
        violation, problem = Violation(self.constraints), situation.problem
        if hasattr(actor, "risk_of"):
            return actor.risk_of(violation, situation.world)
        world = situation.world.varied(inflation(situation, actor))
        rows = Particles(self.simulations, seed=2, persistent=True)(world, actor, problem.horizon)
        unsafe = ~rows.isfinite().all(-1)
        for passed in _while_held(world, rows, problem.repeat):
            unsafe |= violation.broken(passed, problem.actions)
        count = int(unsafe.any(1).sum())  # The bound is about two standard errors above it.
        return min(1.0, (count + 2 * math.sqrt(count + 1) + 1) / len(rows))


def _while_held(world: World, rows: Tensor, repeat: int) -> Iterator[Tensor]:
    """The rows (count, steps, entries) at each step of the environment, by interpolation."""
    back = torch.cat([rows[:, :1], rows[:, :-1]], 1) - rows
    for entry, _ in world.structure.wraps or ():
        back[..., entry] = wrap(back[..., entry])
    return (world.reported(rows + k / repeat * back) for k in range(repeat))


@torch.no_grad()
def inflation(situation: Situation, policy: Policy) -> float:
    """How many times the model's variance counts for a policy.

    Far from the data it rests on lengthscales that were fitted elsewhere, and is too small.
    """
    world, problem = situation.world, situation.problem
    rows = Particles(32, seed=3)(world, policy, problem.horizon + 1).cpu()
    observations, actions = rows[..., : problem.size], rows[:, 1:, -problem.actions :]
    if not rows.isfinite().all():
        return MOST_INFLATION
    simulated = [Episode(*each) for each in zip(observations, actions, strict=True)]
    inputs = transitions(simulated, world.coordinates, world.structure.delay or 0).inputs
    there, here = (
        world.model.predict(x)[1].sqrt().mean(0) for x in (inputs, situation.data.inputs)
    )
    return float((there / here / FAR).nan_to_num(0).max().clamp(1, MOST_INFLATION))
