"""An exact GP with any GPyTorch kernel. It has no closed-form moments, so it is given points."""

from copy import deepcopy
from dataclasses import dataclass, field
from threading import Lock
from typing import Self

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from pilco.data import spread
from pilco.gaussian import Numbers, as_tensor
from pilco.models.gp.marginal import Regression

# While GPyTorch evaluates a kernel, it changes that kernel and a setting of the whole process.
_EVALUATING = Lock()


@dataclass(eq=False)
class KernelGP:
    """Each output fits a scaled copy of the kernel, which reads standardised inputs."""

    kernel: Kernel

    _scales: tuple[Tensor, Tensor, Tensor] = field(init=False, repr=False)
    _outputs: list[tuple[Regression, Tensor, Tensor]] = field(init=False, repr=False)

    def fit(self, inputs: Numbers, changes: Numbers) -> Self:
        inputs, changes = as_tensor(inputs), as_tensor(changes)
        origin, scale, units = self._scales = inputs.mean(0), spread(inputs), spread(changes)
        x, self._outputs = (inputs - origin) / scale, []
        for y in (changes / units).T:
            gp = Regression(x, y, kernel=deepcopy(self.kernel))
            gp.fit()
            root = torch.linalg.cholesky(gp.marginal().covariance_matrix)
            whitener = torch.linalg.solve_triangular(root, torch.eye(len(x)).to(x), upper=False)
            self._outputs.append((gp, whitener.T, whitener @ y))
        return self

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        origin, scale, units = self._scales
        x, means, variances = (inputs.cpu() - origin) / scale, [], []
        for gp, whitener, white_targets in self._outputs:
            with _EVALUATING:
                cross, prior = gp.smooth(x, gp.inputs).to_dense(), gp.smooth(x, diag=True)
            white = cross @ whitener
            means.append(white @ white_targets)
            variances.append((prior - white.square().sum(1)).clamp_min(0))
        mean, variance = torch.stack(means, 1) * units, torch.stack(variances, 1) * units**2
        return mean.to(inputs), variance.to(inputs)
