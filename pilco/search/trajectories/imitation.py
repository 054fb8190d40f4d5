"""State feedback that does what a tracker does, without its clock."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import pad

from pilco.coordinates import Coordinates
from pilco.policies import Frame, Policy
from pilco.prediction.stepper import Array
from pilco.search.trajectories.rehearsal import Performance

TYPICAL = 0.75  # the share of the episodes that are imitated; the worst have left their plan
SATURATED = 0.98  # The squashing has no slope at ±1, so its inverse is steep there.
MOST_SAMPLES = 1500
RIDGE = 1e-6


def imitated(
    performances: Iterable[Performance],
    coordinates: Coordinates,
    kind: type[Policy],
    frame: Frame,
    places: int,
    evaluations: int,
    regulating: bool,
    rng: np.random.Generator,
) -> Policy:
    """A policy for that many places, fitted to the controls that the trackers wanted.

    If they are `regulating` the plant near one place, it falls back on linear feedback, which goes
    on working where they have not been.
    """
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
    if regulating and frame.fallback is None:
        inputs = pad(scaled, (0, 1), value=1.0)
        gains = torch.linalg.solve(
            inputs.T @ inputs + RIDGE * len(raw) * torch.eye(inputs.shape[1]), inputs.T @ raw
        )
        frame, raw = replace(frame, fallback=gains.T), raw - inputs @ gains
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
