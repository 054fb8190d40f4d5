"""Costs of the distance from a target, whose moments under a Gaussian are exact.

The formulas are those of Deisenroth, Fox and Rasmussen (2015).
"""

import math
from copy import copy
from typing import Any, Self

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.costs.base import Cost
from pilco.gaussian import Gaussian, Numbers, as_tensor
from pilco.stages import Affine, Expansion


class _Distance(Cost):
    """A function of the gap (features @ augmented - target) / width.

    `target` is (k,), or (steps, k) if it moves. `width` is one number or (k,).
    `features` is (k, augmented), with more columns for the action if that is to count. Without
    it, the target is for the observation or for the whole augmented observation.
    """

    def __init__(self, target: Numbers, width: Numbers = 1.0, features: Numbers | None = None):
        self.target, self.width = torch.atleast_1d(as_tensor(target)), as_tensor(width)
        self.features = None if features is None else torch.atleast_2d(as_tensor(features))
        size = self.target.shape[-1]
        if self.target.ndim > 2 or not self.target.isfinite().all():
            raise ValueError(f"the target must be a finite vector or matrix, not {target}")
        if self.width.shape not in ((), (1,), (size,)) or not (self.width > 0).all():
            raise ValueError(f"the width must be one positive number or {size}, not {width}")
        if self.features is not None and self.features.shape[:-1] != (size,):
            raise ValueError(
                f"a target of size {size} needs features with {size} rows, "
                f"not of shape {tuple(self.features.shape)}"
            )

    @property
    def moves(self) -> bool:
        return self.target.ndim == 2

    def _map(self, points: Tensor, actions: int, first: int) -> tuple[Tensor, Tensor]:
        """The matrix and offset that take a row to its gap."""
        steps, entries = points.shape[-2:]
        features, target = self.features, self.target
        if features is None and target.shape[-1] <= entries - actions:
            features = torch.eye(target.shape[-1], entries, dtype=target.dtype)
        if features is None or features.shape[1] not in (entries - actions, entries):
            given = target.shape[-1] if features is None else features.shape[1]
            raise ValueError(
                f"the cost reads {given} entries, but the observation followed by the sine and "
                f"cosine of each angle has {entries - actions}"
            )
        if target.ndim == 2:
            if len(target) < first + steps:
                raise ValueError(f"the target has {len(target)} steps, not {first + steps}")
            target = target[first : first + steps]
        features = torch.nn.functional.pad(features, (0, entries - features.shape[1]))
        return (features.T / self.width).to(points), (target / self.width).to(points)

    def _squared(self, points: Tensor, actions: int, first: int) -> Tensor:
        matrix, offset = self._map(points, actions, first)
        return (points @ matrix - offset).square().sum(-1)

    def _half_squared(self, points: Tensor, actions: int, first: int) -> tuple[Tensor, Tensor]:
        """The gradient and the Hessian of ½ ‖gap‖²."""
        matrix, offset = self._map(points, actions, first)
        return (points @ matrix - offset) @ matrix.T, matrix @ matrix.T

    def _gap(self, x: Gaussian, actions: int, first: int) -> Gaussian:
        matrix, offset = self._map(x.mean, actions, first)
        return Gaussian(x.mean @ matrix - offset, matrix.T @ x.cov @ matrix)

    def settings(self) -> dict[str, Any]:
        numbers = {name: value.tolist() for name, value in vars(self).items() if value is not None}
        return super().settings() | numbers


class SaturatingCost(_Distance):
    """1 - exp(-½ ‖(features @ augmented - target) / width‖²), which lies in [0, 1]."""

    bounds = 0.0, 1.0

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return 1 - torch.exp(-0.5 * self._squared(points, actions, first))

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        return 1 - _nearness(self._gap(x, actions, first), 1)

    def variance(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        gap = self._gap(x, actions, first)
        return _nearness(gap, 2) - _nearness(gap, 1) ** 2

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The Gauss-Newton curvature, whose parabola lies above the cost everywhere."""
        gradient, hessian = self._half_squared(points, actions, first)
        nearness = torch.exp(-0.5 * self._squared(points, actions, first))[..., None]
        return nearness * gradient, nearness[..., None] * hessian

    def wire(self, circuit: Circuit, row: Wires, actions: int) -> Wires | None:
        """One less a single bump of the gap."""
        if self.moves:
            return None
        matrix, offset = self._map(self.target.new_zeros(1, len(row)), actions, 0)
        gap, one = circuit.add(Affine(matrix.T, 0 * offset, 0 * offset), row), offset.new_ones(1, 1)
        bump = Expansion(offset[None, None], one.expand(1, len(gap)), one, 0 * one[0])
        return circuit.add(Affine(-one, one[0], 0 * one[0]), circuit.add(bump, gap))

    def widened(self, factor: float) -> Self:
        wide = copy(self)
        wide.width = factor * self.width
        return wide


def _nearness(gap: Gaussian, power: int) -> Tensor:
    """E[exp(-½ power ‖gap‖²)]"""
    root = torch.linalg.cholesky(power * gap.cov + torch.eye(gap.size).to(gap.cov))
    white = torch.linalg.solve_triangular(root, gap.mean[..., None], upper=False)[..., 0]
    halves = 0.5 * power * white.square() + root.diagonal(dim1=-2, dim2=-1).log()
    return torch.exp(-halves.sum(-1))


class QuadraticCost(_Distance):
    """‖(features @ augmented - target) / width‖²"""

    bounds = 0.0, math.inf

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return self._squared(points, actions, first)

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        gap = self._gap(x, actions, first)
        return (gap.mean.square() + gap.variance).sum(-1)

    def variance(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        gap = self._gap(x, actions, first)
        outer = gap.mean[..., :, None] * gap.mean[..., None, :]
        return ((2 * gap.cov + 4 * outer) * gap.cov).sum((-2, -1))

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        gradient, hessian = self._half_squared(points, actions, first)
        return 2 * gradient, 2 * hessian.expand(*points.shape, -1)
