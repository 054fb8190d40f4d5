"""State-feedback policies: scale the encoded observation, apply a map, squash into the limits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.controller import controller
from pilco.gaussian import as_tensor
from pilco.stages import Affine, Expansion, Sines, Stage
from pilco.stages.expansion import bumps

SQUASHING_SLOPE = 1.5  # in the middle of the range


@dataclass(frozen=True, eq=False)
class Frame:
    """What a policy does not learn. It makes the parameters free of units.

    A `fallback` is a linear feedback on the scaled inputs, with its bias last. It is added to the
    learned map, so it is all that acts far from an RBF policy's centres.
    """

    angles: tuple[int, ...]  # entries of the observation
    low: Tensor  # (actions,)
    high: Tensor  # (actions,)
    origin: Tensor  # (encoded,)
    scale: Tensor  # (encoded,)
    fallback: Tensor | None = None  # (actions, encoded + 1)

    @cached_property
    def scaling(self) -> Affine:
        matrix = torch.diag(1 / self.scale)
        return Affine(matrix, -self.origin / self.scale, torch.zeros_like(self.scale))

    @cached_property
    def squashing(self) -> tuple[Sines, Affine]:
        """(9 sin a + sin 3a) / 8, which is flat at ±1, stretched to the limits."""
        ones, half = torch.ones_like(self.low), torch.diag(self.high - self.low) / 2
        frequency = torch.cat([ones, 3 * ones])
        mix = Affine(torch.cat([9 / 8 * half, half / 8], 1), (self.low + self.high) / 2, 0 * ones)
        return Sines(frequency, 0 * frequency), mix

    def finish(self, circuit: Circuit, raw: Wires, scaled: Wires) -> Wires:
        """From the learned map's output to the action."""
        if self.fallback is not None:
            gains, bias = self.fallback[:, :-1], self.fallback[:, -1]
            matrix = torch.cat([torch.eye(len(gains)).to(gains), gains], 1)
            raw = circuit.add(Affine(matrix, bias, 0 * bias), raw + scaled)
        sines, mix = self.squashing
        return circuit.add(mix, circuit.add(sines, raw + raw))


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """Policies are immutable. Every field after the frame is a learned tensor."""

    kind: ClassVar[str]
    amplitudes: ClassVar[tuple[str, ...]] = ()  # the fields in which the learned map is linear
    frame: Frame

    @classmethod
    @abstractmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        """A random policy with small actions, for use near encoded observations (n, encoded)."""

    @abstractmethod
    def stage(self) -> Stage:
        """The map from the scaled, encoded observation to the action before squashing."""

    @abstractmethod
    def _numbers(self) -> dict[str, Tensor]:
        """That map, as `pilco.controller` reads it."""

    @property
    def parameters(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def vector(self) -> Tensor:
        return torch.cat([tensor.flatten() for tensor in self.parameters.values()])

    def at(self, vector: Tensor) -> Self:
        """The policy of the same form whose `vector()` is the given one."""
        old = self.parameters.values()
        pieces = vector.split([tensor.numel() for tensor in old])
        return type(self)(self.frame, *map(Tensor.view_as, pieces, old))

    def tamed(self, share: float) -> Self:
        """The policy with that share of its learned map, and so nearer to its frame's fallback."""
        return replace(self, **{name: share * getattr(self, name) for name in self.amplitudes})

    def wire(self, circuit: Circuit, encoded: Wires) -> Wires:
        scaled = circuit.add(self.frame.scaling, encoded)
        return self.frame.finish(circuit, circuit.add(self.stage(), scaled), scaled)

    @property
    def label(self) -> str:
        """The kind in files. A reader that knows no fallback must refuse one, not skip it."""
        return self.kind + "+fallback" * (self.frame.fallback is not None)

    def export(self) -> dict[str, Any]:
        """Plain data for `json.dump`, which `pilco.controller` runs without PyTorch."""
        tensors = (vars(self.frame) | self._numbers()).items()
        numbers = {name: each.tolist() for name, each in tensors if isinstance(each, Tensor)}
        return {"kind": self.label, "angles": list(self.frame.angles), **numbers}

    def act(self, observation: ArrayLike) -> NDArray[np.float64]:
        """The action for an observation (size,), or for each of a batch (..., size)."""
        return self._controller(observation)

    __call__ = act

    @cached_property
    def _controller(self) -> Any:
        return controller(self.export())


@dataclass(frozen=True, eq=False)
class LinearPolicy(Policy):
    kind, amplitudes = "linear", ("weights", "bias")
    weights: Tensor  # (actions, encoded)
    bias: Tensor  # (actions,)

    @classmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        weights = as_tensor(rng.normal(0, 0.1, (len(frame.low), len(frame.scale))))
        return cls(frame, weights.to(places), torch.zeros_like(frame.low))

    def stage(self) -> Affine:
        return Affine(self.weights, self.bias, torch.zeros_like(self.bias))

    def _numbers(self) -> dict[str, Tensor]:
        return self.parameters


@dataclass(frozen=True, eq=False)
class RBFPolicy(Policy):
    """The mean of a unit-variance GP through `targets` at `centres`, as in the PILCO papers."""

    kind, amplitudes = "rbf", ("targets",)
    centres: Tensor  # (bumps, encoded)
    targets: Tensor  # (bumps, actions)
    log_lengthscales: Tensor  # (actions, encoded)

    RIDGE: ClassVar = 1e-4  # keeps the weights finite when centres coincide
    JITTER: ClassVar = 1e-6  # keeps the predicted variance positive despite rounding

    @classmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        centres = (places - frame.origin) / frame.scale
        targets = as_tensor(rng.normal(0, 0.1, (len(places), len(frame.low)))).to(places)
        return cls(
            frame, centres, targets, places.new_full((len(frame.low), len(frame.scale)), 0.3)
        )

    def stage(self) -> Expansion:
        precisions = torch.exp(-2 * self.log_lengthscales)
        centres = self.centres.expand(len(precisions), -1, -1)
        ridge = self.RIDGE * torch.eye(
            len(self.centres), dtype=centres.dtype, device=centres.device
        )
        weights = torch.linalg.solve(bumps(centres, centres, precisions) + ridge, self.targets.T)
        jitter = torch.full_like(self.frame.low, self.JITTER)
        return Expansion(centres, precisions, weights, jitter)

    def _numbers(self) -> dict[str, Tensor]:
        stage = self.stage()
        return {"centres": self.centres, "precisions": stage.precisions, "weights": stage.weights}


POLICIES: dict[str, type[Policy]] = {"rbf": RBFPolicy, "linear": LinearPolicy}
