"""Dropout networks, with a mask for each particle."""

from dataclasses import dataclass
from typing import NoReturn

import torch
from torch import Tensor
from torch.nn.functional import silu

from pilco.gaussian import Gaussian


@dataclass(frozen=True)
class Perceptron:
    """Linear layers with SiLU between them. Each hidden layer is multiplied by its mask."""

    weights: tuple[Tensor, ...]  # each (..., before, after)
    biases: tuple[Tensor, ...]  # each (..., after)
    masks: tuple[Tensor, ...]  # each (..., points, hidden)

    @property
    def outputs(self) -> int:
        return self.weights[-1].shape[-1]

    def predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        for weights, bias, mask in zip(self.weights, self.biases, self.masks, strict=False):
            points = silu(points @ weights + bias) * mask
        mean = points @ self.weights[-1] + self.biases[-1]
        return mean, torch.zeros_like(mean)

    def moments(self, x: Gaussian) -> NoReturn:
        raise ValueError("a network with a mask for each particle has no moments")
