"""What the learner believes about the plant, and one step of it in closed loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.coordinates import Coordinates, wrap
from pilco.gaussian import Gaussian, as_tensor
from pilco.models.base import ClosedForm, Predictor
from pilco.stages import Affine, Expansion, Opaque, SigmaPoints, Sines, Stage
from pilco.structure import Structure
from pilco.utils.members import shortcut

Pointwise = Callable[[Callable[[Tensor], tuple[Tensor, Tensor]], int], Stage]


class Control(Protocol):
    """What chooses the actions in a rollout: a policy, or a fixed sequence."""

    def drive(self, steps: int) -> Tensor:
        """Numbers (steps, any) that enter the loop from outside, a row at each step."""

    def wire(self, circuit: Circuit, encoded: Wires, driven: Wires) -> Wires:
        """Add the stages from the encoded state and that row to the action."""


@dataclass(frozen=True)
class OpenLoop:
    actions: Tensor  # (steps, actions)

    def drive(self, steps: int) -> Tensor:
        return self.actions[:steps]

    def wire(self, circuit: Circuit, encoded: Wires, driven: Wires) -> Wires:
        return driven


@dataclass(frozen=True)
class World:
    structure: Structure
    model: Predictor
    starts: Gaussian  # an even mixture of states, with means (components, state)
    variance_scale: float = 1.0  # the share of the model's variance that counts
    # (kept,): a larger change is cut to this, so that a model that blows up cannot overflow.
    fence: Tensor | None = None
    each_own: bool = False  # whether each row of the model's inputs has a function of its own

    @cached_property
    def coordinates(self) -> Coordinates:
        return self.structure.coordinates

    def varied(self, variance_scale: float = 1.0, margin: float = 1.0) -> World:
        """With that share of the model's variance, and starts that are `margin` times as wide."""
        starts = Gaussian(self.starts.mean, margin**2 * self.starts.cov)
        return replace(self, starts=starts, variance_scale=variance_scale * self.variance_scale)

    def on(self, device: str) -> World:
        """Rollouts run where their starts are."""
        starts = Gaussian(self.starts.mean.to(device), self.starts.cov.to(device))
        return replace(self, starts=starts)

    def certain(self) -> World:
        """For those who want only the mean, which a model with no variance may find sooner."""
        tempered = shortcut(self.model, "tempered", of="predict")
        return replace(self, model=tempered(0.0)) if tempered and self.matching else self

    def drawn(self, count: int, generator: torch.Generator) -> World:
        """The world for that many particles, each with a function of its own if the model is a
        choice among functions."""
        if shortcut(self.model, "draw", of="predict") is None:
            return self
        tempered = shortcut(self.model, "tempered", of="predict")
        model: Any = self.model if tempered is None else tempered(self.variance_scale)
        return replace(self, model=model.draw(count, generator), each_own=True)

    def step(self, control: Control, approximation: Pointwise | None) -> tuple[Circuit, Wires]:
        """One step. The wires are the next state, then a row of a trajectory.

        The circuit's inputs are the state, then a row of the control's drive. The model's moments
        come from the `approximation` if there is one.
        """
        size, coordinates, kept = self.starts.size, self.coordinates, len(self.coordinates.kept)
        circuit = Circuit(size + control.drive(1).shape[1])
        state, driven = circuit.inputs[:size], circuit.inputs[size:]
        measured = kept + len(coordinates.hidden)
        plant, read, earlier = state[:kept], state[:measured], state[measured:]
        if self.structure.noise is None:
            (true,) = (seen,) = self._augment(circuit, plant)
        else:
            read = circuit.add(self._sensor, read)
            true, seen = self._augment(circuit, plant, read[:kept])
        estimate = [seen[i] for i in coordinates.encoded] + read[kept:] + earlier
        action = control.wire(circuit, estimate, driven)

        inputs = [true[i] for i in coordinates.encoded] + state[kept:] + action
        if approximation is not None:
            change = circuit.add(approximation(self.change, kept), state + action)
        elif self._closed_form is not None:
            change = self._closed_form.wire(circuit, inputs, coordinates.turning)
        else:
            kind = SigmaPoints if self.each_own else Opaque
            change = circuit.add(kind(self._predict, kept), inputs)
        if self._disturbance is not None:
            change = circuit.add(self._disturbance, change)
        following = circuit.add(self._sum, plant + change)
        memory = [change[i] for i in coordinates.moved] + (action + earlier)[: len(earlier)]
        return circuit, following + memory + self._augment(circuit, following)[0] + action

    def change(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance (n, kept) of the change at points (n, state + action)."""
        return self._predict(self.coordinates.encode(points))

    def advanced(self, states: Tensor, actions: Tensor, changes: Tensor) -> Tensor:
        """The states (n, state) that follow on these, given the actions and the plant's changes."""
        following = states[:, : changes.shape[1]] + changes * self._moving.to(changes)
        return torch.cat([following, self.coordinates.remembered(states, actions, changes)], 1)

    def rows(self, watched: Gaussian) -> Gaussian:
        """The rows of a trajectory, out of the moments of the wires that `step` names."""
        size = self.starts.size
        return Gaussian(self.reported(watched.mean[..., size:]), watched.cov[..., size:, size:])

    def reported(self, rows: Tensor) -> Tensor:
        """Rows (..., entries) of a trajectory, with each angle wrapped if the plant wraps it."""
        for entry, low in self.structure.wraps or ():
            angle, rows = rows[..., entry], rows.clone()
            rows[..., entry] = wrap(angle, low)
        return rows

    @property
    def matching(self) -> Pointwise | None:
        """The approximation that moment matching needs for this model."""
        return Opaque if self._closed_form is None else None

    def gp_points(self, actions: int) -> list[int]:
        """How many points each output of the model's GP keeps, if it has one."""
        circuit, _ = self.step(OpenLoop(torch.zeros(1, actions)), None)
        stages = [each for each, _ in circuit.nodes if isinstance(each, Expansion)]
        return [size for each in stages for size in each.sizes or ()]

    @property
    def opaque(self) -> bool:
        """Whether the model is no more than its `predict`, which every rollout then calls."""
        return self._closed_form is None and not shortcut(self.model, "draw", of="predict")

    def _augment(self, circuit: Circuit, *states: Wires) -> list[Wires]:
        """The augmented observation of each state, from one stage so that their joint is exact."""
        turning, sources = self.coordinates.turning, self.coordinates.sources()
        reads = [state[i] for state in states for i in turning for _ in ("sin", "cos")]
        phase, each = as_tensor([0, math.pi / 2] * (len(reads) // 2)), 2 * len(turning)
        waves = circuit.add(Sines(torch.ones_like(phase), phase), reads)
        both = [state + waves[k * each : (k + 1) * each] for k, state in enumerate(states)]
        if self.coordinates.redundant:
            both = [wires + self._redundant(circuit, wires) for wires in both]
        return [[wires[i] for i in sources] for wires in both]

    def _redundant(self, circuit: Circuit, state: Wires) -> Wires:
        """The entries of the observation that `Coordinates.basis` gives."""
        coordinates, weights = self.coordinates, self.coordinates.weights
        headings = coordinates.headings.repeat_interleave(2, 0)
        phase = as_tensor([0, math.pi / 2] * len(coordinates.headings))
        angles = [state[i] for i in coordinates.turning]
        angles = circuit.add(Affine(headings, 0 * phase, 0 * phase), angles)
        waves = circuit.add(Sines(torch.ones_like(phase), phase), angles)
        line = Affine(weights[:, :-1], weights[:, -1], 0 * weights[:, -1])
        return circuit.add(line, state[: len(coordinates.kept)] + waves)

    def _predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.model.predict(inputs)
        if self.fence is not None:
            low, high, most = (each.to(mean.device) for each in self._fenced)
            mean, variance = mean.clamp(low, high), variance.clamp(max=most)
        return mean, self.variance_scale * variance

    @cached_property
    def _fenced(self) -> tuple[Tensor, Tensor, Tensor]:
        assert self.fence is not None
        return -self.fence, self.fence, self.fence**2

    @cached_property
    def _closed_form(self) -> ClosedForm | None:
        wire, tempered = (shortcut(self.model, name, of="predict") for name in ("wire", "tempered"))
        return tempered(self.variance_scale) if wire and tempered else None

    @cached_property
    def _sensor(self) -> Affine:
        """The errors of the moves count as independent, though neighbours share a reading."""
        measured = len(self.coordinates.kept) + len(self.coordinates.hidden)
        return _noisy(self.structure.seen_noise(measured))

    @cached_property
    def _disturbance(self) -> Affine | None:
        """More data does not make it smaller, so the variance scale leaves it as it is."""
        noise = self.structure.on_state(self.structure.process_noise)
        return _noisy(noise) if noise.any() else None

    @cached_property
    def _moving(self) -> Tensor:
        """One for each of the plant's entries (kept,), or zero if it is constant."""
        return as_tensor([i not in (self.structure.constants or ()) for i in self.coordinates.kept])

    @cached_property
    def _sum(self) -> Affine:
        zeros = torch.zeros_like(self._moving)
        return Affine(torch.cat([torch.diag(zeros + 1), self._moving.diag()], 1), zeros, zeros)


def _noisy(sd: Tensor) -> Affine:
    return Affine(torch.diag(torch.ones_like(sd)), torch.zeros_like(sd), sd**2)
