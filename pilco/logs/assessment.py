"""How well a model predicts the part of a log that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pilco.algorithms import PILCO
from pilco.coordinates import Coordinates
from pilco.data import Episode, Transitions, spread, transitions
from pilco.models import GP
from pilco.models.fitting import fit
from pilco.models.rest import in_motion
from pilco.structure import Structure
from pilco.tables.cells import Array
from pilco.utils.checks import whole
from pilco.utils.threads import one_blas_thread

FEWEST_STEPS = 12
SHORT = 60  # steps, of which a single quarter is too little to score
MOST_FITTED, MOST_SCORED, MOST_SAMPLED = 2_000, 5_000, 300
STRETCH = 50  # steps in a row, of a sample that a mechanism's filter is to follow
BAND = 1.959964  # standard deviations that hold 95% of a normal distribution

Predict = Callable[[Tensor], Tensor]  # from inputs to changes


class Drift(NamedTuple):
    """The root mean square errors (steps ahead, state) of predictions that see only the actions."""

    model: Array
    line: Array
    still: Array  # of predicting no change at all


@dataclass(frozen=True)
class Assessment:
    """Predictions of the change over each held-out step. They are (steps, state)."""

    model: GP  # as fitted to the first three quarters
    structure: Structure  # what that fit found
    transitions: int  # in all the episodes
    skipped: int  # of those, since they belong to a long rest
    scored_at_rest: int
    steps: Array  # (steps,): which transitions are held out and scored
    measured: Array
    predicted: Array
    band: Array  # the half-width of the 95% band, with the noise
    line: Array  # what linear least squares on the same inputs predicts
    effects: Array  # (state, state + action): see `_effects`
    drift: Drift  # as far ahead as was asked, and as the held-out steps reach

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

    @property
    def in_turn(self) -> bool:
        """Whether the steps were so few that each quarter was held out in turn."""
        return self.transitions - self.skipped < SHORT


@one_blas_thread()
def assess(
    episodes: Sequence[Episode], coordinates: Coordinates, model: GP | None = None, ahead: int = 1
) -> Assessment:
    """Fit a model as the learner would to the first three quarters of the steps, and predict the
    others. Long rests are left out. Of a long log, a sample is fitted and another is scored.

    Args:
        model: By default, the learner's.
        ahead: The steps over which the drift is measured.
    """
    count, ahead = sum(map(len, episodes)), whole("ahead", ahead, 1)
    if count < FEWEST_STEPS:
        raise ValueError(f"a model needs {FEWEST_STEPS} steps to be fitted and scored, not {count}")
    rng, chosen = np.random.default_rng(0), model or PILCO().default_model()
    assert isinstance(chosen, GP)
    moving = in_motion(*transitions(episodes, coordinates)[:2]).numpy()
    used = np.arange(count) if 4 * len(moving) > 3 * count else moving
    quarters = np.split(used, [k * len(used) // 4 for k in (1, 2, 3)])
    known, parts, drifts = Structure(coordinates.angles, coordinates.circles), [], []
    for held in quarters if len(used) < SHORT else quarters[-1:]:
        seen = np.setdiff1d(used, held)
        fitted, scored = _some(seen, MOST_FITTED, rng, STRETCH), _some(held, MOST_SCORED, rng)
        training, structure = fit(chosen, episodes, known, rows=torch.from_numpy(fitted))
        data, line = transitions(episodes, structure.coordinates, structure.delay), _line(training)
        inputs, changes, _ = data.only(torch.from_numpy(scored))
        mean, variance = _predict(chosen, inputs)
        band = BAND * (variance + chosen.noise_sd**2).sqrt()
        parts.append([torch.from_numpy(scored), changes, mean, band, line(inputs)])
        paths = _paths(episodes, _some(held, MOST_SAMPLED, rng), seen, ahead)
        predictors = (lambda x: _predict(chosen, x)[0], line, _no_change)
        drifts.append([_misses(each, structure.coordinates, data, paths) for each in predictors])

    joined = (torch.cat(each).numpy() for each in zip(*parts, strict=True))
    scored, measured, predicted, bands, lines = joined
    squares = [torch.cat(each, 1).square().nanmean(1) for each in zip(*drifts, strict=True)]
    reached = squares[-1].isfinite().all(1)
    return Assessment(
        chosen,
        structure,
        count,
        count - len(used),
        int(np.isin(scored, moving, invert=True).sum()),
        scored,
        measured,
        predicted,
        bands,
        lines,
        effects=_effects(chosen, structure.coordinates, training, rng).numpy(),
        drift=Drift(*(each[reached].sqrt().numpy() for each in squares)),
    )


def _some(rows: np.ndarray, most: int, rng: np.random.Generator, stretch: int = 1) -> np.ndarray:
    """A random sample in order, made of stretches."""
    if len(rows) <= most:
        return rows
    starts = stretch * np.sort(rng.choice(len(rows) // stretch, most // stretch, replace=False))
    return rows[(starts[:, None] + np.arange(stretch)).ravel()]


def _predict(model: GP, inputs: Tensor) -> tuple[Tensor, Tensor]:
    means, variances = zip(*map(model.predict, inputs.split(500)), strict=True)
    return torch.cat(means), torch.cat(variances).clamp_min(0)


def _line(data: Transitions) -> Predict:
    inputs, changes, _ = data
    origin, scale, level = inputs.mean(0), spread(inputs), changes.mean(0)
    slopes = torch.linalg.pinv((inputs - origin) / scale, rtol=1e-9) @ (changes - level)
    return lambda at: (at - origin) / scale @ slopes + level


def _no_change(inputs: Tensor) -> Tensor:
    return inputs.new_zeros(1, 1)


def _paths(episodes: Sequence[Episode], starts: np.ndarray, seen: np.ndarray, ahead: int) -> Tensor:
    """The rows (ahead, starts) from each start on, and -1 from the end of its episode or from a
    row that the model has seen."""
    lengths = np.cumsum([len(each) for each in episodes])
    stops = np.union1d(lengths, seen)
    rows = starts + np.arange(ahead)[:, None]
    return torch.from_numpy(np.where(rows < stops[stops.searchsorted(starts, "right")], rows, -1))


def _misses(predict: Predict, coordinates: Coordinates, data: Transitions, paths: Tensor) -> Tensor:
    """The errors (ahead, starts, state) along the paths, and NaN beyond their ends."""
    states, size, misses = data.states[paths[0]], data.changes.shape[1], []
    first_action = coordinates.encode(states).shape[1]
    for rows in paths:
        actions = data.inputs[rows, first_action:]
        inputs = torch.cat([coordinates.encode(states), actions], 1)
        changes = predict(inputs).expand(len(rows), size)
        misses.append(torch.where(rows[:, None] < 0, torch.nan, changes - data.changes[rows]))
        memory = coordinates.remembered(states, actions, changes)
        states = torch.cat([states[:, :size] + changes, memory], 1)
    return torch.stack(misses).cumsum(0)


def _effects(
    model: GP, coordinates: Coordinates, data: Transitions, rng: np.random.Generator
) -> Tensor:
    """How far each prediction moves, in standard deviations of the change, when one entry of
    (state, action) is shuffled among the steps, together with what the memory holds of it.

    For a term that depends on that entry alone, this is the term's standard deviation.
    """
    sample = torch.from_numpy(rng.permutation(len(data.inputs))[:MOST_SAMPLED])
    inputs, _, states = data.only(sample)
    actions, size = inputs[:, coordinates.encode(states).shape[1] :], len(coordinates.kept)
    points, owners = torch.cat([states, actions], 1), [*range(size), *coordinates.moved]
    owners += [size + k % actions.shape[1] for k in range(points.shape[1] - len(owners))]

    def mean(points: Tensor) -> Tensor:
        encoded = coordinates.encode(points[:, : states.shape[1]])
        return _predict(model, torch.cat([encoded, points[:, states.shape[1] :]], 1))[0]

    usual, others = mean(points), points.roll(1, 0)
    masks = torch.tensor(owners) == torch.arange(size + actions.shape[1])[:, None]
    moves = torch.stack([mean(torch.where(mask, others, points)) - usual for mask in masks], -1)
    return (moves.square().mean(0) / 2).sqrt() / spread(data.changes)[:, None]


def _r2(measured: Array, predicted: Array) -> Array:
    """A change that never varies scores 1 if it is predicted, and 0 if it is not."""
    error, variance = np.square(measured - predicted).mean(0), measured.var(0)
    floor = 1e-12 * np.square(measured).mean(0) + 1e-24
    return np.where(variance > floor, 1 - error / np.maximum(variance, floor), error <= floor)
