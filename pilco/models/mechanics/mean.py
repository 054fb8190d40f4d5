"""What a GP asks of its prior mean, and what the built-in means share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pilco.coordinates import wrap
from pilco.data import Rows
from pilco.models.mechanics.estimate import Estimate, Steps
from pilco.models.mechanics.filtering import Quadratic
from pilco.models.mechanics.lagrangian import Lagrangian
from pilco.models.mechanics.motion import Motion, flow_inputs
from pilco.models.mechanics.outliers import outliers
from pilco.stages import Flow
from pilco.structure import Structure

# The filter takes what the equations miss for fresh noise at each step, but it is much the same
# from one step to the next. So where they miss something, a step has only this weight.
MISFIT = 0.2
FOR_PLANNING = 0.9, 1.0  # Plans need less accuracy than fits do, and seldom move as wildly.
SURPLUS = 2  # measurements for each parameter, short of which a fit proves nothing
FOREIGN, AS_WELL = 0.5, 1.2  # the least share that is missed of outliers; the most that errors grow


class Identified(NamedTuple):
    motion: Motion
    noise: Tensor  # (state,): the sensor's standard deviations, or 0 where the motion is silent
    process: Tensor  # (state,): the size of the rest of what it misses in a step
    complete: bool  # whether noise accounts for all that the motion misses
    description: str
    lagrangian: Lagrangian | None = None  # of a mechanism, for people to read
    outliers: Tensor | None = None  # (n,): the steps that it was not fitted to, if there are any

    def with_noise(self, structure: Structure) -> Structure:
        """With both kinds of noise, unless they are known."""
        return structure.with_state_noise(self.noise).with_state_noise(
            self.process, "process_noise"
        )


class Mean(Protocol):
    def identify(self, inputs: Tensor, changes: Tensor, structure: Structure) -> Identified | None:
        """Equations that are fitted to a model's data, or None if none can be."""


class Fitted(NamedTuple):
    estimate: Estimate
    prior: Quadratic
    complete: bool
    description: str
    lagrangian: Lagrangian | None = None


def action_columns(width: int, structure: Structure) -> Tensor:
    """Where the action and each earlier one are (1 + earlier, actions) among that many inputs."""
    coordinates = structure.coordinates
    columns = torch.arange(len(coordinates.encoded) + len(coordinates.hidden), width)
    return columns.view(1 + coordinates.earlier_actions(structure.delay), -1).roll(1, 0)


def identified(
    fit: Callable[[Steps], Fitted],
    inputs: Tensor,
    changes: Tensor,
    structure: Structure,
    entries: Sequence[int],
    held: Sequence[int],
) -> Identified | None:
    """Fit equations for some `entries` of the state, driven by the columns `held` of the inputs.

    The result is None if the numbers break down, or if they are too few. Outliers are left out
    if the equations then explain the other steps about as well, and those hardly at all.
    """

    def fitted(rows: Rows) -> Identified | None:
        return _identified(fit, inputs[rows], changes[rows], structure, entries, held)

    def missed(found: Identified, rows: Rows) -> Tensor:
        """The share (entries,) of the changes' size that it misses."""
        misses = changes[rows] - found.motion.mean(inputs[rows])
        sizes = changes[rows].norm(dim=0).maximum(changes.square().mean(0).sqrt())
        return (misses.norm(dim=0) / sizes)[list(entries)]

    if (found := fitted(slice(None))) and found.complete:
        return found
    # Outliers may have spoilt that fit. If not, it knows more of the motion than a line does.
    regressors = torch.cat([inputs, found.motion.mean(inputs)[:, entries]], 1) if found else inputs
    odd = torch.from_numpy(outliers(regressors.cpu().numpy(), changes[:, entries].cpu().numpy()))
    if not (odd.any() and (other := fitted(~odd))):
        return found
    # Sound steps may be among them. If the rest fit perfectly, one that does not is proof enough.
    groups = [odd, *odd.nonzero()] if other.complete else [odd]
    if not any((missed(other, rows) > FOREIGN).any() for rows in groups):
        return found
    if found and (missed(other, ~odd) / missed(found, ~odd)).mean() > AS_WELL:
        return found
    left_out = f"{odd.sum()} step{'s' * int(odd.sum() > 1)} left out as disturbed"
    return other._replace(description=f"{other.description} ({left_out})", outliers=odd)


def measured(
    inputs: Tensor,
    changes: Tensor,
    structure: Structure,
    entries: Sequence[int],
    held: Sequence[int],
) -> tuple[Steps, tuple[int, ...]]:
    """The steps as equations read them, and what a `Motion` reads for them."""
    coordinates = structure.coordinates
    reads = [
        inputs.shape[1] + coordinates.turning.index(i)
        if i in coordinates.turning
        else coordinates.encoded.index(coordinates.kept[i])
        for i in entries
    ]
    points = flow_inputs(inputs, (*reads, *held), coordinates.waves).cpu()
    moves = changes[:, entries].cpu()
    gaps = points[:, : len(entries)].diff(dim=0) - moves[:-1]
    gaps = torch.where(torch.tensor(reads) >= inputs.shape[1], wrap(gaps), gaps)
    follows = (gaps.abs() <= 1e-6 * moves.abs().mean(0)).all(1)
    return Steps(points.numpy(), moves.numpy(), np.append(False, follows.numpy())), (*reads, *held)


def _identified(
    fit: Callable[[Steps], Fitted],
    inputs: Tensor,
    changes: Tensor,
    structure: Structure,
    entries: Sequence[int],
    held: Sequence[int],
) -> Identified | None:
    coordinates, size = structure.coordinates, changes.shape[1]
    steps, reads = measured(inputs, changes, structure, entries, held)
    layout = reads, tuple(entries), size, coordinates.waves
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        estimate, prior, complete, description, lagrangian = fit(steps)
        parameters, deviations = (
            estimate.parameters,
            estimate.deviations(prior, 1.0 if complete else MISFIT),
        )
        if not np.isfinite(deviations).all() or estimate.errors.size < SURPLUS * len(parameters):
            return None
        tensors = map(torch.from_numpy, (parameters[None], deviations))
        substeps = estimate.with_enough_substeps(*FOR_PLANNING).substeps
        motion = Motion(
            Flow(estimate.rates, substeps, *tensors), *layout, estimate.steps.guessed > 0
        )
        # A push on a velocity that is not observed shows in the next move.
        sensor, process = torch.from_numpy(np.sqrt(estimate.variances))
        noise = torch.zeros(2, size, dtype=torch.float64)
        noise[:, list(entries)] = torch.stack([sensor[: len(entries)], process[-len(entries) :]])
        silent = [i for i in range(size) if i not in entries]
        complete = complete and not changes[:, silent].any()
        if lagrangian:
            sent = action_columns(inputs.shape[1], structure).numpy()
            actions = [place for column in held for place in np.argwhere(sent == column).tolist()]
            positions = [coordinates.kept[i] for i in entries]
            lagrangian = lagrangian.placed(positions, actions, sent.shape[1])
        return Identified(motion, noise[0], noise[1], complete, description, lagrangian)
    return None
