"""What a GP asks of its prior mean, and what the built-in means share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pilco.coordinates import wrap
from pilco.models.mechanics.estimate import Estimate, Steps
from pilco.models.mechanics.filtering import Quadratic
from pilco.models.mechanics.lagrangian import Lagrangian
from pilco.models.mechanics.motion import Motion, flow_inputs
from pilco.stages import Flow
from pilco.structure import Structure

# The filter takes what the equations miss for fresh noise at each step, but it is much the same
# from one step to the next. So where they miss something, a step has only this weight.
MISFIT = 0.2
FOR_PLANNING = 0.9, 1.0  # Plans need less accuracy than fits do, and seldom move as wildly.
SURPLUS = 2  # measurements for each parameter, short of which a fit proves nothing


class Identified(NamedTuple):
    motion: Motion
    noise: Tensor  # (state,): the sensor's standard deviations, or 0 where the motion is silent
    process: Tensor  # (state,): the size of the rest of what it misses in a step
    complete: bool  # whether noise accounts for all that the motion misses
    description: str
    lagrangian: Lagrangian | None = None  # of a mechanism, for people to read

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

    The result is None if the numbers break down, or if they are too few.
    """
    coordinates, size = structure.coordinates, changes.shape[1]
    reads = [
        inputs.shape[1] + coordinates.turning.index(i)
        if i in coordinates.turning
        else coordinates.encoded.index(coordinates.kept[i])
        for i in entries
    ]
    layout = (*reads, *held), tuple(entries), size, coordinates.waves
    points, moves = (
        flow_inputs(inputs, layout[0], coordinates.waves).cpu(),
        changes[:, entries].cpu(),
    )
    gaps = points[:, : len(entries)].diff(dim=0) - moves[:-1]
    gaps = torch.where(torch.tensor(reads) >= inputs.shape[1], wrap(gaps), gaps)
    follows = (gaps.abs() <= 1e-6 * moves.abs().mean(0)).all(1)
    steps = Steps(points.numpy(), moves.numpy(), np.append(False, follows.numpy()))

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
