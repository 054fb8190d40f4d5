"""One step of a differential equation: a mechanism's, or a user's own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pilco.gaussian import Gaussian
from pilco.stages.base import Moments
from pilco.stages.formula import Formula
from pilco.stages.pointwise import SigmaPoints

RUNGE_KUTTA = ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0))  # weight, next probe's reach
NUDGE = 1e-3  # of a deviation, to find the slope along it


@dataclass(frozen=True)
class Flow:
    """y is the change of a state over one unit of time, by the classic Runge-Kutta rule.

    x is that state, then whatever is held during the step, such as actions. The formula `rates`
    takes x and then the parameters. At points, each point may have parameters of its own. The
    moments are those of `SigmaPoints`, plus the parameters' uncertainty to first order.
    """

    rates: Formula
    substeps: int
    parameters: Tensor  # (1 or points, parameters)
    deviations: Tensor  # (any, parameters): their covariance is deviationsᵀ deviations

    @property
    def outputs(self) -> int:
        return len(self.rates.results)

    def predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        own = self.parameters if len(self.parameters) > 1 else self.parameters[0]
        change = self._change(points, own)
        return change, torch.zeros_like(change)

    def moments(self, x: Gaussian) -> Moments:
        if len(self.parameters) > 1:
            raise ValueError("a flow with parameters for each particle has no moments")
        output, jacobian = SigmaPoints(self.predict, self.outputs).moments(x)
        nudged = torch.cat([self.parameters, self.parameters + NUDGE * self.deviations])
        changes = self._change(
            x.mean[..., None, :].expand(*x.mean.shape[:-1], len(nudged), -1), nudged
        )
        slopes = (changes[..., 1:, :] - changes[..., :1, :]) / NUDGE
        return Moments(Gaussian(output.mean, output.cov + slopes.mT @ slopes), jacobian)

    def _change(self, points: Tensor, parameters: Tensor) -> Tensor:
        start, held = points.tensor_split([self.outputs], -1)
        held = torch.cat([held, parameters.expand(*points.shape[:-1], -1)], -1)
        change = torch.zeros_like(start)
        for _ in range(self.substeps):
            probe = base = start + change
            for weight, reach in RUNGE_KUTTA:
                move = self.rates(torch.cat([probe, held], -1)) / self.substeps
                change, probe = change + weight * move, base + reach * move
        return change
