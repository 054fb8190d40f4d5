"""The kernels as PyTorch operations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pilco.compiled.memory import Matrix, aligned_zeros, filled, padded
from pilco.compiled.pauses import tape_moments, tape_points, through_moments, through_points
from pilco.compiled.points import points_backward, points_forward
from pilco.compiled.program import Program
from pilco.compiled.rollout import backward, forward
from pilco.gaussian import Gaussian


def roll(program: Program, start: Gaussian, drive: Tensor, watched: Sequence[int]) -> Gaussian:
    """The watched wires at each step of the drive: see `Circuit.rollout`."""
    if program.particles is not None:
        raise ValueError("a stage with a draw for each particle has no moments")
    arguments = program, watched, start.mean, start.cov, drive
    return Gaussian(*_Rollout.apply(*arguments, *program.learned))


def walk(
    program: Program,
    states: Tensor,
    drive: Tensor,
    noise: Tensor,
    following: Sequence[int] = (),
    white: Tensor | None = None,
    clip: float | None = None,
) -> Tensor:
    """All wires (count, steps, wires) of each particle: see `Circuit.simulate`."""
    if program.particles not in (None, len(states)):
        raise ValueError(f"draws for {program.particles} particles cannot serve {len(states)}")
    return _Points.apply(program, following, white, clip, noise, states, drive, *program.learned)


class _Rollout(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        program: Program,
        watched: Sequence[int],
        mean: Tensor,
        cov: Tensor,
        drive: Tensor,
        *learned: Tensor,
    ) -> tuple[Tensor, Tensor]:
        *batch, carried = mean.shape
        count, steps, size = math.prod(batch), len(drive), len(watched)
        width = max(size, carried)
        means, covs = (
            np.zeros((count, steps + 1, width)),
            np.zeros((count, steps + 1, width, width)),
        )
        means[:, 0, :carried] = mean.detach().numpy().reshape(count, carried)
        covs[:, 0, :carried, :carried] = cov.detach().numpy().reshape(count, carried, carried)
        tapes = aligned_zeros(count * steps * program.tape_size).reshape(count, steps, -1)
        wiring = program.table, program.integers, program.numbers, np.array(watched, np.int64)
        given = drive.detach().numpy().copy()
        through_moments(program, forward, *wiring, given, means, covs, carried, tapes)
        ctx.saved = program, wiring, tapes, covs.shape, mean.shape, drive.shape
        return (
            torch.from_numpy(means[:, 1:, :size].reshape(*batch, steps, size)),
            torch.from_numpy(covs[:, 1:, :size, :size].reshape(*batch, steps, size, size)),
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_mean: Tensor, d_cov: Tensor) -> tuple[Tensor | None, ...]:
        program, wiring, tapes, shape, start_shape, drive_shape = ctx.saved
        count, carried, size = len(tapes), start_shape[-1], d_mean.shape[-1]
        d_means, d_covs, d_drive = np.zeros(shape[:-1]), np.zeros(shape), np.zeros(drive_shape)
        d_means[:, 1:, :size] = d_mean.numpy().reshape(count, -1, size)
        d_covs[:, 1:, :size, :size] = d_cov.numpy().reshape(count, -1, size, size)
        d_numbers = aligned_zeros(len(program.numbers))
        for pause in program.pauses.values():
            tape_moments(pause, tapes)
        backward(*wiring, d_drive, d_means, d_covs, carried, tapes, d_numbers)
        arrays = [
            d_means[:, 0, :carried].reshape(start_shape),
            d_covs[:, 0, :carried, :carried].reshape(*start_shape, carried),
            d_drive,
        ]
        return None, None, *map(torch.from_numpy, arrays), *program.gradients(d_numbers)


def _columns(rows: int, points: Tensor) -> Matrix:
    """The first `rows` entries of points (count, steps, entries), with a column for each point."""
    count, steps, _ = points.shape
    out = aligned_zeros(steps * rows * padded(count)).reshape(steps, rows, padded(count))
    out[..., :count] = points.numpy()[..., :rows].transpose(1, 2, 0)
    return out


class _Points(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        program: Program,
        following: Sequence[int],
        white: Tensor | None,
        clip: float | None,
        noise: Tensor,
        states: Tensor,
        drive: Tensor,
        *learned: Tensor,
    ) -> Tensor:
        (count, carried), (steps, driven) = states.shape, drive.shape
        draws = _columns(program.wires, noise)
        wires = aligned_zeros(draws.size).reshape(draws.shape)
        wires[0, :carried] = states.detach().numpy()[filled(count)].T
        wires[:, carried : carried + driven] = drive.detach().numpy()[..., None]
        tapes = np.empty((steps, program.slopes * any(ctx.needs_input_grad), padded(count)))
        wiring = program.table, program.integers, program.numbers, np.array(following, np.int64)
        swarm = (None, 0) if white is None else (_columns(carried, white[:, None])[0], len(white))
        ctx.arrays = *wiring, *swarm, count, wires, draws, tapes
        ctx.saved = program, float(clip or 0), count, carried, driven
        through_points(program, points_forward, *ctx.arrays)
        return torch.from_numpy(wires[..., :count].transpose(2, 0, 1))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        program, clip, count, carried, driven = ctx.saved
        d_wires, d_numbers = _columns(program.wires, d_out), aligned_zeros(program.learned_size)
        for pause in program.pauses.values():
            tape_points(pause, *ctx.arrays[-4:])
        points_backward(*ctx.arrays, d_wires, d_numbers, clip)
        d_states, d_drive = d_wires[0, :carried, :count].T, d_wires[:, carried : carried + driven]
        arrays = map(torch.from_numpy, (d_states, d_drive.sum(2)))
        return *[None] * 5, *arrays, *program.gradients(d_numbers)
