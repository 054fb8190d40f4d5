"""Finding the steps in which a reading is clipped or a joint meets a stop.

Smooth equations cannot fit them, and a few are enough to spoil the fit of all the others.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pilco.data import ALL, Episode, Rows, Transitions, spread, transitions
from pilco.structure import Limit, Structure

ARRIVALS = 3  # at exactly the same extreme, which show a clip that is no round number
RARELY = 0.4  # the largest share of the steps that may be clipped
OUTER, CLEARANCE = 0.8, 0.95  # of the way out: where stops are looked for; and are kept clear of
JOLT, FELT = 5.0, 0.3  # a stop's push, beside the largest error elsewhere; and beside a usual kick


def unclipped(episodes: Sequence[Episode], structure: Structure, rows: Rows = ALL) -> Transitions:
    """Those of the chosen transitions that begin and end within the `clipped` ranges."""
    coordinates = structure.coordinates
    data = transitions(episodes, coordinates, structure.delay or 0).only(rows)
    visited = [coordinates.states(episode.observations) for episode in episodes]
    ends = torch.cat([torch.stack([each[:-1], each[1:]], -1) for each in visited])[rows]
    free = torch.ones(len(ends), dtype=torch.bool)
    for entry, low, high in structure.clipped or ():
        values = ends[:, coordinates.kept.index(entry)]
        free &= (values > (-math.inf if low is None else low)).all(1)
        free &= (values < (math.inf if high is None else high)).all(1)
    return data.only(free) if free.any() else data


def saturations(episodes: Sequence[Episode], structure: Structure) -> Iterator[Limit]:
    """The extremes that are round or recur, of entries whose other readings do neither."""
    before, after = (
        torch.cat([episode.observations[part] for episode in episodes])
        for part in (slice(-1), slice(1, None))
    )
    waves = sum(structure.circles or (), ())
    for entry in (i for i in structure.coordinates.kept if i not in waves):
        values, moved = after[:, entry], after[:, entry] != before[:, entry]
        extremes = [end for end in values.aminmax() if (values == end).double().mean() < RARELY]
        others = values[(values != 0) & (values > values.min()) & (values < values.max())]
        coarse = max(int(_round(others, 4).sum()), len(others) - len(others.unique()))
        if coarse > 0.1 * len(others):
            continue
        low, high = (
            float(end)
            if end in extremes
            and end != 0
            and (moved & (values == end)).sum() >= (1 if _round(end, 2) else ARRIVALS)
            else None
            for end in values.aminmax()
        )
        if (low, high) != (None, None):
            yield entry, low, high


def _round(values: Tensor, digits: int) -> Tensor:
    """Whether each has at most that many significant digits, to single precision."""
    shifted = values / 10 ** (values.abs().log10().floor() + 1 - digits)
    return torch.isclose(shifted, shifted.round(), rtol=2e-7, atol=0)


def stops(data: Transitions, structure: Structure) -> Iterator[Limit]:
    """Where, at the end of its range, a joint is pushed back as it is nowhere else."""
    kept, turning = structure.coordinates.kept, structure.coordinates.turning
    for position, velocity in structure.joints:
        first, move = data.states[:, position], data.changes[:, position]
        ends, kicks = torch.stack([first, first + move], 1), data.changes[:, velocity]
        reaches = torch.stack([(first[0] - ends).amax(1), (ends - first[0]).amax(1)])  # (side, n)
        outer = reaches > OUTER * reaches.amax(1, keepdim=True)
        if (inner := ~outer.any(0)).sum() < 2 * data.inputs.shape[1] + 5:
            continue
        pace = (move @ (data.states[:, velocity] + kicks / 2)).sign()
        pushes = pace * _surprises(data.inputs, kicks, inner)
        least = max(JOLT * pushes[inner].abs().max(), FELT * kicks[inner].square().mean().sqrt())
        low, high = (
            float(first[0] + sign * CLEARANCE * reach[hit].min()) if hit.any() else None
            for sign, reach, side in zip((-1, 1), reaches, outer, strict=True)
            for hit in [side & (-sign * pushes > least)]
        )
        if (low, high) == (None, None):
            continue
        if position in turning and (overlap := float(ends.max() - ends.min()) - 2 * math.pi) > 0:
            # A soft stop lets an angle past the place where its reading wraps.
            low = float(ends.min()) + overlap + 1e-9 if low is None else low
            high = float(ends.max()) - overlap - 1e-9 if high is None else high
        yield kept[position], low, high


def _surprises(inputs: Tensor, targets: Tensor, fitted: Tensor) -> Tensor:
    """The errors (n,) of a line through the `fitted` rows, discounted where it extrapolates."""
    x = (inputs - inputs[fitted].mean(0)) / spread(inputs[fitted])
    y = targets - targets[fitted].mean()
    basis = x @ torch.linalg.pinv(x[fitted].T @ x[fitted], rtol=1e-10, hermitian=True)
    return (y - basis @ (x[fitted].T @ y[fitted])) / (1 + (basis * x).sum(1)).sqrt()
