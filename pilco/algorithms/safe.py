"""SafePILCO (Polymenakos, Abate and Roberts 2019): no policy runs unless it is predicted safe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile

import numpy as np

from pilco.algorithms.default import PILCO
from pilco.costs import Constraint, Cost, CostSum, Violation
from pilco.data import Episode
from pilco.models import GP, Mechanism, Model
from pilco.policies import Policy
from pilco.prediction.propagators import Particles
from pilco.search.admitting import Gate, inflation
from pilco.search.optimisers import Adam
from pilco.search.rounds import Round, Search
from pilco.search.selecting import rehearsed
from pilco.search.situation import Proposal, Situation

WEIGHTS = 2.0, 6.0, 18.0  # of the penalty, as multiples of all that a step has to gain
# A Gaussian does not show the tails that break a constraint, so the last rounds use particles.
# Their steps are small, because a policy that is shaken out of a swing-up settles for rest.
PARTICLES, OPTIMISER, EFFORT = Particles(64, clip=5.0, persistent=True), Adam(rate=0.001), 1.5
TAMINGS = 0.7, 0.45  # shares of a rejected policy's map that are tried in its place


@dataclass(frozen=True)
class SafePILCO:
    """The search minimises the cost plus a penalty for nearing a constraint.

    A gate then admits the best candidate whose risk is within the limit. While the best is not,
    the penalty grows and the search goes on. The last accepted policy must pass the gate again,
    under the new model; if nothing passes, the trial has no policy and the first controller runs.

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
        Gate(self.constraints, self.risk, self.simulations)
        if self.search.policy.clocked:
            raise ValueError("SafePILCO searches a policy's parameters, so it needs state feedback")

    def default_model(self) -> Model:
        """Far from its data a plain GP forgets that actions have an effect, and so finds every
        policy unsafe. One that is linear in all inputs is too sure of itself there."""
        return GP(linear="actions", inducing=300, mean=Mechanism())

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        pilco, risk = self.search, cache(partial(self.predicted_risk, situation))

        def passes(policy: Policy) -> bool:
            return risk(policy) <= self.risk

        def ranking(*policies: Policy | None) -> list[Policy]:
            """The wider cost tells a policy that nears the goal from one that merely stays safe."""
            return rehearsed(light, Round(widths=(1, pilco.widening)), policies)

        # With more than a light penalty from the outset, the search settles for doing nothing.
        light = pilco.search(situation, self._penalised(situation, WEIGHTS[0]))
        bold = pilco.propose(light, rng, guides=_unlearned(situation))
        ranked = ranking(
            *light.run([replace(pilco.last_round, widths=(1, pilco.widening))], bold),
            *bold,
            situation.previous,
        )
        best = ranked[0]
        for weight in WEIGHTS:
            cost = self._penalised(situation, weight)
            wary = Round(
                variance_scale=inflation(situation, best),
                margin=math.sqrt(pilco.margin),
                effort=EFFORT,
            )
            (best,) = Search(situation, cost, pilco.evaluations, PARTICLES, OPTIMISER).run(
                [wary], [best]
            )
            ranked.append(best)
            if passes(best):
                break
        else:
            ranked += [best.tamed(share) for share in TAMINGS]

        ranked = ranking(*ranked)
        rejected = list(takewhile(lambda each: not passes(each), ranked))
        policy = next(iter(ranked[len(rejected) :]), None)
        details = {"weight": weight} | ({"risk": risk(policy)} if policy else {})
        if rejected and policy in (None, situation.previous):
            details["rejected_risk"] = min(map(risk, rejected))
        return Proposal.of(policy or ranked[0], situation.forecast, **details)._replace(
            policy=policy
        )

    def _penalised(self, situation: Situation, weight: float) -> Cost:
        """Walls keep a plan inside a region, and the chance of a violation out of one."""
        walls, outside = (
            situation.barrier(self.constraints),
            [c for c in self.constraints if not c.inside],
        )
        parts = [each for each in (walls, outside and Violation(outside)) if each]
        return CostSum(
            [situation.cost, *parts], [1.0] + [weight * situation.scores.unit] * len(parts)
        )

    def predicted_risk(self, situation: Situation, policy: Policy) -> float:
        return Gate(self.constraints, self.risk, self.simulations).estimate(situation, policy)


def _unlearned(situation: Situation) -> list[Episode]:
    """The episodes that no learned policy drove: earlier data, and the first controller's."""
    learned = {k for k, trial in situation.earlier.items() if trial.policy is not None}
    return [episode for k, episode in enumerate(situation.episodes) if k not in learned]
