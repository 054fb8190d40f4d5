"""The default algorithm: PILCO with a search that finds the good optimum."""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np
import torch

from pilco.algorithms.base import Proposal
from pilco.costs import Cost
from pilco.data import spread
from pilco.gaussian import as_tensor
from pilco.models import GP, Model
from pilco.objective import Objective
from pilco.policies import Policy, RBFPolicy
from pilco.problem import whole
from pilco.propagators import MomentMatching, Particles, Propagator
from pilco.search import LBFGS, Optimiser, race
from pilco.situation import Situation
from pilco.threads import each

log = logging.getLogger(__name__)

SMALL, TINY = 0.03, 0.01  # shortfalls in cost


@dataclass(frozen=True)
class PILCO:
    """Fresh policies race the last one through ever harder objectives; a rehearsal picks one.

    Args:
        policy: `RBFPolicy` or `LinearPolicy`.
        bumps: Basis functions in an RBF policy.
        starts: Fresh policies in each trial.
        evaluations: Of the objective, for each policy in the last round. The others get fewer.
        horizons: The shares of the horizon over which fresh policies begin, in turn. If there
            are fewer policies, they take the last.
        widening: How much wider the cost is in the early rounds.
        doubt: The share of the model's variance that the early rounds count. With all of it, a
            search on little data prefers drifting vaguely to any real attempt at the goal.
        margin: How much wider than the true starts are those that the later rounds plan for.
            Moment matching does not see the tails, which is where a good policy fails.
        calm: The weight of the action's variance, as a share of the range of costs seen. It
            damps the motions that the cost is blind to, such as a cart rocking under a still tip.
        exploration: The weight of a bonus for uncertain cost.
        dither: If episodes start at the goal, a good policy holds still and teaches nothing. Its
            learning episodes then add uniform noise up to this share of half the action's range.
    """

    policy: type[Policy] = RBFPolicy
    bumps: int = 40
    starts: int = 6
    evaluations: int = 100
    horizons: tuple[float, ...] = (0.25, 0.35, 0.5)
    widening: float = 3.0
    doubt: float = 0.1
    margin: float = 1.5
    calm: float = 0.03
    exploration: float = 0.0
    propagator: Propagator = MomentMatching()
    optimiser: Optimiser = LBFGS()
    dither: float = 0.3

    def __post_init__(self) -> None:
        for name in ("bumps", "starts", "evaluations"):
            whole(name, getattr(self, name), 1)

    def default_model(self) -> Model:
        return GP()

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        cost = situation.problem.cost
        bold = self.explore(situation, cost, rng)[:2]
        careful = self.refine(situation, cost, bold)
        candidates = [*careful, *bold, *filter(None, [situation.previous])]
        best = self.rehearse(situation, cost, candidates)[0]
        proposal = _chosen(situation, best)
        if self.dither and situation.starts_at_goal():
            proposal.details["dither"] = self.dither
        return proposal

    def explore(self, situation: Situation, cost: Cost, rng: np.random.Generator) -> list[Policy]:
        """The policies that reach the last of the early, optimistic rounds, best first."""
        log.info("Searching from %d fresh policies", self.starts)
        goal, heat = partial(self._goal, situation), partial(self._heat, situation)
        wide, middle = cost.widened(self.widening), max(self.horizons)
        blend, shares = cost.blended(self.widening), self.horizons[-self.starts :]
        fresh = [self._fresh(situation, rng) for _ in range(self.starts)]
        fresh = heat(fresh, 0.4, *(goal(wide, share, self.doubt, 1) for share in shares))
        fresh = heat(fresh, 0.4, goal(blend, middle, self.doubt, 1))
        field = [*filter(None, [situation.previous]), *fresh][:4]
        return heat(field, 0.8, goal(blend, middle, self.doubt, self.margin))

    def refine(self, situation: Situation, cost: Cost, policies: list[Policy]) -> list[Policy]:
        """The last round: the whole horizon, with all of the model's variance."""
        log.info("Refining the best policies")
        return self._heat(situation, policies, 1, self._goal(situation, cost, 1, 1, self.margin))

    def rehearse(self, situation: Situation, cost: Cost, policies: list[Policy]) -> list[Policy]:
        """The policies in the order of their cost in simulated episodes, best first."""
        log.info("Rehearsing on the model")
        between = self._goal(situation, cost, 1, math.sqrt(self.doubt) / 2, math.sqrt(self.margin))
        rehearsal = replace(between, propagator=Particles(), exploration=0.0)
        scores = each(torch.no_grad()(rehearsal.__call__), policies, situation.threads)
        return [policies[i] for i in torch.stack(scores).nan_to_num(math.inf).argsort(stable=True)]

    def _goal(
        self, situation: Situation, cost: Cost, share: float, doubt: float, margin: float
    ) -> Objective:
        world, calm = situation.world.varied(doubt, margin), self.calm * situation.cost_range()
        steps = math.ceil(share * situation.problem.horizon)
        return Objective(world, cost, steps, self.propagator, self.exploration, calm)

    def _heat(
        self, situation: Situation, policies: list[Policy], effort: float, *goals: Objective
    ) -> list[Policy]:
        """One round of the race. The policies take the goals in turn."""
        lanes, evaluations = list(zip(cycle(goals), policies)), math.ceil(effort * self.evaluations)
        return race(lanes, self.optimiser, evaluations, situation.threads)

    def _fresh(self, situation: Situation, rng: np.random.Generator) -> Policy:
        """Centres are scattered around states that the plant has visited."""
        visited = situation.data.states
        scatter = as_tensor(rng.normal(0, 0.3, (self.bumps, visited.shape[1]))).to(visited)
        states = visited[rng.choice(len(visited), self.bumps)] + spread(visited) * scatter
        return self.policy.fresh(situation.frame(), situation.world.coordinates.encode(states), rng)


def _chosen(situation: Situation, best: Policy) -> Proposal:
    """The best policy, unless the last one is known to work and there is little to gain.

    Without dither, a policy that holds the plant still yields data that says little. The model
    then promises tiny gains for policies that fail.
    """
    problem = situation.problem
    forecast = Objective(situation.world, problem.cost, problem.horizon, Particles(seed=1))
    proposal, driver = Proposal.of(best, forecast), situation.last_driver()
    promised = situation.shortfall(proposal.predicted_cost)
    if driver is None or not promised < SMALL:
        return proposal
    kept = Proposal.of(driver, forecast)
    real = situation.shortfall(problem.cost_of(situation.run.episodes[-1]))
    gain = situation.shortfall(kept.predicted_cost) - promised
    return kept if real < SMALL and min(real, gain) < TINY else proposal
