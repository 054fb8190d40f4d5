"""Where episodes end in failure."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pilco.costs import Bound, Constraint
from pilco.costs.barrier import ONSET
from pilco.costs.scores import Scores
from pilco.data import Episode
from pilco.structure import Limit, Structure

SLACK = 0.05  # of its distance from the start: how far a sensor may read past a limit unharmed


def inferred_limits(
    structure: Structure, episodes: Sequence[Episode], scores: Scores
) -> tuple[Limit, ...]:
    """The bounds on single entries that explain the failures which the cost does not foresee.

    An entry explains a failure if no episode has gone on from further out. Positions come before
    angles and velocities, which are often at their highest just when a plant meets a stop. A stop
    is taken to have a twin on the other side of the start, unless the plant has been there.
    """
    terminated = [k for k, each in enumerate(episodes) if each.ending == "terminated"]
    ends = [episodes[k].outcomes()[0][-1] for k in terminated if scores.unforeseen(k)]
    if not ends:
        return ()
    start = torch.stack([each.observations[0] for each in episodes]).mean(0)
    alive = torch.cat([_survived(each) for each in episodes])
    gaps, (lowest, highest) = torch.stack(ends) - start, (alive - start).aminmax(dim=0)
    explains = (gaps > (1 - SLACK) * highest) | (gaps < (1 - SLACK) * lowest)  # (failures, size)
    explains[:, list(sum(structure.circles or (), ()))] = False
    speeds, angles = [v for _, v in structure.velocities or ()], structure.angles or ()

    def side(entry: int, sign: int) -> float | None:
        met = sign * gaps[explains[:, entry], entry]
        if (met > 0).any():
            return float(start[entry] + sign * met[met > 0].min())
        goal = (scores.goal[entry] - start[entry]) / ONSET
        needed = max(sign * each for each in (lowest[entry], highest[entry], goal))
        return float(start[entry] - sign * met.max()) if -met.max() > needed else None

    limits = []
    while explains.any():
        counts = explains.sum(0).tolist()
        entry = min(range(len(start)), key=lambda i: (-counts[i], i in speeds, i in angles))
        limits.append((entry, side(entry, -1), side(entry, 1)))
        explains[explains[:, entry].clone()] = False
    return tuple(limits)


def _survived(episode: Episode) -> Tensor:
    """The observations (n, size) from which the episode went on."""
    ended_there = episode.ending == "terminated" and episode.unfinished is None
    return episode.observations[: -1 if ended_there else None]


def as_constraints(limits: Sequence[Limit]) -> list[Constraint]:
    return [
        Bound(entry, -math.inf if low is None else low, math.inf if high is None else high)
        for entry, low, high in limits
    ]
