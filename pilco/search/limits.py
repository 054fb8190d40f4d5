"""Where episodes end in failure, and the price that keeps a plan away from there."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pilco.costs.barrier import Barrier
from pilco.costs.scores import Scores
from pilco.data import Episode
from pilco.structure import Limit, Structure

ONSET = 0.6  # of the way from the start, or from the goal if that is nearer, to a limit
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
    reach, (lowest, highest) = torch.stack(ends) - start, (alive - start).aminmax(dim=0)
    beyond = (reach > (1 - SLACK) * highest.clamp_min(0)) | (
        reach < (1 - SLACK) * lowest.clamp(max=0)
    )
    circles, speeds = sum(structure.circles or (), ()), [v for _, v in structure.velocities or ()]

    def rank(entry: int) -> tuple[int, bool, bool]:
        return -int(beyond[:, entry].sum()), entry in speeds, entry in (structure.angles or ())

    limits = []
    beyond[:, list(circles)] = False
    while beyond.any():
        entry = min(range(len(start)), key=rank)
        met = reach[beyond[:, entry], entry]
        twin = float(met.abs().min())
        visited = float(lowest[entry]), float(highest[entry])
        goal = float(scores.goal[entry] - start[entry])
        sides = [
            _side(sign, met, twin, max(sign * visited[sign > 0], sign * goal / ONSET))
            for sign in (-1, 1)
        ]
        low, high = (None if side is None else float(start[entry]) + side for side in sides)
        limits.append((entry, low, high))
        beyond[beyond[:, entry].clone()] = False
    return tuple(limits)


def _survived(episode: Episode) -> Tensor:
    """The observations (n, size) from which the episode went on."""
    ended_there = episode.ending == "terminated" and episode.unfinished is None
    return episode.observations[: -1 if ended_there else None]


def _side(sign: int, met: Tensor, twin: float, needed: float) -> float | None:
    """The limit on one side of the start: the nearest that was met there, or else the twin."""
    if len(here := met[sign * met > 0]):
        return sign * float(here.abs().min())
    return sign * twin if twin > needed else None


def barrier(limits: Sequence[Limit], start: Tensor, goal: Tensor) -> Barrier:
    """It leaves room around the first observation (size,) and around the goal's."""
    walls = []
    for entry, *sides in limits:
        for sign, limit in zip((-1, 1), sides, strict=True):
            if limit is not None:
                inside = [float(x[entry]) for x in (start, goal) if sign * (limit - x[entry]) > 0]
                free = sign * max((sign * x for x in inside), default=sign * limit - 1e-9)
                walls.append((entry, free + ONSET * (limit - free), limit))
    return Barrier(*zip(*walls, strict=True))
