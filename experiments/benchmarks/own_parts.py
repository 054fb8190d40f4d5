"""Parts for the cart-pole as a user might write them, in plain PyTorch."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor


def tip_cost(state: Tensor, action: Tensor) -> Tensor:
    """The task's own cost."""
    x, _, _, _, sin, cos = state.unbind(1)
    return 1 - torch.exp(-8 * ((x + 0.5 * sin) ** 2 + (0.5 * cos + 0.5) ** 2))


class Polynomial:
    """Bayesian linear regression on all products of up to `degree` inputs."""

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def features(self, inputs: Tensor) -> Tensor:
        factors = torch.cat([inputs / self.scale, torch.ones_like(inputs[:, :1])], 1)
        return factors[:, self.powers].prod(-1)

    def fit(self, inputs: Tensor, changes: Tensor) -> None:
        products = combinations_with_replacement(range(inputs.shape[1] + 1), self.degree)
        self.powers, self.scale = torch.tensor(list(products)), inputs.abs().amax(0)
        x = self.features(inputs)
        self.cov = torch.linalg.inv(x.T @ x + 1e-3 * torch.eye(x.shape[1]))
        self.weights = self.cov @ x.T @ changes
        self.noise = (changes - x @ self.weights).square().mean(0)

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        x = self.features(inputs)
        return x @ self.weights, (x @ self.cov * x).sum(1, keepdim=True) * self.noise


class Equations:
    """The plant's equations with a pole that is 2% too heavy, by one Runge-Kutta step."""

    def fit(self, inputs: Tensor, changes: Tensor) -> None:
        self.variance = (changes - self.mean(inputs)).square().mean(0) / 10

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.mean(inputs), self.variance.expand(len(inputs), -1)

    def mean(self, inputs: Tensor, step: float = 0.1) -> Tensor:
        x, v, omega, sin, cos, force = inputs.unbind(1)
        state = torch.stack([x, v, omega, torch.atan2(sin, cos)], 1)
        first = self.rates(state, force)
        second = self.rates(state + step / 2 * first, force)
        third = self.rates(state + step / 2 * second, force)
        return step / 6 * (first + 2 * (second + third) + self.rates(state + step * third, force))

    def rates(self, state: Tensor, force: Tensor) -> Tensor:
        (_, v, omega, angle), cart, pole, length, g = state.unbind(1), 0.5, 0.51, 0.5, 9.82
        sin, cos = angle.sin(), angle.cos()
        push = force - 0.1 * v + pole * length / 2 * omega**2 * sin
        sliding = (push + 0.75 * pole * g * sin * cos) / (cart + pole - 0.75 * pole * cos**2)
        return torch.stack([v, sliding, -1.5 / length * (sliding * cos + g * sin), omega], 1)
