"""The hyperparameters of a GP for each entry of the state's change."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from gpytorch.kernels import Kernel, MaternKernel, RBFKernel
from torch import Tensor

from pilco.data import spread
from pilco.models.gp.covariance import Covariance
from pilco.models.gp.kinematics import kinematics
from pilco.models.gp.marginal import LOG_NOISE, MAX_SIGNAL_TO_NOISE, Priors, Regression
from pilco.models.gp.posterior import Hyperparameters
from pilco.models.gp.relative import RelativeAngles
from pilco.models.gp.symmetry import DECISIVE, refutable
from pilco.models.mechanics import Identified
from pilco.structure import Structure

STILL = 3.0  # times its sensor's noise: an input that spreads less has not been seen to vary


class Output(NamedTuple):
    """One output's hyperparameters and linear mean, in the units of the data."""

    kernel: Hyperparameters | Covariance
    slopes: Tensor
    offset: Tensor
    evidence: float


class Regressions(NamedTuple):
    """The GPs learn targets, with changes = the mean + mix @ targets + known @ inputs."""

    mix: Tensor  # (state, state)
    known: Tensor  # (state, inputs)
    mirror: Tensor | None  # (inputs,)
    outputs: list[Output]
    structure: Structure | None  # with the symmetry that they use

    def targets(self, inputs: Tensor, changes: Tensor) -> Tensor:
        """(state, n)"""
        return torch.linalg.solve(self.mix, (changes - inputs @ self.known.T).T)

    @property
    def evidence(self) -> float:
        return sum(each.evidence for each in self.outputs)

    @property
    def noise_sd(self) -> Tensor:
        """(state,): on a measured change."""
        noise = self.mix.new_tensor([each.kernel.noise_sd for each in self.outputs])
        return (self.mix * noise).norm(dim=1)


@dataclass(frozen=True)
class Regressor:
    """The settings are those of `GP`."""

    relative: RelativeAngles
    linear: Tensor | None  # ones for the inputs that have a linear mean
    kinematics: bool
    symmetry: bool
    priors: Priors
    subset: int
    kernel: Kernel | None = None  # in the place of the squared exponential
    ignored: tuple[int, ...] = ()  # inputs that are known not to matter

    def fit(
        self, inputs: Tensor, changes: Tensor, structure: Structure | None, mean: Identified | None
    ) -> Regressions:
        """For what the mean misses, under a symmetry that is declared or has decisive evidence."""
        extended, noise = self.relative.extend(inputs), torch.zeros_like(changes[0])
        mix, known = kinematics(extended, changes, structure if self.kinematics else None)
        blank, regressors = Regressions(mix, known, None, [], structure), [self] * len(noise)
        if mean is not None and structure is not None:
            still = self.ignored + _still(inputs, structure, mean.noise)
            for k in mean.motion.writes:  # A line through its errors would extrapolate noise.
                regressors[k] = replace(self, ignored=still, linear=None)
            changes, noise = changes - mean.motion.mean(inputs), math.sqrt(2) * mean.noise
            known[list(mean.motion.writes)] = 0
        targets = blank.targets(extended, changes)

        def under(symmetry: Structure | None) -> Regressions:
            signs = None
            if symmetry is not None:
                signs = self.relative.extend_mirror(symmetry.mirror(inputs.shape[1]))
            lanes = zip(regressors, targets, noise.tolist(), strict=True)
            outputs = [each._output(extended, y, signs, sensor) for each, y, sensor in lanes]
            return blank._replace(mirror=signs, outputs=outputs, structure=symmetry or structure)

        if structure is None or not self.symmetry:
            return under(None)
        best = under(structure if structure.symmetric else None)
        if structure.symmetric is None and (guess := refutable(inputs, structure)):
            odd = under(guess)
            return odd if odd.evidence > best.evidence + DECISIVE else best
        return best

    def _output(
        self, inputs: Tensor, targets: Tensor, mirror: Tensor | None, sensor: float
    ) -> Output:
        """`sensor` is the noise that the targets are known to have."""
        origin, scale = inputs.mean(0), spread(inputs)
        scale[list(self.ignored)] *= 1e12
        origin = origin if mirror is None else origin * (mirror > 0)
        unit = float(targets.square().mean().sqrt()) or 1e-6
        # Repeated rows would pass for proof that there is no noise.
        rows = torch.cat([inputs, targets[:, None]], 1).unique(dim=0)
        rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
        x, y = (rows[: self.subset, :-1] - origin) / scale, rows[: self.subset, -1] / unit

        log_noise = max(math.log(sensor / unit), LOG_NOISE) if sensor else LOG_NOISE
        gp = Regression(x, y, mirror, self.linear, self.priors, deepcopy(self.kernel), log_noise)
        evidence = gp.fit() - len(y) * math.log(unit)
        signal, noise = (
            unit * float(v) ** 0.5 for v in (gp.smooth.outputscale, gp.likelihood.noise)
        )
        noise = max(noise, signal / MAX_SIGNAL_TO_NOISE)
        slopes = unit * gp.slopes() / scale
        base = gp.smooth.base_kernel
        if type(base) in (RBFKernel, MaternKernel) and base.active_dims is None:
            smoothness = getattr(base, "nu", None)
            kernel = Hyperparameters(base.lengthscale[0] * scale, signal, noise, smoothness)
            return Output(kernel, slopes, -slopes @ origin, evidence)
        other = Covariance(gp.smooth, origin, scale, unit, noise)
        return Output(other, slopes, -slopes @ origin, evidence)


def _still(inputs: Tensor, structure: Structure, noise: Tensor) -> tuple[int, ...]:
    """The inputs that vary by little more than the sensor's noise (state,).

    A GP would learn that their variation has no effect, and so undo what the mean knows of them.
    """
    kept, encoded, spreads = (
        structure.coordinates.kept,
        structure.coordinates.encoded,
        spread(inputs),
    )
    columns = {k: encoded.index(i) for k, i in enumerate(kept) if i in encoded}
    return tuple(column for k, column in columns.items() if spreads[column] < STILL * noise[k])
