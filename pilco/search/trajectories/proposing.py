"""Policies that start from optimised trajectories."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pilco.costs import Cost
from pilco.policies import Frame, Policy, TrackingPolicy
from pilco.prediction.stepper import Array
from pilco.search.proposing import near_the_data
from pilco.search.selecting import ARRIVED, emphasis
from pilco.search.situation import Situation
from pilco.search.trajectories.cruising import cruises, cruising
from pilco.search.trajectories.encoding import encoded_trackers, regulating_frame
from pilco.search.trajectories.ilqr import Plans, optimise
from pilco.search.trajectories.imitation import imitated
from pilco.search.trajectories.planning import (
    caught_sooner,
    grown,
    random_plans,
    resumed,
    staying,
)
from pilco.search.trajectories.rehearsal import Rehearsal, retuned
from pilco.search.trajectories.scaling import price_for, rescaled, system_for
from pilco.search.trajectories.tracking import Trackers, track

log = logging.getLogger(__name__)

POLISH = 0.3  # the share of the iterations that is spent again on the whole horizon
EFFORTS = 3.0, 30.0  # the weights of the control in the trackers that are tried round each plan
DISTURBANCE = 0.06  # on the controls of episodes to imitate, so that they show how to recover
SHARES = 6  # in which the trackers are rehearsed side by side
FITTING = 2  # evaluations of an imitation's error, for each iteration

# A model may overflow along a bad plan, which then simply loses.
_quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class TrajectorySearch:
    """Plans from random starts, a tracker round each, and policies from those that rehearse best.

    Args:
        tries: Random plans for each horizon. A start of k components gets √k times as many.
        horizons: The shares of the whole horizon over which they begin.
        iterations: Of iterative LQR on the widest cost. The later rounds get fewer.
        proposals: The most policies to return.
        policy, bumps, widening, margin, doubt: As in `PILCO`.
    """

    policy: type[Policy]
    bumps: int
    tries: int
    horizons: tuple[float, ...]
    iterations: int
    proposals: int
    widening: float
    margin: float
    doubt: float

    @_quietly
    def __call__(
        self, situation: Situation, cost: Cost, frame: Frame, rng: np.random.Generator
    ) -> list[Policy]:
        log.info("Planning trajectories")
        rehearsal, plans, components = self._plans(situation, cost, rng)
        teams = self._teams(situation, rehearsal, plans, components)
        coordinates = situation.world.coordinates
        if self.policy.clocked:
            frame = replace(frame, fallback=None)
            return [self.policy(frame, *encoded_trackers(x, coordinates, frame)) for x in teams]

        if situation.envelope and frame.fallback is None and not components.any():
            frames = [regulating_frame(team, coordinates, frame) for team in teams]
            fresh = (near_the_data(situation, self.policy, f, self.bumps, rng) for f in frames)
            return [policy.tamed(0) for policy in fresh]

        showing = replace(rehearsal, world=rehearsal.world.varied(0.0), disturbance=DISTURBANCE)
        settings = coordinates, self.policy, frame, self.bumps, FITTING * self.iterations
        regulating = situation.starts_at_goal

        @_quietly
        def imitation(lane: tuple[Trackers, np.random.Generator]) -> Policy:
            team, own_rng = lane
            return imitated(
                showing(team, np.arange(len(team.gains))), *settings, regulating, own_rng
            )

        return situation.each(imitation, zip(teams, rng.spawn(len(teams)), strict=True))

    def _teams(
        self, situation: Situation, rehearsal: Rehearsal, plans: Plans, components: np.ndarray
    ) -> list[Trackers]:
        """Each has one tracker for each component: the best of each, then the second best."""
        system, price = rehearsal.system, rehearsal.price
        tracked = track(system, price, plans, EFFORTS)
        scores = _scores(situation, rehearsal, tracked, components)
        usual = scores.min() / float(emphasis(rehearsal.horizon).sum()) * price.unit
        falls = usual - situation.scores.least > ARRIVED * situation.scores.unit
        if situation.envelope and falls and (ways := cruises(situation)):
            starts = rehearsal.world.starts.mean.numpy()
            tracked = [x for way in ways for x in cruising(system, price, starts, way, EFFORTS)]
            hopeful = replace(rehearsal, world=rehearsal.world.varied(self.doubt))
            scores = _scores(situation, hopeful, tracked, components)
        order = np.lexsort((scores, np.tile(components, len(tracked))))
        ranks = order.reshape(components.max() + 1, -1).T
        if system.swing:
            return [retuned(rehearsal, plans.take(k), EFFORTS) for k in ranks[:2] % len(plans.rows)]
        return [_joined(tracked).take(rank) for rank in ranks[: self.proposals]]

    def _plans(
        self, situation: Situation, cost: Cost, rng: np.random.Generator
    ) -> tuple[Rehearsal, Plans, np.ndarray]:
        """Where to try plans, plans over the whole horizon, and the component that each is for."""
        world, horizon = situation.world.on("cpu"), situation.problem.horizon
        starts, system = world.starts.mean.numpy(), system_for(situation)
        tries = math.ceil(self.tries / math.sqrt(len(starts)))
        lengths = sorted(math.ceil(share * horizon) for share in self.horizons)
        fields = [random_plans(system, starts, tries, steps, rng) for steps in lengths]
        system = rescaled(situation, system, fields[-1])
        price = price_for(situation, cost, fields[-1])
        if isinstance(last := situation.previous, TrackingPolicy):
            fields = [resumed(system, world, last, field) for field in fields]

        @_quietly
        def finished(field: Plans) -> Plans:
            return grown(system, price, field, len(starts), horizon, self.widening, self.iterations)

        if situation.starts_at_goal:  # Random plans would only fall, and learn to swing back up.
            fields = [staying(system, price, starts, horizon)]
        else:
            fields = situation.each(finished, fields[::-1])
        plans = Plans(*map(np.concatenate, zip(*fields, strict=True)))
        if (situation.problem.lifetime or 0) <= horizon:  # Else they must stay at their equilibria.
            plans = optimise(system, price, plans, math.ceil(POLISH * self.iterations))
        plans = caught_sooner(system, price, plans)
        components = np.arange(len(starts)).repeat(len(fields[0].rows) // len(starts))
        seed, worst = int(rng.integers(2**31)), situation.worst / price.unit
        rehearsal = Rehearsal(world.varied(margin=self.margin), system, price, horizon, seed, worst)
        return rehearsal, plans, np.tile(components, len(fields))


def _joined(tracked: Sequence[Trackers]) -> Trackers:
    return Trackers(*map(np.concatenate, zip(*tracked, strict=True)))


def _scores(
    situation: Situation, rehearsal: Rehearsal, tracked: Sequence[Trackers], components: np.ndarray
) -> Array:
    """The mean of each tracker in turn. `components` are those of each group's plans."""
    trackers, components = _joined(tracked), np.tile(components, len(tracked))

    @_quietly
    def scored(share: np.ndarray) -> list[float]:
        return [one.scores.mean() for one in rehearsal(trackers.take(share), components[share])]

    shares = np.array_split(np.arange(len(components)), min(SHARES, len(components)))
    return np.concatenate(situation.each(scored, shares))
