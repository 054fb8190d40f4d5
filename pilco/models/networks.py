"""Neural dynamics models, whose uncertainty is a choice among networks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import softplus

from pilco.circuit import Circuit, Wires
from pilco.data import spread
from pilco.gaussian import Numbers, as_tensor
from pilco.stages import Affine, Perceptron
from pilco.structure import Structure
from pilco.utils.checks import Count, Positive, check_fields

Prediction = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class _Drawn:
    predict: Callable[[Tensor], Prediction]


@dataclass(frozen=True)
class _Masked:
    """A draw of a dropout network, made of stages so that it runs compiled."""

    network: Perceptron
    straight: Affine  # of the network's outputs, then its inputs

    def predict(self, inputs: Tensor) -> Prediction:
        return self.straight.predict(torch.cat([self.network.predict(inputs)[0], inputs], -1))

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        return circuit.add(self.straight, circuit.add(self.network, inputs) + inputs)

    def tempered(self, share: float) -> Self:
        """A draw has no variance."""
        return self


@dataclass(eq=False)
class Networks(ABC):
    """Perceptrons in float32 on standardised data, trained afresh by Adam at each fit.

    Each has a straight path from inputs to outputs, so that it extrapolates along a line.
    With `symmetry`, the data is mirrored if the plant's structure says that it is symmetric.
    """

    hidden: tuple[int, ...] = (128, 128)
    steps: Count = 2000
    batch: Count = 128
    rate: Positive = 0.01
    symmetry: bool = field(default=True, kw_only=True)

    _layers: list[tuple[Tensor, Tensor]] = field(init=False, repr=False)
    _scales: tuple[Tensor, Tensor, Tensor] = field(init=False, repr=False)
    _reach: float = field(default=1.0, init=False, repr=False)  # of a draw, from the mean network

    def __post_init__(self) -> None:
        check_fields(self)

    @abstractmethod
    def _shape(self, outputs: int) -> tuple[int, int]:
        """The number of networks and of outputs in each."""

    @abstractmethod
    def _loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Of batches (networks, rows, ...)."""

    def fit(self, inputs: Numbers, changes: Numbers, structure: Structure | None = None) -> Self:
        inputs, changes = as_tensor(inputs), as_tensor(changes)
        if self.symmetry and structure is not None and structure.symmetric:
            inputs = torch.cat([inputs, structure.mirror(inputs.shape[1]) * inputs])
            changes = torch.cat([changes, -changes])
        self._scales = inputs.mean(0), spread(inputs), spread(changes)
        x, y = self._standard(inputs), (changes / self._scales[2]).float()
        count, outputs = self._shape(y.shape[1])
        sizes = [*pairwise([x.shape[1], *self.hidden, outputs]), (x.shape[1], outputs)]
        self._layers = [
            (
                x.new_empty(count, i, o).normal_(0, i**-0.5 / (1 + 9 * (o == outputs))),
                x.new_zeros(count, 1, o),
            )
            for i, o in sizes
        ]
        parameters = [tensor.requires_grad_() for layer in self._layers for tensor in layer]
        optimiser = torch.optim.AdamW(parameters, self.rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
        with torch.enable_grad():
            for rows in torch.randint(len(x), (self.steps, count, min(self.batch, len(x)))):
                optimiser.zero_grad()
                self._loss(x[rows], y[rows]).backward()
                optimiser.step()
                schedule.step()
        self._layers = [(weights.detach(), bias.detach()) for weights, bias in self._layers]
        return self

    def tempered(self, share: float) -> Self:
        """The same model, whose draws vary with that share of their variance."""
        model = copy(self)
        model._reach = share**0.5
        return model

    def _standard(self, inputs: Tensor) -> Tensor:
        return ((inputs - self._scales[0].to(inputs)) / self._scales[1].to(inputs)).float()

    def _forward(self, x: Tensor, masks: list[Tensor] | None = None) -> Tensor:
        *inner, (straight, offset) = [(w.to(x), b.to(x)) for w, b in self._layers]
        weights, biases = zip(*inner, strict=True)
        kept = tuple(each.to(x) for each in masks or [torch.ones(())] * len(self.hidden))
        return Perceptron(weights, biases, kept).predict(x)[0] + x @ straight + offset

    def _in_units(self, mean: Tensor, variance: Tensor) -> Prediction:
        unit = self._scales[2].to(mean.device)
        return mean * unit, variance * unit**2


@dataclass(eq=False)
class DropoutNetwork(Networks):
    """A Bayesian network by Monte Carlo dropout (Gal and Ghahramani 2016): a mask is a draw."""

    dropout: float = 0.01

    tempered = Networks.tempered  # A shortcut counts only if it stands beside `predict`.

    def _shape(self, outputs: int) -> tuple[int, int]:
        return 1, outputs

    def _masks(self, shape: tuple[int, ...], generator: torch.Generator | None) -> list[Tensor]:
        draws = [torch.rand(*shape, size, generator=generator) for size in self.hidden]
        return [(each >= self.dropout) / (1 - self.dropout) for each in draws]

    def _loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The Gaussian likelihood, with each output's noise at its most likely value."""
        errors = self._forward(x, self._masks(x.shape[:2], None)) - y
        return (errors.square().mean(1) + 1e-8).log().sum()

    def predict(self, inputs: Tensor) -> Prediction:
        """The moments over 32 fixed masks. A few rows at a time stay in the cache."""
        if not self._reach:
            mean = self._forward(self._standard(inputs))[0]
            return self._in_units(mean, torch.zeros_like(mean))
        masks = self._masks((32, 1), torch.Generator().manual_seed(0))
        means = torch.cat([self._forward(x, masks) for x in self._standard(inputs).split(64)], 1)
        return self._in_units(means.mean(0), means.var(0))

    def draw(self, count: int, generator: torch.Generator) -> _Masked:
        masks = [1 + self._reach * (m.double() - 1) for m in self._masks((count,), generator)]
        origin, scale, unit = self._scales
        weights, biases = ([layer[k].double().squeeze(0) for layer in self._layers] for k in (0, 1))
        for k in (0, -1):  # These layers read the inputs, so they take over their scaling.
            weights[k] = weights[k] / scale[:, None]
            biases[k] = biases[k] - origin @ weights[k]
        matrix = unit[:, None] * torch.cat([torch.eye(len(unit)), weights.pop().T], 1)
        straight = Affine(matrix, unit * biases.pop()[0], 0 * unit)
        network = Perceptron(tuple(weights), tuple(each[0] for each in biases), tuple(masks))
        return _Masked(network, straight)


@dataclass(eq=False)
class Ensemble(Networks):
    """Networks that each predict a mean and a variance (Chua and others 2018): one is a draw.

    The least variance predicted on the data counts as sensor noise, and the rest as the plant's.
    """

    hidden: tuple[int, ...] = (64, 64)
    members: Count = 5

    _floor: Tensor = field(init=False, repr=False)

    tempered = Networks.tempered

    def fit(self, inputs: Numbers, changes: Numbers, structure: Structure | None = None) -> Self:
        super().fit(inputs, changes, structure)
        self._floor = self._heads(self._standard(as_tensor(inputs)))[1].amin(1, keepdim=True)
        return self

    def _shape(self, outputs: int) -> tuple[int, int]:
        return self.members, 2 * outputs

    def _heads(self, x: Tensor) -> Prediction:
        mean, raw = self._forward(x).chunk(2, -1)
        return mean, (softplus(raw - 2) + 0.003).clamp(max=1).square()

    def _loss(self, x: Tensor, y: Tensor) -> Tensor:
        mean, variance = self._heads(x)
        return ((mean - y).square() / variance + variance.log()).mean(1).sum()

    def _members(self, inputs: Tensor) -> Prediction:
        means, variances = self._heads(self._standard(inputs))
        return means, (variances - self._floor.to(variances)).clamp_min(0)

    def predict(self, inputs: Tensor) -> Prediction:
        means, variances = self._members(inputs)
        return self._in_units(means.mean(0), means.var(0, correction=0) + variances.mean(0))

    def draw(self, count: int, generator: torch.Generator) -> _Drawn:
        chosen = torch.randint(self.members, (count,), generator=generator), torch.arange(count)

        def predict(inputs: Tensor) -> Prediction:
            means, variances = self._members(inputs)
            return self._in_units(means.mean(0).lerp(means[chosen], self._reach), variances[chosen])

        return _Drawn(predict)
