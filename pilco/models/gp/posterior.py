"""GP posteriors, factorised once and frozen into an `Expansion`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pilco.circuit import Circuit, Wires
from pilco.models.gp.relative import RelativeAngles
from pilco.stages import Affine, Expansion, Matern, Opaque
from pilco.stages.devices import moved
from pilco.stages.expansion import log_bumps
from pilco.stages.matern import matern
from pilco.utils.packing import Groups, Packed, tensors_of


class Hyperparameters(NamedTuple):
    """One output's kernel and noise, in the units of the data."""

    lengthscales: Tensor  # (inputs,)
    signal_sd: float
    noise_sd: float
    smoothness: float | None = None  # of a Matérn kernel; without it, it is squared-exponential

    def gram(self, left: Tensor, right: Tensor) -> Tensor:
        logs = log_bumps(left, right, self.lengthscales**-2)
        bumps = matern(-2 * logs, self.smoothness) if self.smoothness else logs.exp()
        return self.signal_sd**2 * bumps


class Conditioned(NamedTuple):
    """One output's posterior: mean k·weights and variance σ² - kᵀ shrink k, for unit bumps k."""

    kernel: Hyperparameters
    centres: Tensor
    weights: Tensor
    shrink: Tensor


def exact(kernel: Hyperparameters, inputs: Tensor, targets: Tensor) -> Conditioned:
    noise = kernel.noise_sd**2 * torch.eye(len(inputs)).to(inputs)
    root = torch.linalg.cholesky(kernel.gram(inputs, inputs) + noise)
    weights = kernel.signal_sd**2 * torch.cholesky_solve(targets[:, None], root)[:, 0]
    return Conditioned(kernel, inputs, weights, kernel.signal_sd**4 * torch.cholesky_inverse(root))


def fitc(
    kernel: Hyperparameters,
    inputs: Tensor,
    targets: Tensor,
    inducing: Tensor,
    jitter: float | None = None,
) -> Conditioned:
    """All the data projected onto inducing inputs (Snelson and Ghahramani 2005).

    `jitter` is added to their Gram matrix's diagonal; the default is 1e-10 of the signal variance.
    """
    signal, eye = kernel.signal_sd**2, torch.eye(len(inducing)).to(inputs)
    jitter = 1e-10 * signal if jitter is None else jitter
    root = torch.linalg.cholesky(kernel.gram(inducing, inducing) + jitter * eye)
    information, evidence = torch.zeros_like(eye), eye.new_zeros(len(eye), 1)
    for x, y in zip(inputs.split(4096), targets.split(4096), strict=True):
        white = torch.linalg.solve_triangular(root, kernel.gram(inducing, x), upper=False)
        scaled = white / ((signal - white.square().sum(0)).clamp_min(0) + kernel.noise_sd**2)
        information += scaled @ white.T
        evidence += scaled @ y[:, None]

    def unwhiten(matrix: Tensor) -> Tensor:
        return signal * torch.linalg.solve_triangular(root.T, matrix, upper=True)

    inner = torch.linalg.cholesky(eye + information)
    weights = unwhiten(torch.cholesky_solve(evidence, inner))[:, 0]
    shrink = unwhiten(unwhiten(torch.cholesky_solve(information, inner)).T)
    return Conditioned(kernel, inducing, weights, shrink)


def informative(kernel: Hyperparameters, inputs: Tensor, tolerance: float, most: int) -> Tensor:
    """The inputs that a pivoted Cholesky factorisation picks, at most `most` of them.

    With k of the n inputs picked, the exact posterior has a variance of about k / n times the
    noise's at the data. It stops when they leave no input more than `tolerance` times that.
    """
    # In NumPy and in units of the signal: MPC runs this loop of small operations at every step.
    scaled, count = (inputs / kernel.lengthscales).T.contiguous().numpy(force=True), len(inputs)
    allowed = tolerance * (kernel.noise_sd / kernel.signal_sd) ** 2 / count
    residual, factor, chosen = np.ones(count), np.empty((min(most, count), count)), list[int]()
    for k in range(len(factor)):
        pivot = int(residual.argmax())
        if k and residual[pivot] <= allowed * k:
            break
        squared, order = np.square(scaled - scaled[:, pivot, None]).sum(0), kernel.smoothness
        column = matern(torch.from_numpy(squared), order).numpy() if order else np.exp(-squared / 2)
        factor[k] = (column - factor[:k, pivot] @ factor[:k]) / math.sqrt(residual[pivot])
        residual -= np.square(factor[k])
        chosen.append(pivot)
    return inputs[chosen]


def _kind(smoothness: float | None) -> Callable[..., Expansion]:
    return partial(Matern, smoothness=smoothness) if smoothness else Expansion


@dataclass(frozen=True)
class Posterior:
    """Independent GPs, then a linear map of their values and the inputs if there is a `trend`."""

    expansion: Expansion | Opaque
    trend: Affine | None = None
    relative: RelativeAngles = RelativeAngles()

    @classmethod
    def of(cls, outputs: Sequence[Conditioned]) -> Posterior:
        sizes = tuple(len(each.centres) for each in outputs)
        parts = []
        for (kernel, centres, weights, shrink), size in zip(outputs, sizes, strict=True):
            extra = max(sizes) - size
            parts.append((
                torch.cat([centres, centres[:1].expand(extra, -1)]),
                kernel.lengthscales**-2,
                pad(weights, (0, extra)),
                weights.new_tensor(kernel.signal_sd**2),
                pad(0.5 * (shrink + shrink.T), (0, extra, 0, extra)),
            ))  # fmt: skip
        centres, precisions, weights, variance, shrink = map(torch.stack, zip(*parts, strict=True))
        kind = _kind(outputs[0].kernel.smoothness)
        return cls(kind(centres, precisions, weights, variance, shrink, sizes))

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.relative.extend(inputs)
        mean, variance = moved(self.expansion, inputs.device).predict(inputs)
        if self.trend is None:
            return mean, variance
        trend = moved(self.trend, inputs.device)
        mix = trend.matrix[:, : self.expansion.outputs]
        return trend.predict(torch.cat([mean, inputs], -1))[0], variance @ mix.square().T

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        inputs = self.relative.wire(circuit, inputs, angles)
        values = circuit.add(self.expansion, inputs)
        circuit.epistemic += values
        return values if self.trend is None else circuit.add(self.trend, values + inputs)

    def tempered(self, share: float) -> Posterior:
        return replace(self, expansion=self.expansion.tempered(share))

    def pack(self) -> Packed:
        assert self.trend is not None
        assert isinstance(self.expansion, Expansion)
        groups = {"expansion": tensors_of(self.expansion), "trend": tensors_of(self.trend)}
        plain = {"sizes": self.expansion.sizes, "relative": self.relative.columns}
        return Packed(plain | {"smoothness": getattr(self.expansion, "smoothness", None)}, groups)

    @classmethod
    def unpack(cls, plain: dict[str, Any], groups: Groups) -> Posterior:
        return cls(
            _kind(plain.get("smoothness"))(**groups["expansion"], sizes=tuple(plain["sizes"])),
            Affine(**groups["trend"]),
            RelativeAngles(tuple(map(tuple, plain["relative"]))),
        )
