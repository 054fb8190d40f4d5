"""What the learner believes about the plant, and one step of it under a policy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.coordinates import Coordinates
from pilco.gaussian import Gaussian
from pilco.models.base import ClosedForm, Predictor
from pilco.policies import Policy
from pilco.stages import Affine, SigmaPoints, Stage

Control = Policy | Tensor  # feedback, or a fixed action for each step (steps, actions)
Pointwise = Callable[[Callable[[Tensor], tuple[Tensor, Tensor]], int], Stage]


@dataclass(frozen=True)
class World:
    coordinates: Coordinates
    model: Predictor
    starts: Gaussian  # an even mixture of states, with means (components, state)
    sensor_noise: Tensor | None = None  # (state,): standard deviations
    doubt: float = 1.0  # the share of the model's variance that counts

    def varied(self, doubt: float = 1.0, margin: float = 1.0) -> World:
        """With that share of the model's variance, and starts that are `margin` times as wide."""
        starts = Gaussian(self.starts.mean, margin**2 * self.starts.cov)
        return replace(self, starts=starts, doubt=doubt * self.doubt)

    def on(self, device: str) -> World:
        """Rollouts run where their starts are."""
        return replace(
            self, starts=Gaussian(self.starts.mean.to(device), self.starts.cov.to(device))
        )

    def step(self, control: Control, approximation: Pointwise | None) -> tuple[Circuit, Wires]:
        """One step. The wires are the next state, then a row of a trajectory.

        The circuit's inputs are the state, then the action unless a policy supplies it. The
        model's moments come from the `approximation` if there is one.
        """
        size, coordinates = self.starts.size, self.coordinates
        circuit = Circuit(size + (control.shape[1] if isinstance(control, Tensor) else 0))
        state, action = circuit.inputs[:size], circuit.inputs[size:]
        if self.sensor_noise is None or action:
            (true,) = (seen,) = coordinates.wire(circuit, state)
        else:
            true, seen = coordinates.wire(circuit, state, circuit.add(self._sensor, state))
        if isinstance(control, Policy):
            action = control.wire(circuit, [seen[i] for i in coordinates.encoded])

        inputs = [true[i] for i in coordinates.encoded] + action
        if approximation is not None:
            change = circuit.add(approximation(self._from_states, size), state + action)
        elif isinstance(self.model, ClosedForm):
            change = self._closed_form.wire(circuit, inputs, coordinates.turning)
        else:
            change = circuit.add(SigmaPoints(self._predict, size), inputs)
        following = circuit.add(self._sum, state + change)
        return circuit, following + coordinates.wire(circuit, following)[0] + action

    @property
    def matching(self) -> Pointwise | None:
        """The approximation that moment matching needs for this model."""
        return None if isinstance(self.model, ClosedForm) else SigmaPoints

    def _predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self.model.predict(inputs)
        return mean, self.doubt * variance

    def _from_states(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Angles are encoded after the points are placed, which keeps them on the circle."""
        states, actions = points.tensor_split([self.starts.size], -1)
        return self._predict(torch.cat([self.coordinates.encode(states), actions], -1))

    @cached_property
    def _closed_form(self) -> ClosedForm:
        assert isinstance(self.model, ClosedForm)
        return self.model.tempered(self.doubt)

    @cached_property
    def _sensor(self) -> Affine:
        assert self.sensor_noise is not None
        noise = self.sensor_noise
        return Affine(torch.diag(torch.ones_like(noise)), torch.zeros_like(noise), noise**2)

    @cached_property
    def _sum(self) -> Affine:
        zeros = torch.zeros_like(self.starts.mean[0])
        return Affine(torch.diag(zeros + 1).repeat(1, 2), zeros, zeros)
