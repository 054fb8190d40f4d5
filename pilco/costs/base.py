"""Costs of a trajectory, step by step.

A trajectory's last two axes are (steps, entries). Row t holds the augmented observation after
step t, followed by the action that led to it.
"""

from __future__ import annotations

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.gaussian import Gaussian, as_tensor, sobol_normal
from pilco.stages import Affine
from pilco.stages.pointwise import axes

NUDGE = 1e-4  # of an entry's scale, for differences of gradients


class Cost(ABC):
    """Subclasses define `at`. Sigma points give the moments unless they define those too.

    `actions` says how many of a row's entries are the action. `first` is the index in the
    episode of the first row. Costs can be added, and multiplied by a number.
    """

    bounds: tuple[float, float] = -math.inf, math.inf  # the least and the most for one step

    def __init_subclass__(cls) -> None:
        """What a parent class knows of its own `at` does not hold for one that overrides it."""
        if "at" in vars(cls):
            for name in {"mean", "variance", "quadratised", "bounds"} - vars(cls).keys():
                setattr(cls, name, vars(Cost)[name])
        if "mean" in vars(cls) and "wire" not in vars(cls):
            cls.wire = Cost.wire  # type: ignore[method-assign]

    @property
    def moves(self) -> bool:
        """Whether the goal depends on the step."""
        return False

    @abstractmethod
    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        """The cost (..., steps) of points (..., steps, entries)."""

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        """The expected cost (..., steps) of rows with means (..., steps, entries)."""
        return self.at(_sigma_points(x), actions, first).mean(0)

    def variance(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        return self.at(_sigma_points(x), actions, first).var(0, correction=0)

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The gradient by each row, and a positive semi-definite curvature (..., entries, entries).

        This default takes the Hessian from differences of gradients, and makes its eigenvalues
        positive in units of `scale` (entries,), which is how far each entry usually ranges.
        """
        nudges = NUDGE * torch.cat([0 * scale[None], torch.diag(scale)])
        probes = (points[..., None, :, :] + nudges[:, None]).requires_grad_()
        with torch.enable_grad():
            (slopes,) = torch.autograd.grad(self.at(probes, actions, first).sum(), probes)
        gradient, nudged = slopes[..., 0, :, :], slopes[..., 1:, :, :].transpose(-3, -2)
        hessian = ((nudged - gradient[..., None, :]) * scale / NUDGE).nan_to_num(0, 0, 0)
        values, vectors = torch.linalg.eigh(hessian / 2 + hessian.mT / 2)
        vectors = vectors / scale[:, None]
        return gradient, vectors * values.abs()[..., None, :] @ vectors.mT

    def wire(self, circuit: Circuit, row: Wires, actions: int) -> Wires | None:
        """Add stages whose one output has exactly the cost's mean at every step, if there are
        such. A planner then evaluates it within the compiled rollout."""
        return None

    def blurred(self, sd: Tensor) -> Cost:
        """This cost for single trajectories. One that is made smooth by the spread of many takes
        the standard deviations (entries,) in the place of that spread."""
        return self

    def widened(self, factor: float) -> Cost:
        """A cost with the same goal that is felt from further away, where that has a meaning."""
        return self

    def settings(self) -> dict[str, Any]:
        """A description in plain data, for the record of a run."""
        return {"kind": type(self).__name__}

    def blended(self, factor: float) -> Cost:
        """Half this cost and half the widened one: felt from afar, and still sharp at the goal."""
        return 0.5 * self + 0.5 * self.widened(factor)

    def discounted(self, discount: float) -> Cost:
        """This cost times discountᵗ."""
        return CostSum([self], [1.0], discount)

    def __add__(self, other: Cost) -> Cost:
        return CostSum([self, other], [1.0, 1.0])

    def __mul__(self, weight: float) -> Cost:
        return CostSum([self], [weight])

    __rmul__ = __mul__


def _sigma_points(x: Gaussian) -> Tensor:
    """The cubature rule of Arasaratnam and Haykin (2009)."""
    return x.at(math.sqrt(x.size) * axes(x))


class FunctionCost(Cost):
    """Any differentiable `function(state, action)` or `function(state, action, step)`.

    It gets augmented observations (n, entries), actions (n, actions) and step indices (n,),
    and returns costs (n,).
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function = function
        parameters = inspect.signature(function).parameters.values()
        self.timed = sum(each.default is each.empty for each in parameters) >= 3

    @property
    def moves(self) -> bool:
        return self.timed

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        rows = points.reshape(-1, points.shape[-1])
        steps = first + torch.arange(len(rows), device=rows.device) % points.shape[-2]
        costs = self.function(rows[:, :-actions], rows[:, -actions:], *[steps] * self.timed)
        if not isinstance(costs, Tensor) or costs.shape not in ((len(rows),), (len(rows), 1)):
            received = tuple(costs.shape) if isinstance(costs, Tensor) else type(costs).__name__
            raise ValueError(f"the cost must be a tensor of shape ({len(rows)},), not {received}")
        return costs.reshape(points.shape[:-1])


class CostSum(Cost):
    """discountᵗ Σ weight × cost. Its mean is exact where those of its parts are."""

    def __init__(self, parts: Sequence[Cost], weights: Sequence[float], discount: float = 1.0):
        if not 0 < discount <= 1:
            raise ValueError(f"the discount must be in (0, 1], not {discount}")
        self.parts, self.weights, self.discount = list(parts), list(weights), discount
        ends = [
            sorted(weight * end if weight else 0.0 for end in part.bounds)
            for part, weight in zip(parts, weights, strict=True)
        ]
        if discount == 1:
            self.bounds = sum(low for low, _ in ends), sum(high for _, high in ends)

    @property
    def moves(self) -> bool:
        return any(part.moves for part in self.parts)

    def _weighted(self, values: list[Tensor], first: int) -> Tensor:
        """(..., steps, parts)"""
        stacked = torch.stack(values, -1)
        steps = torch.arange(first, first + stacked.shape[-2]).to(stacked)
        return stacked * stacked.new_tensor(self.weights) * self.discount ** steps[:, None]

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return self._weighted([c.at(points, actions, first) for c in self.parts], first).sum(-1)

    def mean(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        return self._weighted([c.mean(x, actions, first) for c in self.parts], first).sum(-1)

    def variance(self, x: Gaussian, actions: int, first: int = 0) -> Tensor:
        """The parts' own variances, with their correlations estimated at Sobol points."""
        variances = [c.variance(x, actions, first) for c in self.parts]
        sd = self._weighted([each.clamp_min(1e-300).sqrt() for each in variances], first)
        if len(self.parts) == 1:
            return sd[..., 0].square()
        points = x.at(sobol_normal(2048, x.size).to(x.mean))
        values = torch.stack([c.at(points, actions, first) for c in self.parts], -1)
        scores = torch.nn.functional.normalize(values - values.mean(0), dim=0)
        return (scores * sd).sum(-1).square().sum(0)

    def quadratised(
        self, points: Tensor, actions: int, scale: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        pairs = [part.quadratised(points, actions, scale, first) for part in self.parts]
        gradients, curvatures = (torch.stack(each, -1) for each in zip(*pairs, strict=True))
        weights = self._weighted([points.new_ones(points.shape[-2])] * len(pairs), first)[:, None]
        return (gradients * weights).sum(-1), (curvatures * weights[:, None]).sum(-1)

    def wire(self, circuit: Circuit, row: Wires, actions: int) -> Wires | None:
        parts = [part.wire(circuit, row, actions) for part in self.parts if self.discount == 1]
        if len(values := [each[0] for each in parts if each]) < len(self.parts):
            return None
        return circuit.add(Affine(as_tensor([self.weights]), *torch.zeros(2, 1).double()), values)

    def blurred(self, sd: Tensor) -> Cost:
        return CostSum([part.blurred(sd) for part in self.parts], self.weights, self.discount)

    def widened(self, factor: float) -> Cost:
        return CostSum([part.widened(factor) for part in self.parts], self.weights, self.discount)

    def settings(self) -> dict[str, Any]:
        parts = [part.settings() for part in self.parts]
        return super().settings() | {
            "parts": parts,
            "weights": self.weights,
            "discount": self.discount,
        }


def as_cost(cost: Cost | Callable[..., Tensor]) -> Cost:
    """A cost as it is, and a plain function as a `FunctionCost`."""
    return cost if hasattr(cost, "at") else FunctionCost(cost)  # type: ignore[return-value]
