"""One step of a circuit in plain PyTorch, for moments and for particles.

A step takes a state and a row of inputs, and gives the next state and what is watched. It copies
nothing to or from the processor, so that a GPU can record it.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from pilco.circuit.swarm import clip_gradients, resampled
from pilco.compiled.autograd import roll, walk
from pilco.compiled.program import Node, Program
from pilco.gaussian import Gaussian, picked


@dataclass(frozen=True)
class MomentStep:
    """A Gaussian travels as one tensor, made by `stacked`. The row is the drive's."""

    blocks: tuple[Program | Node, ...]
    watched: tuple[int, ...]

    def __call__(self, state: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        joint = unstacked(state)
        if len(given):
            mean = torch.cat([joint.mean, given.expand(*state.shape[:-2], -1)], -1)
            joint = Gaussian(mean, pad(joint.cov, (0, len(given)) * 2))
        for block in self.blocks:
            joint = _extend(block, joint)
        out, size = stacked(joint.marginal(self.watched)), state.shape[-1]
        return out[..., : size + 1, :size], out


def stacked(x: Gaussian) -> Tensor:
    """(..., 1 + n, n): the mean, and under it the covariance."""
    return torch.cat([x.mean[..., None, :], x.cov], -2)


def unstacked(rows: Tensor) -> Gaussian:
    return Gaussian(rows[..., 0, :], rows[..., 1:, :])


@dataclass(frozen=True)
class ParticleStep:
    """Each particle's row has a standard normal draw for each wire, and then the drive's row."""

    blocks: tuple[Program | Node, ...]
    watched: tuple[int, ...]
    wires: int
    white: Tensor | None
    clip: float | None

    def __call__(self, states: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        draws, given = rows[:, : self.wires].detach(), rows[:, self.wires :]
        points = torch.cat([states, given], 1)
        for block in self.blocks:
            points = _draw(block, points, draws)
        states = picked(points, self.watched[: states.shape[1]])
        states = states if self.white is None else resampled(states, self.white)
        if self.clip is not None:
            clip_gradients(states, self.clip)
        return states, picked(points, self.watched)


Step = MomentStep | ParticleStep


def repeated(step: Step, state: Tensor, rows: Tensor) -> Tensor:
    """What is watched (steps, ...) as the step takes each of the rows in turn."""
    history = []
    for row in rows:
        state, out = step(state, row)
        history.append(out)
    return torch.stack(history)


def _draw(block: Program | Node, points: Tensor, noise: Tensor) -> Tensor:
    if isinstance(block, Program):
        return walk(block, points, points.new_zeros(1, 0), noise[:, None]).squeeze(1)
    stage, reads = block
    mean, variance = stage.predict(picked(points, reads))
    draws = noise.narrow(1, points.shape[1], stage.outputs)
    return torch.cat([points, mean + variance.clamp_min(1e-300).sqrt() * draws], 1)


def _extend(block: Program | Node, joint: Gaussian) -> Gaussian:
    if isinstance(block, Program):
        out = roll(block, joint, joint.mean.new_zeros(1, 0), range(block.wires))
        return Gaussian(out.mean.squeeze(-2), out.cov.squeeze(-3))
    stage, reads = block
    output, jacobian = stage.moments(joint.marginal(reads))
    symmetric = Gaussian(output.mean, 0.5 * (output.cov + output.cov.mT))
    return joint.join(symmetric, picked(joint.cov, reads) @ jacobian)
