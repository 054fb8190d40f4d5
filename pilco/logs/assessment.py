"""How well a model predicts the part of a log that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.data import Episode, spread, transitions
from pilco.models import GP
from pilco.models.inference import inferred
from pilco.models.rest import in_motion
from pilco.structure import Structure
from pilco.tables.cells import Array
from pilco.utils.threads import one_blas_thread

FEWEST_STEPS = 12
MOST_FITTED, MOST_SCORED, MOST_SHUFFLED = 5_000, 5_000, 300
BAND = 1.959964  # standard deviations that hold 95% of a normal distribution


@dataclass(frozen=True)
class Assessment:
    """Predictions of the change over each held-out step. They are (steps, state)."""

    model: GP
    transitions: int  # in all the episodes
    skipped: int  # of those, since they belong to a long rest
    scored_at_rest: int
    steps: Array  # (steps,): which transitions are held out and scored
    measured: Array
    predicted: Array
    band: Array  # the half-width of the 95% band, with the noise
    line: Array  # what linear least squares on the same inputs predicts
    effects: Array  # (state, state + action): see `_effects`

    @property
    def r2(self) -> Array:
        return _r2(self.measured, self.predicted)

    @property
    def line_r2(self) -> Array:
        return _r2(self.measured, self.line)

    @property
    def coverage(self) -> Array:
        """The share of the measured changes that lie inside the band."""
        return (abs(self.measured - self.predicted) <= self.band).mean(0)


@one_blas_thread()
def assess(
    episodes: Sequence[Episode], coordinates: Coordinates, model: GP | None = None
) -> Assessment:
    """Fit a model to the first three quarters of the steps, and predict the others.

    The default has a linear mean, because the end of a log often visits states that the rest
    does not. Long rests are left out. Of a long log, a random
    sample is fitted and another is scored.
    """
    count = sum(map(len, episodes))
    if count < FEWEST_STEPS:
        raise ValueError(f"a model needs {FEWEST_STEPS} steps to be fitted and scored, not {count}")
    data, rng = transitions(episodes, coordinates), np.random.default_rng(0)
    moving = in_motion(data.inputs, data.changes).numpy()
    used = _used(moving, count)
    split = 3 * len(used) // 4
    fitted = used[_some(split, MOST_FITTED, rng)]
    scored = used[split + _some(len(used) - split, MOST_SCORED, rng)]
    inputs, changes = data.inputs[fitted], data.changes[fitted]
    known = Structure(coordinates.angles, coordinates.circles, delay=0, symmetric=False)
    structure = inferred(known, episodes)
    model = (model or GP(linear=True, relative=False)).fit(inputs, changes, structure)
    mean, variance = _predict(model, data.inputs[scored])

    actions = inputs[:, len(coordinates.encoded) :]
    points = torch.cat([data.states[fitted], actions], 1)[_some(len(fitted), MOST_SHUFFLED, rng)]
    return Assessment(
        model,
        count,
        count - len(used),
        int(np.isin(scored, moving, invert=True).sum()),
        scored,
        data.changes[scored].numpy(),
        mean.numpy(),
        BAND * (variance + model.noise_sd**2).sqrt().numpy(),
        _line(inputs, changes, data.inputs[scored]),
        (_effects(model, coordinates, points, rng) / spread(changes)[:, None]).numpy(),
    )


def _used(moving: np.ndarray, count: int) -> np.ndarray:
    """The steps in motion, if a rest could otherwise be most of what is fitted or scored.

    A short motion that is over before the last quarter is too little to split, so the rest stays.
    """
    short = len(moving) < 4 * FEWEST_STEPS and moving[-1] < 3 * count // 4
    return np.arange(count) if short or 4 * len(moving) > 3 * count else moving


def _some(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, min(count, most), replace=False))


def _predict(model: GP, inputs: Tensor) -> tuple[Tensor, Tensor]:
    means, variances = zip(*map(model.predict, inputs.split(500)), strict=True)
    return torch.cat(means), torch.cat(variances).clamp_min(0)


def _line(inputs: Tensor, changes: Tensor, at: Tensor) -> Array:
    origin, scale, level = inputs.mean(0), spread(inputs), changes.mean(0)
    slopes = torch.linalg.pinv((inputs - origin) / scale, rtol=1e-9) @ (changes - level)
    return ((at - origin) / scale @ slopes + level).numpy()


def _effects(
    model: GP, coordinates: Coordinates, points: Tensor, rng: np.random.Generator
) -> Tensor:
    """How far each prediction moves when one entry of (state, action) is shuffled among points.

    For a term that depends on that entry alone, this is the term's standard deviation.
    """

    def mean(points: Tensor) -> Tensor:
        states, actions = points.tensor_split([len(coordinates.kept)], 1)
        return _predict(model, torch.cat([coordinates.encode(states), actions], 1))[0]

    usual, others = mean(points), points[rng.permutation(len(points))]
    masks = torch.eye(points.shape[1], dtype=torch.bool)
    moves = torch.stack([mean(torch.where(mask, others, points)) - usual for mask in masks], -1)
    return (moves.square().mean(0) / 2).sqrt()


def _r2(measured: Array, predicted: Array) -> Array:
    """A change that never varies scores 1 if it is predicted, and 0 if it is not."""
    error, variance = np.square(measured - predicted).mean(0), measured.var(0)
    floor = 1e-12 * np.square(measured).mean(0) + 1e-24
    return np.where(variance > floor, 1 - error / np.maximum(variance, floor), error <= floor)
