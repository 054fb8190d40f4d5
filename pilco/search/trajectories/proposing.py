"""Policies that start from optimised trajectories."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.costs import Cost
from pilco.policies import Frame, Policy, TrackingPolicy
from pilco.policies.frame import SQUASHING_SLOPE
from pilco.prediction.propagators import MeanOnly
from pilco.prediction.stepper import Array
from pilco.prediction.world import World
from pilco.search.proposing import near_the_data
from pilco.search.selecting import ARRIVED, emphasis
from pilco.search.situation import Situation
from pilco.search.trajectories.cruising import cruises, cruising
from pilco.search.trajectories.ilqr import Plans, optimise, roll_out
from pilco.search.trajectories.imitation import imitated
from pilco.search.trajectories.planning import LIMITS, caught_sooner, grown, random_plans, staying
from pilco.search.trajectories.rehearsal import Rehearsal, retuned
from pilco.search.trajectories.scaling import price_for, rescaled, system_for
from pilco.search.trajectories.system import System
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
        tracked = track(rehearsal.system, rehearsal.price, plans, EFFORTS)
        scores = _scores(situation, rehearsal, tracked, components)
        if (
            situation.envelope
            and _fall(situation, rehearsal, scores)
            and (ways := cruises(situation))
        ):
            given = rehearsal.system, rehearsal.price, rehearsal.world.starts.mean.numpy()
            tracked = [each for way in ways for each in cruising(*given, way, EFFORTS)]
            hopeful = replace(rehearsal, world=rehearsal.world.varied(self.doubt))
            scores = _scores(situation, hopeful, tracked, components)
        trackers, components = _joined(tracked), np.tile(components, len(tracked))
        # A team has one tracker for each component: the best of each, then the second best.
        ranks = np.lexsort((scores, components)).reshape(components.max() + 1, -1).T
        teams = [trackers.take(rank) for rank in ranks[: self.proposals]]
        if rehearsal.system.swing:
            teams = [
                retuned(rehearsal, plans.take(k), EFFORTS) for k in ranks[:2] % len(plans.rows)
            ]
        coordinates = situation.world.coordinates
        if self.policy.clocked:
            frame = replace(frame, fallback=None)
            return [self.policy(frame, *_encoded(team, coordinates, frame)) for team in teams]

        if situation.envelope and frame.fallback is None and not components.any():
            frames = [_regulated(frame, *_encoded(team, coordinates, frame)) for team in teams]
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
            fields = [_resumed(system, world, last, field) for field in fields]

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


@torch.no_grad()
def _resumed(system: System, world: World, last: Policy, field: Plans) -> Plans:
    """The plans, with each component's first replaced by what the last tracker would now do.

    The model is best along that path, so a plan which stays near it gains from every episode.
    """
    actions = MeanOnly()(world, last, field.controls.shape[1])[..., -len(system.low) :].numpy()
    shares = np.nan_to_num(2 * (actions - system.low) / (system.high - system.low) - 1)
    controls, limits = field.controls.copy(), field.limits.copy()
    first = slice(None, None, len(controls) // len(shares))
    controls[first], limits[first, 0] = (
        shares,
        abs(shares).max((1, 2)).clip(min(LIMITS), max(LIMITS)),
    )
    return roll_out(system, field.states[:, 0], limits, controls)


def _joined(tracked: Sequence[Trackers]) -> Trackers:
    steps = max(each.controls.shape[1] for each in tracked)
    return Trackers(*map(np.concatenate, zip(*(t.lasting(steps) for t in tracked), strict=True)))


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


def _fall(situation: Situation, rehearsal: Rehearsal, scores: Array) -> bool:
    """Whether even the best of the scores is far from that of staying at the goal."""
    price = scores.min() / emphasis(rehearsal.horizon).sum().item()
    return price * rehearsal.price.unit - situation.scores.least > ARRIVED * situation.scores.unit


def _regulated(frame: Frame, references: Tensor, controls: Tensor, gains: Tensor) -> Frame:
    """The frame that falls back on one tracker's last law. Imitating it would blur its gains."""
    bias = controls[-1, 0] - gains[-1, 0] @ references[-1, 0]
    return replace(frame, fallback=torch.cat([gains[-1, 0], bias[:, None]], 1) / SQUASHING_SLOPE)


def _encoded(team: Trackers, coordinates: Coordinates, frame: Frame) -> tuple[Tensor, ...]:
    """The trackers as a `TrackingPolicy` holds them.

    The error in an angle becomes its sine, which is linear in the encoded state and knows no turns.
    """
    states, controls, gains = (torch.from_numpy(each.swapaxes(0, 1).copy()) for each in team)
    encoded, directions = coordinates.encode(states), torch.eye(states.shape[-1]).to(states)
    # A central difference over one radian is exact, once it is brought to unit length.
    ahead, behind = (coordinates.encode(states[..., None, :] + s * directions) for s in (1, -1))
    tangents = torch.nn.functional.normalize(ahead - behind, dim=-1)
    return (encoded - frame.origin) / frame.scale, controls, gains @ tangents * frame.scale
