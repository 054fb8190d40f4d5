"""The default algorithm: PILCO with a search that finds the good optimum."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from pilco.costs import Cost
from pilco.data import Episode
from pilco.models import GP, Mechanism, Model
from pilco.policies import Frame, Policy, RBFPolicy, TrackingPolicy
from pilco.prediction.propagators import MomentMatching, Particles, Propagator
from pilco.search.exploring import dithered
from pilco.search.optimisers import LBFGS, Adam, Optimiser
from pilco.search.proposing import frame_for, near_the_data
from pilco.search.rounds import Round, Search
from pilco.search.selecting import reaches_goal, rehearsed, unless_proven
from pilco.search.situation import Proposal, Situation
from pilco.search.trajectories.proposing import TrajectorySearch
from pilco.utils.checks import Count, Positive, Share, Weight, check_fields

log = logging.getLogger(__name__)

LONGER = 1.2  # A plan leaves some of the action's range to feedback, so it needs more time.
ITERATIONS = 0.3  # of iterative LQR, for each evaluation
MOST_PROPOSALS = 4
LONG_PRACTICE = 3.0  # times the usual
PRACTICE_PARTICLES, PRACTICE_OPTIMISER = Particles(48, clip=5.0), Adam(0.01)


@dataclass(frozen=True)
class PILCO:
    """Optimise trajectories, fit policies to them, refine those, and pick one by rehearsal.

    Args:
        policy: `RBFPolicy` or `LinearPolicy`, or `TrackingPolicy` to follow a plan by the clock.
            If velocities are hidden, a tracker is tried before an RBF policy.
        bumps: Basis functions in an RBF policy.
        starts: Fresh policies in a race. The number of plans grows with it too.
        evaluations: Of the objective, for each policy in the last round. The others get fewer.
        horizons: The shares of the horizon over which fresh policies begin, in turn. If there
            are fewer policies, they take the last. Plans begin over a fifth more.
        widening: How much wider the cost is in the early rounds.
        doubt: The variance scale, or share of the model's variance, in the early rounds. With all
            of it, a search on little data prefers drifting vaguely to any real attempt at the goal.
        margin: How much wider than the true starts are those that the later rounds plan for.
            Moment matching does not see the tails, which is where a good policy fails.
        exploration: The weight of a bonus for uncertain cost.
        dither: If episodes start at the goal, a good policy holds still and teaches nothing. Its
            learning episodes then add uniform noise up to this share of half the action's range.
        plans: Random plans for each of the `starts`. With none, fresh policies race the last one
            through ever harder objectives instead.
        practice: Steps on particles for the best planned policies, as a share of `evaluations`.
    """

    policy: type[Policy] = RBFPolicy
    bumps: Count = 40
    starts: Count = 6
    evaluations: Count = 100
    horizons: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.25, 0.35, 0.5)
    widening: Positive = 3.0
    doubt: Weight = 0.1
    margin: Positive = 1.5
    exploration: float = 0.0
    propagator: Propagator = MomentMatching()
    optimiser: Optimiser = LBFGS()
    dither: Weight = 0.3
    plans: Annotated[int, Field(ge=0)] = 4
    practice: Weight = 0.6

    def __post_init__(self) -> None:
        check_fields(self)
        if getattr(self.propagator, "clip", None) and self.optimiser == LBFGS():
            raise ValueError("L-BFGS needs exact gradients, so give it particles without `clip`")
        if not self.plans and self.policy.clocked:
            raise ValueError("with plans=0 only the race is left, which needs state feedback")

    def default_model(self) -> Model:
        return GP(mean=Mechanism())

    @property
    def early_rounds(self) -> tuple[Round, ...]:
        """Short horizons, a wide cost and an optimistic model, in which to find the goal."""
        first, middle = self.horizons[-self.starts :], (max(self.horizons),)
        wide, both = (self.widening,), (1.0, self.widening)
        return (
            Round(first, wide, self.doubt, effort=0.4),
            Round(middle, both, self.doubt, effort=0.4),
            Round(middle, both, self.doubt, self.margin, effort=0.8, entrants=4, incumbent=True),
        )

    @property
    def last_round(self) -> Round:
        return Round(margin=self.margin, entrants=2)

    @property
    def rehearsal(self) -> Round:
        """For a model that is still unsure: between the early rounds and the last."""
        return Round(variance_scale=math.sqrt(self.doubt) / 2, margin=math.sqrt(self.margin))

    @property
    def trajectory_search(self) -> TrajectorySearch:
        """Its effort follows `starts` and `evaluations`."""
        horizons = tuple(min(1.0, LONGER * share) for share in self.horizons[-self.starts :])
        return TrajectorySearch(
            self.policy,
            self.bumps,
            tries=math.ceil(self.plans * self.starts / len(horizons)),
            horizons=horizons,
            iterations=math.ceil(ITERATIONS * self.evaluations),
            proposals=min(self.starts, MOST_PROPOSALS),
            widening=self.widening,
            margin=self.margin,
            doubt=self.doubt,
        )

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        search = self.search(situation, situation.cost)
        found = self._trackers(search, rng)
        if not (found and reaches_goal(situation, found[0])):
            bold, careful = self.propose(search, rng), []
            if not (self.policy.clocked or self._on_particles(situation)):
                log.info("Refining the best policies")
                careful = search.run([self.last_round], bold)
            found += [*careful, *bold]
        field = [*found, situation.previous]
        best, *_ = rehearsed(search, Round(margin=self.margin), field)
        if not reaches_goal(situation, best):
            best, *_ = rehearsed(search, self.rehearsal, field)
        return dithered(situation, unless_proven(situation, best), self.dither)

    def search(self, situation: Situation, cost: Cost) -> Search:
        settings = self.propagator, self.optimiser, self.exploration
        return Search(situation, cost, self.evaluations, *settings)

    def propose(
        self, search: Search, rng: np.random.Generator, guides: Sequence[Episode] = ()
    ) -> list[Policy]:
        """The policies that are worth refining, best first. See `frame_for` on `guides`."""
        frame = frame_for(search.situation, guides)
        if not self.plans:
            return self.raced(search, frame, rng)[:2]
        return self.planned(search, frame, rng.spawn(1)[0])

    def planned(self, search: Search, frame: Frame, rng: np.random.Generator) -> list[Policy]:
        """Policies from optimised trajectories, best first.

        An imitation knows only the states near its plan. Practice on particles teaches it the
        others, such as those between two plans, where a Gaussian would blur their outcomes.
        Feedback that balances has only one plan, and practice more often spoils it.
        """
        strict = Round(margin=self.margin)
        policies = self.trajectory_search(search.situation, search.cost, frame, rng)
        policies = rehearsed(search, strict, policies)
        if self.policy.clocked or not self.practice or search.situation.envelope:
            return policies
        if search.situation.wide_start:
            practice = replace(search, propagator=Particles(64, clip=5.0), optimiser=Adam())
            long = Round(effort=LONG_PRACTICE * self.practice, entrants=2, incumbent=True)
            practised = practice.run([long], policies[:2])
            return rehearsed(search, Round(), [*practised, policies[0]])
        practice = replace(search, propagator=PRACTICE_PARTICLES, optimiser=PRACTICE_OPTIMISER)
        practised = practice.run([replace(strict, effort=self.practice)], policies[:2])
        return rehearsed(search, strict, [*practised, *policies[:2]])

    def raced(self, search: Search, frame: Frame, rng: np.random.Generator) -> list[Policy]:
        """Fresh policies and the last one after the early rounds, best first."""
        log.info("Searching from %d fresh policies", self.starts)
        fresh = [
            near_the_data(search.situation, self.policy, frame, self.bumps, rng)
            for _ in range(self.starts)
        ]
        return search.run(self.early_rounds, fresh)

    def _on_particles(self, situation: Situation) -> bool:
        """Moment matching would blur a wide start, and be slow on a large GP."""
        return bool(self.plans and self.practice and (situation.wide_start or situation.large_gp))

    def _trackers(self, search: Search, rng: np.random.Generator) -> list[Policy]:
        """With hidden velocities a policy has a memory anyway, so it may as well have a clock."""
        chosen = self.policy != PILCO.policy  # A user's own choice stands.
        if chosen or not (self.plans and search.situation.world.structure.hidden):
            return []
        return replace(self, policy=TrackingPolicy).propose(search, rng)
