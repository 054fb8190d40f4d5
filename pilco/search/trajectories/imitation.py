"""State feedback that does what a tracker does, without its clock."""

import math
from collections.abc import Iterable

import numpy as np
import torch

from pilco.coordinates import Coordinates
from pilco.policies import Frame, Policy
from pilco.prediction.stepper import Array
from pilco.search.trajectories.rehearsal import Performance

TYPICAL = 0.75  # the share of the episodes that are imitated; the worst have left their plan
SATURATED = 0.98  # The squashing has no slope at ±1, so its inverse is steep there.
MOST_SAMPLES = 1500


def imitated(
    performances: Iterable[Performance],
    coordinates: Coordinates,
    kind: type[Policy],
    frame: Frame,
    places: int,
    evaluations: int,
    rng: np.random.Generator,
) -> Policy:
    """A policy for that many places, fitted to the controls that the trackers wanted."""
    seen, wanted = list[Array](), list[Array]()
    for each in performances:
        typical = each.scores.argsort(stable=True)[: math.ceil(TYPICAL * len(each.scores))]
        seen.extend(each.seen[typical])
        wanted.extend(each.wanted[typical])
    chosen = rng.permutation(sum(map(len, seen)))[:MOST_SAMPLES]
    states, controls = (torch.from_numpy(np.concatenate(each)[chosen]) for each in (seen, wanted))
    encoded = coordinates.encode(states)
    scaled = (encoded - frame.origin) / frame.scale
    raw = frame.unfinished(scaled, controls.nan_to_num().clamp(-SATURATED, SATURATED))
    policy = kind.fresh(frame, encoded[_scattered(scaled.numpy(), places, rng)], rng)
    return policy.fitted(scaled, raw, evaluations)


def _scattered(points: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Indices of points (n, entries), each drawn by its distance from those before it, much as
    k-means++ is seeded (Arthur and Vassilvitskii 2007)."""
    points, chosen = points / points.std(0).clip(0.1), [0]
    distances = np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.fmin(distances, np.linalg.norm(points - points[chosen[-1]], axis=1) + 1e-9)
        chosen.append(rng.choice(len(points), p=distances / distances.sum()))
    return chosen
