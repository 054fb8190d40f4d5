"""What Python does while a kernel pauses at an `Opaque` stage, and before it goes back.

Rows do not affect each other. So a rollout asks for values alone at each step, and for the slopes
of all its steps in one more call.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pilco.compiled.memory import Matrix, padded
from pilco.compiled.program import Pause, Program
from pilco.compiled.records import FINISHED
from pilco.utils.lockstep import batched


def _pauses(
    program: Program, kernel: Callable[..., int], *arguments: Any
) -> Iterator[tuple[int, Pause]]:
    """Run the kernel to its end, and yield each step and stage at which it pauses."""
    place = kernel(*arguments, FINISHED)
    while place != FINISHED:
        step, stage = divmod(place, len(program.table))
        yield step, program.pauses[stage]
        place = kernel(*arguments, place)


@dataclass(frozen=True)
class _Predicting:
    """From points to their means, then their variances. Two are equal if their functions are."""

    function: Callable[[Tensor], tuple[Tensor, Tensor]]

    def __call__(self, points: Matrix) -> Matrix:
        with torch.no_grad():
            return torch.cat(self.function(torch.from_numpy(points)), 1).numpy(force=True)


def _predicted(pause: Pause, points: Matrix) -> Matrix:
    return batched(_Predicting(pause.stage.function), points)


def _slopes(function: Callable[[Tensor], tuple[Tensor, ...]], x: Matrix) -> Matrix:
    """At x (..., inputs, points), of each column of each result by each input:
    (..., columns × inputs, points). What is not finite counts as flat."""
    *batch, inputs, count = x.shape
    points = torch.from_numpy(x.swapaxes(-1, -2).reshape(-1, inputs).copy()).requires_grad_()
    with torch.enable_grad():
        sums = [each for result in function(points) for each in result.sum(0)]
    slopes = np.zeros((len(points), len(sums), inputs))
    for k, each in enumerate(sums):
        if each.requires_grad:
            found = torch.autograd.grad(each, points, retain_graph=True, materialize_grads=True)
            slopes[:, k] = found[0].nan_to_num(0, 0, 0)
    return slopes.reshape(*batch, count, -1).swapaxes(-1, -2)


def through_points(program: Program, kernel: Callable[..., int], *arguments: Any) -> None:
    """Run `points_forward` on its arguments."""
    count, wires, noise, _ = arguments[-4:]
    for step, pause in _pauses(program, kernel, *arguments):
        values = _predicted(pause, wires[step, pause.reads, :count].T.copy()).T
        mean, variance = values[: pause.stage.outputs], values[pause.stage.outputs :]
        draws = np.sqrt(np.maximum(variance, 0)) * noise[step, pause.writes, :count]
        wires[step, pause.writes, :count] = mean + draws


def tape_points(pause: Pause, count: int, wires: Matrix, noise: Matrix, tapes: Matrix) -> None:
    draws = torch.from_numpy(noise[:, pause.writes, :count]).mT.flatten(0, 1)

    def drawn(points: Tensor) -> tuple[Tensor]:
        mean, variance = pause.stage.function(points)
        return (mean + variance.clamp_min(1e-300).sqrt() * draws,)

    slopes = _slopes(drawn, wires[:, pause.reads, :count])
    own = tapes[:, pause.slopes : pause.slopes + slopes.shape[1]]
    own[..., :count], own[..., count:] = slopes, 0


def through_moments(program: Program, kernel: Callable[..., int], *arguments: Any) -> None:
    """Run `forward` on its arguments."""
    probes = {pause.notes: _probes(pause, arguments[-1]) for pause in program.pauses.values()}
    for step, pause in _pauses(program, kernel, *arguments):
        x, y, _ = probes[pause.notes]
        points = np.concatenate(x[:, step].swapaxes(1, 2))
        values = _predicted(pause, points)
        y[:, step] = values.reshape(len(y), -1, y.shape[2]).swapaxes(1, 2)


def tape_moments(pause: Pause, tapes: Matrix) -> None:
    x, _, slopes = _probes(pause, tapes)
    slopes[...] = _slopes(pause.stage.function, x)


def _probes(pause: Pause, tapes: Matrix) -> list[Matrix]:
    """Views (batch, steps, rows, points) of the x, y and slopes of `sigma.Probes`."""
    inputs, values = len(pause.reads), 2 * pause.stage.outputs
    rows, width = inputs + values * (1 + inputs), padded(2 * inputs)
    notes = tapes[..., pause.notes :][..., : rows * width].reshape(*tapes.shape[:2], rows, width)
    return np.split(notes[..., : 2 * inputs], [inputs, inputs + values], 2)
