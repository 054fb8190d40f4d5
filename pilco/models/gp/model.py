"""Squared-exponential GPs, whose moments under a Gaussian input are exact."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.data import spread
from pilco.gaussian import Numbers, as_tensor
from pilco.models.gp.kinematics import kinematics
from pilco.models.gp.marginal import MAX_SIGNAL_TO_NOISE, Regression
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
from pilco.stages import Affine
from pilco.structure import Structure
from pilco.utils.checks import Count, Weight, check_fields, whole
from pilco.utils.threads import one_blas_thread


class _Fit(NamedTuple):
    """One output's hyperparameters and linear mean, in the units of the data."""

    kernel: Hyperparameters
    slopes: Tensor
    offset: Tensor
    evidence: float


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
    """

    tolerance: Annotated[Weight | None, "of the posterior variance"] = 1.0
    inducing: int | Numbers = 500
    linear: Annotated[bool | Literal["actions"], "which inputs"] = False
    kinematics: bool = True
    symmetry: bool = True
    relative: bool = True
    priors: bool = True
    subset: Count = 300

    posterior: Posterior = field(init=False, repr=False)
    structure: Structure | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_fields(self)
        if np.ndim(self.inducing) == 0:
            self.inducing = whole("inducing", self.inducing, 1)
            if self.tolerance is None and self.inducing != GP.inducing:
                raise ValueError("tolerance=None keeps every point, which contradicts `inducing`")
        elif self.tolerance != GP.tolerance:
            raise ValueError("inducing inputs are used as given, which contradicts `tolerance`")

    def fit(self, inputs: Numbers, changes: Numbers, structure: Structure | None = None) -> Self:
        """Kinematics, symmetry and relative angles need the `structure`."""
        inputs, changes = as_tensor(inputs), as_tensor(changes)
        if inputs.ndim != 2 or changes.ndim != 2 or not len(inputs) == len(changes) > 0:
            raise ValueError(
                "a GP needs inputs (n, inputs) and changes (n, state), "
                f"not {tuple(inputs.shape)} and {tuple(changes.shape)}"
            )
        if not (inputs.isfinite().all() and changes.isfinite().all()):
            raise ValueError("a GP cannot be fitted to numbers that are not finite")
        self._relative, self.structure = RelativeAngles(), structure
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
            self._fit(inputs, changes)
            self.posterior = self.condition(inputs, changes)
        return self

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.posterior.predict(as_tensor(inputs))

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        return self.posterior.wire(circuit, inputs, angles)

    def tempered(self, share: float) -> Posterior:
        return self.posterior.tempered(share)

    def condition(self, inputs: Tensor, changes: Tensor) -> Posterior:
        """The posterior for other data, under the hyperparameters of the last fit."""
        inputs = self._relative.extend(inputs)
        targets, fits = self._targets(inputs, changes), self._fits
        if self._mirror is not None:
            inputs = torch.cat([inputs, self._mirror * inputs])
            targets = torch.cat([targets, -targets], 1)
        outputs = [
            self._output(fit.kernel, inputs, y - inputs @ fit.slopes - fit.offset)
            for fit, y in zip(fits, targets, strict=True)
        ]
        slopes = self._known + self._mix @ torch.stack([fit.slopes for fit in fits])
        offset = self._mix @ torch.stack([fit.offset for fit in fits])
        trend = Affine(torch.cat([self._mix, slopes], 1), offset, 0 * offset)
        return Posterior(Posterior.of(outputs).expansion, trend, self._relative)

    @property
    def kernels(self) -> list[Hyperparameters]:
        return [fit.kernel for fit in self._fits]

    @property
    def noise_sd(self) -> Tensor:
        """The noise (state,) on a measured change."""
        return (self._mix * self._mix.new_tensor([k.noise_sd for k in self.kernels])).norm(dim=1)

    def _targets(self, inputs: Tensor, changes: Tensor) -> Tensor:
        """What the GPs learn (state, n), given that changes = mix @ targets + known @ inputs."""
        return torch.linalg.solve(self._mix, (changes - inputs @ self._known.T).T)

    def _fit(self, inputs: Tensor, changes: Tensor) -> None:
        """The hyperparameters, under a symmetry if one is declared or has decisive evidence."""
        structure, extended = self.structure, self._relative.extend(inputs)
        self._mix, self._known = kinematics(
            extended, changes, structure if self.kinematics else None
        )
        targets = self._targets(extended, changes)

        def fits(mirror: Tensor | None) -> list[_Fit]:
            return [self._fit_output(extended, y, mirror) for y in targets]

        def signs(symmetry: Structure) -> Tensor:
            return self._relative.extend_mirror(symmetry.mirror(inputs.shape[1]))

        self._mirror = (
            signs(structure) if structure and structure.symmetric and self.symmetry else None
        )
        self._fits = fits(self._mirror)
        if structure is None:
            return
        if (
            self.symmetry
            and structure.symmetric is None
            and (guess := refutable(inputs, structure))
        ):
            odd = fits(signs(guess))
            if sum(f.evidence for f in odd) > sum(f.evidence for f in self._fits) + DECISIVE:
                self._fits, self._mirror, structure = odd, signs(guess), guess
        # A measured change holds the sensor's variance at least twice.
        self.structure = structure.with_state_noise(self.noise_sd / math.sqrt(2))

    def _fit_output(self, inputs: Tensor, targets: Tensor, mirror: Tensor | None) -> _Fit:
        origin, scale = inputs.mean(0), spread(inputs)
        origin = origin if mirror is None else origin * (mirror > 0)
        unit = float(targets.square().mean().sqrt()) or 1e-6
        # Repeated rows would pass for proof that there is no noise.
        rows = torch.cat([inputs, targets[:, None]], 1).unique(dim=0)
        rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
        x, y = (rows[: self.subset, :-1] - origin) / scale, rows[: self.subset, -1] / unit

        gp = Regression(x, y, mirror, self._linear, self.priors)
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
