"""Squared-exponential GPs, whose moments under a Gaussian input are exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.data import spread
from pilco.gaussian import Numbers, as_tensor
from pilco.models.gp.corrected import Corrected
from pilco.models.gp.holdout import folds, log_score
from pilco.models.gp.kinematics import kinematics
from pilco.models.gp.marginal import LOG_NOISE, MAX_SIGNAL_TO_NOISE, Regression
from pilco.models.gp.posterior import (
    Conditioned,
    Hyperparameters,
    Posterior,
    exact,
    fitc,
    informative,
)
from pilco.models.gp.relative import RelativeAngles
from pilco.models.gp.symmetry import DECISIVE, refutable
from pilco.models.mechanics import Identified, Mean, Motion
from pilco.models.rest import in_motion
from pilco.stages import Affine
from pilco.structure import Structure
from pilco.utils.checks import Count, Weight, check_fields, whole
from pilco.utils.threads import one_blas_thread

CLOSE = 0.1  # a mean that misses less than this share of every change is kept without a contest


class _Fit(NamedTuple):
    """One output's hyperparameters and linear mean, in the units of the data."""

    kernel: Hyperparameters
    slopes: Tensor
    offset: Tensor
    evidence: float


class _Regressions(NamedTuple):
    """The GPs learn targets, with changes = the mean + mix @ targets + known @ inputs."""

    mix: Tensor  # (state, state)
    known: Tensor  # (state, inputs)
    mirror: Tensor | None  # (inputs,)
    fits: list[_Fit]
    structure: Structure | None  # with the symmetry that they use

    def targets(self, inputs: Tensor, changes: Tensor) -> Tensor:
        """(state, n)"""
        return torch.linalg.solve(self.mix, (changes - inputs @ self.known.T).T)

    @property
    def noise_sd(self) -> Tensor:
        return (self.mix * self.mix.new_tensor([f.kernel.noise_sd for f in self.fits])).norm(dim=1)


@dataclass(eq=False)
class GP:
    """One squared-exponential GP for each entry of the state's change.

    Args:
        tolerance: Each output keeps only the points needed to reproduce its GP to this multiple
            of its posterior variance. The data is projected onto them (FITC). None keeps all.
        inducing: The most points that an output may keep, or the inducing inputs themselves.
        linear: Add a linear mean, which extrapolates. Its weights count as known once fitted,
            which is safest for the "actions" alone: control then works far from the data too.
        kinematics: Use the trapezoid rule for each position whose velocity is known.
        symmetry: Mirror the data if the plant is declared symmetric, or if the evidence says so.
        relative: With several angles, add the differences between neighbours as inputs.
        priors: Keep the hyperparameters near the data's own scales while there is little data.
        subset: The most points that the hyperparameters are fitted to.
        mean: `Mechanism()` or `Equations(...)`, as the prior mean. The GPs learn what it misses,
            if it misses anything. It is dropped if they predict held-out steps better without it.
    """

    tolerance: Annotated[Weight | None, "of the posterior variance"] = 1.0
    inducing: int | Numbers = 500
    linear: Annotated[bool | Literal["actions"], "which inputs"] = False
    kinematics: bool = True
    symmetry: bool = True
    relative: bool = True
    priors: bool = True
    subset: Count = 300
    mean: Mean | None = None

    posterior: Posterior | Corrected = field(init=False, repr=False)
    noise_sd: Tensor = field(init=False, repr=False)  # (state,): on a measured change
    structure: Structure | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.mean is not None and (
            isinstance(self.mean, type) or not hasattr(self.mean, "identify")
        ):
            raise ValueError(
                f"the mean must be Mechanism() or Equations(...), not {self.mean!r:.80}"
            )
        if np.ndim(self.inducing) == 0:
            self.inducing = whole("inducing", self.inducing, 1)
            if self.tolerance is None and self.inducing != GP.inducing:
                raise ValueError("tolerance=None keeps every point, which contradicts `inducing`")
        elif self.tolerance != GP.tolerance:
            raise ValueError("inducing inputs are used as given, which contradicts `tolerance`")

    def fit(self, inputs: Numbers, changes: Numbers, structure: Structure | None = None) -> Self:
        """Kinematics, symmetry, relative angles and a mean need the `structure`."""
        inputs, changes = as_tensor(inputs), as_tensor(changes)
        if inputs.ndim != 2 or changes.ndim != 2 or not len(inputs) == len(changes) > 0:
            raise ValueError(
                "a GP needs inputs (n, inputs) and changes (n, state), "
                f"not {tuple(inputs.shape)} and {tuple(changes.shape)}"
            )
        if not (inputs.isfinite().all() and changes.isfinite().all()):
            raise ValueError("a GP cannot be fitted to numbers that are not finite")
        if self.mean is not None and structure is None:
            raise ValueError(
                "a GP with a mean needs the structure, to find the state in its inputs"
            )
        self._relative = RelativeAngles()
        if structure is not None and self.relative and isinstance(self.inducing, int):
            self._relative = RelativeAngles(structure.coordinates.waves)
        with one_blas_thread():
            extended = self._relative.extend(inputs)
            self._linear = torch.ones_like(extended[0]) if self.linear else None
            if self._linear is not None and self.linear == "actions":
                if structure is None:
                    raise ValueError('linear="actions" needs the structure, to find the actions')
                self._linear[: len(structure.coordinates.encoded)] = 0
                self._linear[inputs.shape[1] :] = 0
            moving = in_motion(inputs, changes)
            self._fit(inputs[moving].detach(), changes[moving].detach(), structure)
            self.posterior = self.condition(inputs, changes)
        return self

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.posterior.predict(as_tensor(inputs))

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        return self.posterior.wire(circuit, inputs, angles)

    def tempered(self, share: float) -> Posterior | Corrected:
        return self.posterior.tempered(share)

    @property
    def draw(self) -> Callable[[int, torch.Generator], Corrected] | None:
        """Only a mean has parameters that a particle can keep for a whole episode."""
        return self.posterior.draw if isinstance(self.posterior, Corrected) else None

    def condition(self, inputs: Tensor, changes: Tensor) -> Posterior | Corrected:
        """The posterior for other data, under the mean and the hyperparameters of the last fit."""
        return self._conditioned(self._motion, self._regressions, inputs, changes)

    def summary(self) -> str:
        """What the last fit found, in a line."""
        return self._summary

    @property
    def kernels(self) -> list[Hyperparameters]:
        return [fit.kernel for fit in self._regressions.fits] if self._regressions else []

    def _fit(self, inputs: Tensor, changes: Tensor, structure: Structure | None) -> None:
        found = self._identify(inputs, changes, structure)
        self._motion: Motion | None = found.motion if found else None
        self._regressions: _Regressions | None = None
        missed = changes - found.motion.mean(inputs) if found else changes
        if found and found.complete:
            assert structure is not None
            self.noise_sd, self._summary = _size(missed), found.description
            self.structure = structure.with_state_noise(found.noise)
            return

        chosen = self._regress(inputs, changes, structure, found)
        self._summary = f"{found.description}, and a GP for the rest" if found else "a GP alone"
        if found and (_size(missed) > CLOSE * _size(changes)).any():
            alone = self._regress(inputs, changes, structure, None)
            if not self._mean_helps(chosen, alone, inputs, changes):
                self._motion, chosen = None, alone
                self._summary = f"a GP alone, which predicts better than {found.description}"
        self._regressions, self.noise_sd = chosen, chosen.noise_sd
        # A measured change holds the sensor's variance at least twice.
        noise = self.noise_sd / math.sqrt(2)
        self.structure = chosen.structure and chosen.structure.with_state_noise(noise)

    def _identify(
        self, inputs: Tensor, changes: Tensor, structure: Structure | None
    ) -> Identified | None:
        if self.mean is None or structure is None:
            return None
        return self.mean.identify(inputs, changes, structure)

    def _mean_helps(
        self, beside: _Regressions, alone: _Regressions, inputs: Tensor, changes: Tensor
    ) -> bool:
        """Whether it improves the prediction of steps that neither it nor the GPs have seen."""
        gain, structure = 0.0, beside.structure
        for held in folds(len(inputs)):
            seen = inputs[~held], changes[~held]
            if found := self._identify(*seen, structure):
                for sign, motion, fits in ((1, found.motion, beside), (-1, None, alone)):
                    mean, variance = self._conditioned(motion, fits, *seen).predict(inputs[held])
                    gain += sign * log_score(changes[held] - mean, variance + fits.noise_sd**2)
        return gain > 0

    def _conditioned(
        self, motion: Motion | None, gps: _Regressions | None, inputs: Tensor, changes: Tensor
    ) -> Posterior | Corrected:
        if motion is None:
            assert gps is not None
            return self._posterior(gps, inputs, changes)
        return Corrected(
            motion, gps and self._posterior(gps, inputs, changes - motion.mean(inputs))
        )

    def _posterior(self, gps: _Regressions, inputs: Tensor, changes: Tensor) -> Posterior:
        inputs = self._relative.extend(inputs)
        targets = gps.targets(inputs, changes)
        if gps.mirror is not None:
            inputs = torch.cat([inputs, gps.mirror * inputs])
            targets = torch.cat([targets, -targets], 1)
        outputs = [
            self._output(fit.kernel, inputs, y - inputs @ fit.slopes - fit.offset)
            for fit, y in zip(gps.fits, targets, strict=True)
        ]
        slopes = gps.known + gps.mix @ torch.stack([fit.slopes for fit in gps.fits])
        offset = gps.mix @ torch.stack([fit.offset for fit in gps.fits])
        trend = Affine(torch.cat([gps.mix, slopes], 1), offset, 0 * offset)
        return Posterior(Posterior.of(outputs).expansion, trend, self._relative)

    def _regress(
        self, inputs: Tensor, changes: Tensor, structure: Structure | None, found: Identified | None
    ) -> _Regressions:
        """The hyperparameters, under a symmetry if one is declared or has decisive evidence."""
        extended, noise = self._relative.extend(inputs), torch.zeros_like(changes[0])
        mix, known = kinematics(extended, changes, structure if self.kinematics else None)
        if found is not None:
            changes, noise = changes - found.motion.mean(inputs), math.sqrt(2) * found.noise
            known[list(found.motion.writes)] = 0
        blank = _Regressions(mix, known, None, [], structure)
        targets = blank.targets(extended, changes)

        def under(symmetry: Structure | None) -> _Regressions:
            signs = symmetry and self._relative.extend_mirror(symmetry.mirror(inputs.shape[1]))
            pairs = zip(targets, noise.tolist(), strict=True)
            fits = [self._fit_output(extended, y, signs, least) for y, least in pairs]
            return blank._replace(mirror=signs, fits=fits, structure=symmetry or structure)

        if structure is None or not self.symmetry:
            return under(None)
        best = under(structure if structure.symmetric else None)
        if structure.symmetric is None and (guess := refutable(inputs, structure)):
            odd = under(guess)
            if sum(f.evidence for f in odd.fits) > sum(f.evidence for f in best.fits) + DECISIVE:
                return odd
        return best

    def _fit_output(
        self, inputs: Tensor, targets: Tensor, mirror: Tensor | None, sensor: float
    ) -> _Fit:
        """`sensor` is the noise that the targets are known to have."""
        origin, scale = inputs.mean(0), spread(inputs)
        origin = origin if mirror is None else origin * (mirror > 0)
        unit = float(targets.square().mean().sqrt()) or 1e-6
        # Repeated rows would pass for proof that there is no noise.
        rows = torch.cat([inputs, targets[:, None]], 1).unique(dim=0)
        rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
        x, y = (rows[: self.subset, :-1] - origin) / scale, rows[: self.subset, -1] / unit

        log_noise = max(math.log(sensor / unit), LOG_NOISE) if sensor else LOG_NOISE
        gp = Regression(x, y, mirror, self._linear, self.priors, log_noise=log_noise)
        evidence = gp.fit()
        signal, noise = (
            unit * float(v) ** 0.5 for v in (gp.smooth.outputscale, gp.likelihood.noise)
        )
        noise = max(noise, signal / MAX_SIGNAL_TO_NOISE)
        slopes = unit * gp.slopes() / scale
        kernel = Hyperparameters(gp.smooth.base_kernel.lengthscale[0] * scale, signal, noise)
        return _Fit(kernel, slopes, -slopes @ origin, evidence)

    def _output(self, kernel: Hyperparameters, inputs: Tensor, targets: Tensor) -> Conditioned:
        if not isinstance(self.inducing, int):
            return fitc(kernel, inputs, targets, as_tensor(self.inducing).to(inputs))
        if self.tolerance is None:
            return exact(kernel, inputs, targets)
        chosen = informative(kernel, inputs, self.tolerance, self.inducing)
        return fitc(kernel, inputs, targets, chosen)


def _size(values: Tensor) -> Tensor:
    """The root mean square of each column."""
    return values.square().mean(0).sqrt()
