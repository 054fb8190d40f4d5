"""The circuit: the one loop of moment matching, and the one of particles."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from pilco.circuit.swarm import clip_gradients, resampled
from pilco.compiled.autograd import roll, walk
from pilco.compiled.program import Node, Program, compilable
from pilco.gaussian import Gaussian
from pilco.stages import Opaque, Perceptron, Stage
from pilco.stages.devices import moved

Wires = list[int]


class Circuit:
    """Numbered wires carry scalars. Each stage reads some wires and adds its outputs as new ones.

    Moment matching treats all the wires as jointly Gaussian. The circuit runs on the device of
    its input. On the CPU, each run of stages that have kernels is fused unless `compiled` is off.
    """

    def __init__(self, inputs: int) -> None:
        self.inputs: Wires = list(range(inputs))
        self.nodes: list[Node] = []
        self.size = inputs
        self._packed: dict[tuple[int, torch.device, bool], list[Program | Node]] = {}

    def add(self, stage: Stage, reads: Sequence[int]) -> Wires:
        """Feed the wires `reads` to a stage, and return the wires of its outputs."""
        self._check(reads)
        if not stage.outputs:
            return []
        self.nodes.append((stage, list(reads)))
        self.size += stage.outputs
        return list(range(self.size - stage.outputs, self.size))

    def means(self, points: Tensor) -> Tensor:
        """All wires (..., size) at `points` (..., inputs), with every stage's noise left out."""
        for stage, reads in self._on(points.device):
            points = torch.cat([points, stage.predict(points[..., reads])[0]], -1)
        return points

    def simulate(
        self,
        states: Tensor,
        noise: Tensor,
        watched: Sequence[int],
        drive: Tensor | None = None,
        compiled: bool = True,
        white: Tensor | None = None,
        clip: float | None = None,
    ) -> Tensor:
        """Like `rollout`, for particles (count, state): the watched wires (count, steps, watched).

        Args:
            noise: Standard normal draws (count, steps, size), one for each wire.
            white: Draws with which the particles are `resampled` after each step.
            clip: At each step, no particle's gradient may exceed this multiple of the median.
        """
        (count, size), steps = states.shape, noise.shape[1]
        drive = self._checked_drive(states, steps, watched, drive)
        if noise.shape != (count, steps, self.size):
            raise ValueError(f"{count} particles on {self.size} wires cannot take {noise.shape}")
        if white is not None and (white.shape[1] != size or count % len(white)):
            raise ValueError(f"particles {states.shape} cannot be resampled by {white.shape}")
        blocks, following = self._blocks(states.device, compiled), list(watched[:size])
        if len(blocks) == 1 and isinstance(blocks[0], Program):
            return walk(blocks[0], states, drive, noise, following, white, clip)[..., list(watched)]

        history, carried = [], torch.tensor(following, device=states.device)
        for given, draws in zip(drive, noise.unbind(1), strict=True):
            points = torch.cat([states, given.expand(count, -1)], 1) if len(given) else states
            for block in blocks:
                points = _draw(block, points, draws)
            history.append(points)
            states = points.index_select(1, carried)
            states = states if white is None else resampled(states, white)
            if clip is not None:
                clip_gradients(states, clip)
        return torch.stack(history, 1)[..., list(watched)]

    def rollout(
        self,
        start: Gaussian,
        steps: int,
        watched: Sequence[int],
        drive: Tensor | None = None,
        compiled: bool = True,
    ) -> Gaussian:
        """The moments of the watched wires at every step, with means (..., steps, watched).

        The circuit's inputs are a state, then that step's row of `drive` (steps, entries) if
        there is one. The first watched wires are the next state. If all the stages are fused,
        so is the whole horizon.
        """
        drive = self._checked_drive(start.mean, steps, watched, drive)
        compiled = compiled and not any(isinstance(stage, Perceptron) for stage, _ in self.nodes)
        blocks = self._blocks(start.mean.device, compiled)
        if len(blocks) == 1 and isinstance(blocks[0], Program):
            return roll(blocks[0], start, drive, watched)

        state, trajectory = start, []
        for given in drive:
            joint = _with_constants(state, given) if len(given) else state
            for block in blocks:
                joint = _extend(block, joint)
            trajectory.append(joint.marginal(watched))
            state = joint.marginal(watched[: start.size])
        return Gaussian.stack(trajectory, start.mean.ndim - 1)

    def _on(self, device: torch.device) -> list[Node]:
        return [(moved(stage, device), reads) for stage, reads in self.nodes]

    def _blocks(self, device: torch.device, compiled: bool) -> list[Program | Node]:
        """Stages are frozen, so a circuit that runs again is not packed again."""
        if (key := (len(self.nodes), device, compiled)) not in self._packed:
            self._packed[key] = self._pack(device, compiled)
        return self._packed[key]

    def _pack(self, device: torch.device, compiled: bool) -> list[Program | Node]:
        """Pausing for an opaque stage pays only if the whole horizon is then one program."""
        blocks, wires = list[Program | Node](), len(self.inputs)
        compiled = compiled and device.type == "cpu"
        if compiled and all(type(stage) is Opaque or compilable(stage) for stage, _ in self.nodes):
            return [Program(self.nodes, wires)] if self.nodes else []
        for fused, group in groupby(self._on(device), lambda n: compiled and compilable(n[0])):
            nodes = list(group)
            blocks += [Program(nodes, wires)] if fused else nodes
            wires += sum(stage.outputs for stage, _ in nodes)
        return blocks

    def _checked_drive(
        self, states: Tensor, steps: int, watched: Sequence[int], drive: Tensor | None
    ) -> Tensor:
        drive, size = states.new_zeros(steps, 0) if drive is None else drive, states.shape[-1]
        self._check(watched)
        if (len(drive), size + drive.shape[1]) != (steps, len(self.inputs)):
            raise ValueError(
                f"{steps} steps of a circuit with {len(self.inputs)} inputs cannot take a state "
                f"of size {size} and a drive of shape {tuple(drive.shape)}"
            )
        return drive.to(states)

    def _check(self, wires: Sequence[int]) -> None:
        if not all(0 <= wire < self.size for wire in wires):
            raise ValueError(f"the circuit has wires 0 to {self.size - 1}, not all of {wires}")


def _with_constants(state: Gaussian, values: Tensor) -> Gaussian:
    mean = torch.cat([state.mean, values.expand(*state.mean.shape[:-1], -1)], -1)
    return Gaussian(mean, torch.nn.functional.pad(state.cov, (0, len(values)) * 2))


def _draw(block: Program | Node, points: Tensor, noise: Tensor) -> Tensor:
    if isinstance(block, Program):
        return walk(block, points, points.new_zeros(1, 0), noise[:, None]).squeeze(1)
    stage, reads = block
    mean, variance = stage.predict(points[:, reads])
    draws = noise.narrow(1, points.shape[1], stage.outputs)
    return torch.cat([points, mean + variance.clamp_min(1e-300).sqrt() * draws], 1)


def _extend(block: Program | Node, joint: Gaussian) -> Gaussian:
    if isinstance(block, Program):
        out = roll(block, joint, joint.mean.new_zeros(1, 0), range(block.wires))
        return Gaussian(out.mean.squeeze(-2), out.cov.squeeze(-3))
    stage, reads = block
    output, jacobian = stage.moments(joint.marginal(reads))
    symmetric = Gaussian(output.mean, 0.5 * (output.cov + output.cov.mT))
    return joint.join(symmetric, joint.cov[..., list(reads)] @ jacobian)
