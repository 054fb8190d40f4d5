"""A search is a schedule of rounds, in each of which some policies race on one objective."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Annotated

from pydantic import Field

from pilco.costs import Cost, CostSum
from pilco.policies import Policy
from pilco.prediction.propagators import MomentMatching, Propagator
from pilco.search.objective import Objective
from pilco.search.optimisers import LBFGS, Optimiser
from pilco.search.situation import Situation
from pilco.utils.checks import Count, Positive, Share, Weight, check_fields

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    """One round of a search. The defaults give the problem as it was posed.

    Args:
        horizons: Shares of the horizon, which the policies take in turn.
        widths: The cost is the mean of the problem's, widened by each of these factors.
        variance_scale: The share of the model's variance that counts.
        margin: How much wider than the true starts are those that are planned for.
        effort: Each policy's evaluations, as a multiple of the search's.
        entrants: How many of the best policies so far take part. Default: all.
        incumbent: Whether the last trial's policy joins them, in first place.
    """

    horizons: Annotated[tuple[Share, ...], Field(min_length=1)] = (1.0,)
    widths: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1.0,)
    variance_scale: Weight = 1.0
    margin: Positive = 1.0
    effort: Positive = 1.0
    entrants: Annotated[Count | None, "policies"] = None
    incumbent: bool = False

    def __post_init__(self) -> None:
        check_fields(self)

    def shaped(self, cost: Cost) -> Cost:
        parts = [cost if width == 1 else cost.widened(width) for width in self.widths]
        return CostSum(parts, [1 / len(parts)] * len(parts)) if parts[1:] else parts[0]


@dataclass(frozen=True)
class Search:
    """What all the rounds share. `PILCO` describes these settings."""

    situation: Situation
    cost: Cost
    evaluations: int
    propagator: Propagator = MomentMatching()
    optimiser: Optimiser = LBFGS()
    exploration: float = 0.0

    def run(self, rounds: Sequence[Round], policies: Sequence[Policy]) -> list[Policy]:
        """The policies that finish the last round, best first."""
        for each_round in rounds:
            policies = self._race(each_round, policies)
        return list(policies)

    def objectives(self, round: Round) -> list[Objective]:
        """One for each of the round's horizons."""
        world = self.situation.shaken.varied(round.variance_scale, round.margin)
        cost, unit = round.shaped(self.cost), self.situation.scores.range
        settings = self.propagator, self.exploration, unit
        steps = (math.ceil(share * self.situation.problem.horizon) for share in round.horizons)
        return [Objective(world, cost, horizon, *settings) for horizon in steps]

    def _race(self, round: Round, policies: Sequence[Policy]) -> list[Policy]:
        """Every policy gets the same number of evaluations, however long they take."""
        previous = self.situation.previous
        if round.incumbent and previous is not None and type(previous) is type(policies[0]):
            policies = [previous, *policies]
        lanes = list(zip(cycle(self.objectives(round)), policies[: round.entrants]))
        budget = math.ceil(round.effort * self.evaluations)
        results = self.situation.each(lambda lane: self.optimiser(*lane, budget), lanes)
        if all(value == math.inf for value, _ in results):
            log.warning("The cost or its gradient is not finite for any policy; none was improved.")
        return [policy for _, policy in sorted(results, key=lambda result: result[0])]
