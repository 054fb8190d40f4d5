"""SafePILCO (Polymenakos, Abate and Roberts 2019): no policy runs unless it is predicted safe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile

import numpy as np
import torch

from pilco.algorithms.base import Proposal
from pilco.algorithms.default import PILCO
from pilco.constraints import Constraint, Violation
from pilco.data import Episode
from pilco.models import GP, Model
from pilco.objective import Objective
from pilco.policies import Policy
from pilco.problem import whole
from pilco.propagators import Particles
from pilco.run import Run
from pilco.situation import Situation

LEAST_WEIGHT, MOST_WEIGHT = 3.0, 27.0  # as multiples of the range of costs seen
TAMINGS = 0.7, 0.45
MOST_DOUBT = 4.0


@dataclass(frozen=True)
class SafePILCO:
    """The search minimises the cost plus a weight times each step's chance of a violation.

    A gate then admits the best candidate whose risk is within the limit. If that is not among the
    best two, the weight grows and the search goes on. The last accepted policy must pass the gate
    again, under the new model; if nothing passes, the trial has no policy and the first
    controller runs.

    Args:
        risk: The most that the chance of any violation in an episode may be.
        search: The algorithm that supplies the candidates.
        simulations: Episodes on the model from which a risk is estimated.
    """

    constraints: Sequence[Constraint]
    risk: float = 0.05
    search: PILCO = PILCO(evaluations=80)
    simulations: int = 1000

    def __post_init__(self) -> None:
        if not self.constraints or not all(isinstance(c, Constraint) for c in self.constraints):
            raise ValueError(f"SafePILCO needs a list of constraints, not {self.constraints}")
        if not 3 / whole("simulations", self.simulations, 1) < self.risk < 1:
            raise ValueError(
                f"the risk must be under 1, and {self.simulations} simulations can vouch only for "
                f"one above {3 / self.simulations:g}, not {self.risk}"
            )

    def default_model(self) -> Model:
        """Far from its data a plain GP forgets that actions have an effect, and so finds every
        policy unsafe. One that is linear in all inputs is too sure of itself there."""
        return GP(linear="actions", inducing=300)

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        situation = replace(situation, guides=_unlearned(situation.run))
        problem, trials, search = situation.problem, situation.run.trials, self.search
        violation, scale = Violation(self.constraints), situation.cost_range() or 1.0
        forecast = Objective(situation.world, problem.cost, problem.horizon, Particles(seed=1))
        weight = max(LEAST_WEIGHT, trials[-1].details["weight"] / 3 if trials else 0)
        risk = cache(partial(self.predicted_risk, situation))

        def passes(policy: Policy) -> bool:
            return risk(policy) <= self.risk

        def refined(policies: list[Policy], weight: float, doubt: float) -> list[Policy]:
            wary = replace(situation, world=situation.world.varied(doubt))
            aim = (problem.cost + weight * scale * violation).blended(search.widening)
            return search.refine(wary, aim, policies)

        def ranking(*policies: Policy) -> list[Policy]:
            """The wider cost tells a policy that nears the goal from one that merely stays safe."""
            return search.rehearse(situation, problem.cost.blended(search.widening), [*policies])

        # With more than a light penalty from the outset, the search settles for doing nothing.
        bold = search.explore(situation, problem.cost + scale * violation, rng)
        # Timid episodes have seen little of what there is to gain, so the forecast counts too.
        hoped = problem.cost.at(Proposal.of(bold[0], forecast).prediction, problem.actions)
        scale = max(scale, float(hoped.median(0).values.max() - hoped.median(0).values.min()))
        field = dict.fromkeys([*refined(bold[:2], weight, 1), *bold, situation.previous])
        ranked = ranking(*filter(None, field))
        if not any(map(passes, ranked[:2])):
            weight, best = min(3 * weight, MOST_WEIGHT), ranked[0]
            safest = next(filter(passes, ranked), best.tamed(0))
            wary = refined([best, safest], weight, _doubt(situation, best))
            tamed = [each.tamed(share) for each in (best, *wary) for share in TAMINGS]
            ranked = ranking(*ranked, *wary, *tamed)

        rejected = list(takewhile(lambda each: not passes(each), ranked))
        policy = next(iter(ranked[len(rejected) :]), None)
        details = {"weight": weight} | ({"risk": risk(policy)} if policy else {})
        if rejected and policy in (None, situation.previous):
            details["rejected_risk"] = min(map(risk, rejected))
        return Proposal.of(policy or ranked[0], forecast, **details)._replace(policy=policy)

    @torch.no_grad()
    def predicted_risk(self, situation: Situation, policy: Policy) -> float:
        """An upper estimate of the chance that an episode breaks a constraint at any step."""
        problem = situation.problem
        world = situation.world.varied(_doubt(situation, policy))
        rows = Particles(self.simulations, seed=2)(world, policy, problem.horizon)
        unsafe = Violation(self.constraints).broken(rows, problem.actions)
        unsafe |= ~rows.isfinite().all(-1)
        count = int(unsafe.any(1).sum())  # The bound is about two standard errors above it.
        return min(1.0, (count + 2 * math.sqrt(count + 1) + 1) / len(rows))


def _unlearned(run: Run) -> list[Episode]:
    """The episodes that no learned policy drove: earlier data, and the first controller's."""
    learned = {trial.episodes for trial in run.trials if trial.policy is not None}
    return [episode for k, episode in enumerate(run.episodes) if k not in learned]


@torch.no_grad()
def _doubt(situation: Situation, policy: Policy) -> float:
    """How many times the model's variance counts for a policy.

    Far from the data it rests on lengthscales that were fitted elsewhere, and is too small. Far
    means a standard deviation over three times that at the data.
    """
    world, problem = situation.world, situation.problem
    rows = Particles(32, seed=3)(world, policy, problem.horizon + 1).cpu()
    states, actions = rows[:, :-1, world.coordinates.encoded], rows[:, 1:, -problem.actions :]
    there = world.model.predict(torch.cat([states, actions], 2).flatten(0, 1))[1].sqrt().mean(0)
    here = world.model.predict(situation.data.inputs)[1].sqrt().mean(0)
    return float((there / here / 3).nan_to_num(0).max().clamp(1, MOST_DOUBT))
