"""SafePILCO (Polymenakos, Abate and Roberts 2019): no policy runs unless it is predicted safe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile

import numpy as np

from pilco.algorithms.default import PILCO
from pilco.costs import Constraint, Violation
from pilco.data import Episode
from pilco.models import GP, Model
from pilco.policies import Policy
from pilco.search.admitting import Gate, inflation
from pilco.search.selecting import rehearsed
from pilco.search.situation import Proposal, Situation

LEAST_WEIGHT, MOST_WEIGHT = 3.0, 27.0  # as multiples of the range of costs seen
TAMINGS = 0.7, 0.45  # shares of a rejected policy's map that are tried in its place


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
        Gate(self.constraints, self.risk, self.simulations)

    def default_model(self) -> Model:
        """Far from its data a plain GP forgets that actions have an effect, and so finds every
        policy unsafe. One that is linear in all inputs is too sure of itself there."""
        return GP(linear="actions", inducing=300)

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        cost, pilco, violation = situation.problem.cost, self.search, Violation(self.constraints)
        weights = [trial.details["weight"] for trial in situation.earlier.values()]
        weight, unit = max(LEAST_WEIGHT, weights[-1] / 3 if weights else 0), situation.scores.range
        risk = cache(partial(self.predicted_risk, situation))

        def passes(policy: Policy) -> bool:
            return risk(policy) <= self.risk

        def refined(policies: list[Policy], weight: float, variance_scale: float) -> list[Policy]:
            last = replace(
                pilco.last_round, widths=(1, pilco.widening), variance_scale=variance_scale
            )
            return pilco.search(situation, cost + weight * unit * violation).run([last], policies)

        def ranking(*policies: Policy | None) -> list[Policy]:
            """The wider cost tells a policy that nears the goal from one that merely stays safe."""
            rehearsal = replace(pilco.rehearsal, widths=(1, pilco.widening))
            return rehearsed(pilco.search(situation, cost), rehearsal, policies)

        # With more than a light penalty from the outset, the search settles for doing nothing.
        light = pilco.search(situation, cost + unit * violation)
        bold = pilco.propose(light, rng, guides=_unlearned(situation))
        unit = max(unit, _hoped_range(situation, bold[0]))
        ranked = ranking(*refined(bold, weight, 1), *bold, situation.previous)
        if not any(map(passes, ranked[:2])):
            weight, best = min(3 * weight, MOST_WEIGHT), ranked[0]
            safest = next(filter(passes, ranked), best.tamed(0))
            wary = refined([best, safest], weight, inflation(situation, best))
            tamed = [each.tamed(share) for each in (best, *wary) for share in TAMINGS]
            ranked = ranking(*ranked, *wary, *tamed)

        rejected = list(takewhile(lambda each: not passes(each), ranked))
        policy = next(iter(ranked[len(rejected) :]), None)
        details = {"weight": weight} | ({"risk": risk(policy)} if policy else {})
        if rejected and policy in (None, situation.previous):
            details["rejected_risk"] = min(map(risk, rejected))
        return Proposal.of(policy or ranked[0], situation.forecast, **details)._replace(
            policy=policy
        )

    def predicted_risk(self, situation: Situation, policy: Policy) -> float:
        return Gate(self.constraints, self.risk, self.simulations).estimate(situation, policy)


def _unlearned(situation: Situation) -> list[Episode]:
    """The episodes that no learned policy drove: earlier data, and the first controller's."""
    learned = {k for k, trial in situation.earlier.items() if trial.policy is not None}
    return [episode for k, episode in enumerate(situation.episodes) if k not in learned]


def _hoped_range(situation: Situation, policy: Policy) -> float:
    """The range of a step's cost in a forecast. Timid episodes see little of what is to gain."""
    rows, problem = Proposal.of(policy, situation.forecast).prediction, situation.problem
    costs = problem.cost.at(rows, problem.actions).median(0).values
    return float(costs.max() - costs.min())
