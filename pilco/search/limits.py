"""Where episodes end in failure."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pilco.coordinates import wrap
from pilco.costs import Bound, Constraint
from pilco.costs.barrier import ONSET
from pilco.costs.scores import Scores
from pilco.data import Episode
from pilco.gaussian import Gaussian
from pilco.search.problem import Problem
from pilco.structure import Limit, Structure

SLACK = 0.05  # of its distance from the start: how far a sensor may read past a limit unharmed
NEAR = 0.05  # to the goal, on the way from the least cost of a step to the highest so far
LEAN, HEEDED = 0.4, 0.01  # radians; and the least share of that way which they must cost

Envelope = tuple[tuple[int, float, float], ...]  # each an entry, with its least and its most


def inferred_limits(
    structure: Structure, episodes: Sequence[Episode], scores: Scores
) -> tuple[Limit, ...]:
    """The bounds on single entries that explain where episodes have failed.

    An entry explains a failure if no episode has gone on from further out. Several often do, and
    then an angle that has fallen away from its goal comes first, then a position, then any other
    angle, and a velocity last. A limit is taken to have a twin on the other side of the start,
    unless the plant has been there or must go there.
    """
    terminated = [k for k, each in enumerate(episodes) if each.ending == "terminated"]
    ends = [episodes[k].outcomes()[0][-1] for k in terminated if not scores.arrived(k)]
    if not ends:
        return ()
    start = torch.stack([each.observations[0] for each in episodes]).mean(0)
    alive = torch.cat([_survived(each) for each in episodes])
    gaps, (lowest, highest) = torch.stack(ends) - start, (alive - start).aminmax(dim=0)
    explains = (gaps > (1 - SLACK) * highest) | (gaps < (1 - SLACK) * lowest)  # (failures, size)
    explains[:, list(sum(structure.circles or (), ()))] = False
    speeds, to_goal = [v for _, v in structure.velocities or ()], scores.goal[: len(start)] - start
    angles = list(structure.angles or ())
    to_goal[angles] = wrap(to_goal[angles])
    fallen = (gaps.abs() < math.pi) & (to_goal.abs() < ONSET * gaps.abs())

    def rank(entry: int) -> tuple[int, int]:
        failures = explains[:, entry]
        kind = (0 if fallen[failures, entry].all() else 2) if entry in angles else 1
        return -int(failures.sum()), 3 if entry in speeds else kind

    def side(entry: int, sign: int) -> float | None:
        met = sign * gaps[explains[:, entry], entry]
        if (met > 0).any():
            return float(start[entry] + sign * met[met > 0].min())
        goal = to_goal[entry] / ONSET
        needed = max(sign * each for each in (lowest[entry], highest[entry], goal))
        return float(start[entry] - sign * met.max()) if -met.max() > needed else None

    limits = []
    while explains.any():
        entry = min(range(len(start)), key=rank)
        limits.append((entry, side(entry, -1), side(entry, 1)))
        explains[explains[:, entry].clone()] = False
    return tuple(limits)


def envelope(problem: Problem, scores: Scores) -> Envelope:
    """If the task is to balance where episodes start, how far each angle may lean before the
    plant counts as fallen. Angles that the cost does not heed may turn freely."""
    start = problem.start
    start = start if isinstance(start, Gaussian) else Gaussian.fit(start)
    leans = torch.tensor([-LEAN, LEAN])
    if problem.rewarded or not problem.angles or scores.extra(start.mean) >= NEAR * scores.unit:
        return ()
    return tuple(
        (entry, float(start.mean[entry]) - LEAN, float(start.mean[entry]) + LEAN)
        for entry in problem.angles
        if start.sd[entry] < LEAN / 4 and scores.aside(entry, leans) > HEEDED * scores.unit
    )


def _survived(episode: Episode) -> Tensor:
    """The observations (n, size) from which the episode went on."""
    ended_there = episode.ending == "terminated" and episode.unfinished is None
    return episode.observations[: -1 if ended_there else None]


def as_constraints(limits: Sequence[Limit]) -> list[Constraint]:
    return [
        Bound(entry, -math.inf if low is None else low, math.inf if high is None else high)
        for entry, low, high in limits
    ]
