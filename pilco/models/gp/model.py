"""Squared-exponential GPs, whose moments under a Gaussian input are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.gaussian import Numbers, as_tensor
from pilco.models.gp.corrected import Corrected
from pilco.models.gp.covariance import Covariance
from pilco.models.gp.holdout import folds, log_score
from pilco.models.gp.marginal import Priors
from pilco.models.gp.posterior import (
    Conditioned,
    Hyperparameters,
    Posterior,
    exact,
    fitc,
    informative,
)
from pilco.models.gp.regressions import Regressions, Regressor
from pilco.models.gp.relative import RelativeAngles
from pilco.models.mechanics import Identified, Mean, Motion
from pilco.models.rest import in_motion
from pilco.stages import Affine
from pilco.structure import Structure
from pilco.utils.checks import Count, Weight, check_fields, whole
from pilco.utils.threads import one_blas_thread

CLOSE = 0.1  # a mean that misses less than this share of every change is kept without a contest
QUICK = 100  # points for the hyperparameters in that contest
TIE = 3.0  # in its log score: the mean wins a tie, because it extrapolates
RANDOM, ABOVE_SENSOR = 0.8, 2.0  # see `_disturbed`


@dataclass(eq=False)
class GP:
    """One squared-exponential GP for each entry of the state's change.

    Args:
        tolerance: Each output keeps only the points needed to reproduce its GP to this multiple
            of its posterior variance. The data is projected onto them (FITC). None keeps all.
        inducing: The most points that an output may keep, or the inducing inputs themselves.
            The default falls beyond eight outputs, as `usual_points` says.
        linear: Add a linear mean, which extrapolates. Its weights count as known once fitted,
            which is safest for the "actions" alone: control then works far from the data too.
            Entries that a `mean` predicts get none.
        kinematics: Use the trapezoid rule for each position whose velocity is known.
        symmetry: Mirror the data if the plant is declared symmetric, or if the evidence says so.
        relative: With several angles, add the differences between neighbours as inputs.
        priors: Keep the hyperparameters near the data's own scales while there is little data.
            "curb" only keeps them from extremes, as the PILCO toolbox does.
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
    priors: Annotated[Priors, "on the hyperparameters"] = True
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
        with one_blas_thread():
            self._regressor = self._regressor_for(inputs, structure)
            moving = in_motion(inputs, changes)
            kept = torch.ones(len(inputs), dtype=torch.bool, device=inputs.device)
            kept[moving] = self._fit(inputs[moving].detach(), changes[moving].detach(), structure)
            self.posterior = self.condition(inputs[kept], changes[kept])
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
        return getattr(self.posterior, "draw", None)

    def condition(self, inputs: Tensor, changes: Tensor) -> Posterior | Corrected:
        """The posterior for other data, under the mean and the hyperparameters of the last fit."""
        return self._conditioned(self._motion, self._regressions, inputs, changes)

    def summary(self) -> str:
        """What the last fit found, in a line."""
        return self._summary

    def equations(self, names: Sequence[str] = (), step: float = 1.0) -> str | None:
        """The fitted mechanism's energies T and V and its forces F, or None if it has none.

        Each joint q obeys d/dt ∂T/∂q′ − ∂T/∂q + ∂V/∂q = F(q), and u is the action.

        Args:
            names: One for each entry of the observation.
            step: For how many seconds an action is held. By default, time is counted in steps.
        """
        if self._motion is None or self._lagrangian is None:
            return None
        size = self.structure.size if self.structure else None
        if names and len(names) != size:
            raise ValueError(f"give a name for each of the {size} entries, not {list(names)}")
        return self._lagrangian.written(names, step)

    @property
    def kernels(self) -> list[Hyperparameters | Covariance]:
        return [fit.kernel for fit in self._regressions.outputs] if self._regressions else []

    def _regressor_for(self, inputs: Tensor, structure: Structure | None) -> Regressor:
        relative = RelativeAngles()
        if structure is not None and self.relative and isinstance(self.inducing, int):
            relative = RelativeAngles(structure.coordinates.waves)
        linear = torch.ones_like(relative.extend(inputs[0])) if self.linear else None
        if linear is not None and self.linear == "actions":
            if structure is None:
                raise ValueError('linear="actions" needs the structure, to find the actions')
            first = len(structure.coordinates.encoded) + len(structure.hidden or ())
            linear[:first] = linear[inputs.shape[1] :] = 0
        targets = structure and [*map(structure.coordinates.encoded.index, structure.targets or ())]
        settings = self.kinematics, self.symmetry, self.priors, self.subset
        return Regressor(relative, linear, *settings, ignored=tuple(targets or ()))

    def _fit(self, inputs: Tensor, changes: Tensor, structure: Structure | None) -> Tensor:
        """Returns which steps (n,) count. A mean's outliers do not, unless the mean is dropped."""
        found, every = self._identify(inputs, changes, structure), (inputs, changes)
        kept = torch.ones(len(inputs), dtype=torch.bool, device=inputs.device)
        if found and found.outliers is not None:
            kept = ~found.outliers.to(kept)
            inputs, changes = inputs[kept], changes[kept]
        self._motion: Motion | None = found.motion if found else None
        self._lagrangian = found.lagrangian if found else None
        self._regressions: Regressions | None = None
        missed = changes - found.motion.mean(inputs) if found else changes
        if found and found.complete:
            assert structure is not None
            self.noise_sd, self._summary = _size(missed), found.description
            self.structure = structure.with_state_noise(found.noise)
            if structure.hidden:
                self.structure = found.with_noise(structure)
            return kept

        chosen = self._regressor.fit(inputs, changes, structure, found)
        self._summary = f"{found.description}, and a GP for the rest" if found else "a GP alone"
        if found and (_size(missed) > CLOSE * _size(changes)).any():
            alone = self._regressor.fit(*every, structure, None)
            # The mean has been fitted to these steps, so if it loses on them it needs no contest.
            beaten = kept.all() and alone.evidence > chosen.evidence + TIE
            if beaten or not self._mean_helps(chosen, alone, inputs, changes):
                self._motion, chosen, kept = None, alone, torch.ones_like(kept)
                self._summary = f"a GP alone, which predicts better than {found.description}"
        self._regressions, self.noise_sd = chosen, chosen.noise_sd
        if (structure := chosen.structure) is None:
            self.structure = None
        elif found and _disturbed(found, structure, self.noise_sd / _size(missed)):
            self.structure = found.with_noise(structure)
        else:
            noise = self.noise_sd.cpu() / structure.readings.sqrt()
            self.structure = structure.with_state_noise(noise)
        return kept

    def _identify(
        self, inputs: Tensor, changes: Tensor, structure: Structure | None
    ) -> Identified | None:
        if self.mean is None or structure is None:
            return None
        return self.mean.identify(inputs, changes, structure)

    def _mean_helps(
        self, beside: Regressions, alone: Regressions, inputs: Tensor, changes: Tensor
    ) -> bool:
        """Whether it holds its own on steps that neither it nor the GPs have seen.

        The hyperparameters are fitted again too, or those of the GP alone would know the answer.
        """
        assert beside.structure is not None
        assert alone.structure is not None
        gain, regressor = 0.0, replace(self._regressor, subset=min(self.subset, QUICK))
        for held in folds(len(inputs)):
            seen = inputs[~held], changes[~held]
            if found := self._identify(*seen, beside.structure):
                rivals = (1, found, beside.structure), (-1, None, alone.structure)
                for sign, given, known in rivals:
                    fits = regressor.fit(*seen, known.filled(symmetric=False), given)
                    model = self._conditioned(given.motion if given else None, fits, *seen)
                    mean, variance = model.predict(inputs[held])
                    gain += sign * log_score(changes[held] - mean, variance + fits.noise_sd**2)
        return gain > -TIE

    def _conditioned(
        self, motion: Motion | None, gps: Regressions | None, inputs: Tensor, changes: Tensor
    ) -> Posterior | Corrected:
        if motion is None:
            assert gps is not None
            return self._posterior(gps, inputs, changes)
        return Corrected(
            motion, gps and self._posterior(gps, inputs, changes - motion.mean(inputs))
        )

    def _posterior(self, gps: Regressions, inputs: Tensor, changes: Tensor) -> Posterior:
        inputs = self._regressor.relative.extend(inputs)
        targets = gps.targets(inputs, changes)
        if gps.mirror is not None:
            inputs = torch.cat([inputs, gps.mirror * inputs])
            targets = torch.cat([targets, -targets], 1)
        pairs = zip(gps.outputs, targets, strict=True)
        rest = [y - inputs @ fit.slopes - fit.offset for fit, y in pairs]
        independent = self._independent([fit.kernel for fit in gps.outputs], inputs, rest)
        slopes = gps.known + gps.mix @ torch.stack([fit.slopes for fit in gps.outputs])
        offset = gps.mix @ torch.stack([fit.offset for fit in gps.outputs])
        trend = Affine(torch.cat([gps.mix, slopes], 1), offset, 0 * offset)
        return replace(independent, trend=trend, relative=self._regressor.relative)

    def _independent(
        self, kernels: Sequence[Any], inputs: Tensor, targets: list[Tensor]
    ) -> Posterior:
        pairs = zip(kernels, targets, strict=True)
        return Posterior.of([self._output(kernel, inputs, y, len(kernels)) for kernel, y in pairs])

    def _output(
        self, kernel: Hyperparameters, inputs: Tensor, targets: Tensor, outputs: int
    ) -> Conditioned:
        if not isinstance(self.inducing, int):
            return fitc(kernel, inputs, targets, as_tensor(self.inducing).to(inputs))
        if self.tolerance is None:
            return exact(kernel, inputs, targets)
        most = usual_points(outputs) if self.inducing == GP.inducing else self.inducing
        return fitc(kernel, inputs, targets, informative(kernel, inputs, self.tolerance, most))


def usual_points(outputs: int) -> int:
    """The most that each output keeps by default: 500 up to eight outputs, and 66 at twelve.

    In many dimensions nearly every point is informative, while a rollout's work grows with the
    square of all outputs' points. What the fewer points miss is added to the variance.
    """
    return round(np.clip(500 * (8 / outputs) ** 5, 50, 500))


def _disturbed(found: Identified, structure: Structure, left: Tensor) -> bool:
    """Whether what a mean misses is process noise: it stands well above the sensor's, and the GPs
    leave most of it unexplained. `left` (state,) is that share."""
    strong = found.process > ABOVE_SENSOR * found.noise
    strong[[position for position, _ in structure.joints]] = False  # A push acts on a velocity.
    return bool((left > RANDOM).all() and strong.any())


def _size(values: Tensor) -> Tensor:
    """The root mean square of each column."""
    return values.square().mean(0).sqrt()
