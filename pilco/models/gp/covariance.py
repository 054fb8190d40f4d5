"""Fitted kernels that only GPyTorch can evaluate, and the exact posterior under them."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pilco.models.gp.posterior import Posterior
from pilco.stages import Opaque

# While GPyTorch evaluates a kernel, it changes that kernel and a setting of the whole process.
_EVALUATING = Lock()


class Covariance(NamedTuple):
    """One output's kernel on standardised data, with the scales of that data."""

    kernel: Kernel
    origin: Tensor  # (inputs,)
    scale: Tensor  # (inputs,)
    unit: float  # of the targets
    noise_sd: float

    def gram(self, left: Tensor, right: Tensor, diagonal: bool = False) -> Tensor:
        left, right = ((each - self.origin) / self.scale for each in (left, right))
        with _EVALUATING:
            return self.unit**2 * self.kernel(left, right, diag=diagonal).to_dense()


class ExactPosterior(Posterior):
    """Its kernels are code, so a planner cannot save it."""

    pack, absent_class = None, "KernelGP"  # type: ignore[assignment]

    @classmethod
    def under(
        cls, kernels: Sequence[Covariance], inputs: Tensor, targets: Sequence[Tensor]
    ) -> ExactPosterior:
        eye = torch.eye(len(inputs)).to(inputs)
        grams = torch.stack([k.gram(inputs, inputs) + k.noise_sd**2 * eye for k in kernels])
        whiten = torch.linalg.solve_triangular(torch.linalg.cholesky(grams), eye, upper=False)
        white_targets = whiten @ torch.stack(list(targets))[..., None]

        def predict(points: Tensor) -> tuple[Tensor, Tensor]:
            x = points.cpu()
            white = torch.stack([k.gram(x, inputs) for k in kernels]) @ whiten.mT
            prior = torch.stack([k.gram(x, x, diagonal=True) for k in kernels])
            variance = (prior - white.square().sum(-1)).clamp_min(0)
            return (white @ white_targets)[..., 0].T.to(points), variance.T.to(points)

        return cls(Opaque(predict, len(kernels)))
