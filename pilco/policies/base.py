"""State feedback: scale the encoded state, apply a learned map, and squash into the limits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pilco.circuit import Circuit, Wires
from pilco.controller import controller, feedback
from pilco.gaussian import as_tensor
from pilco.policies.frame import Frame
from pilco.policies.interface import Controller, Interface
from pilco.stages import Stage
from pilco.utils.lbfgs import lbfgs
from pilco.utils.members import shortcut
from pilco.utils.packing import Groups, Packed, tensors_of


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """A policy is a frozen dataclass with `fresh` and `stage`, and inherits all the rest.

    Every field after the frame is a learned tensor. A policy that also has a `kind` and the
    `numbers` which `pilco.controller` reads for that kind acts by that file, and can be exported.
    """

    kind: ClassVar[str]
    amplitudes: ClassVar[tuple[str, ...]] = ()  # the fields in which the learned map is linear
    clocked: ClassVar = False  # whether it is made of a plan and its gains, and never searched
    frame: Frame

    @classmethod
    @abstractmethod
    def fresh(cls, frame: Frame, places: Tensor, rng: np.random.Generator) -> Self:
        """A random policy with small actions, for use near encoded states (n, encoded)."""

    @abstractmethod
    def stage(self) -> Stage:
        """The map from the scaled, encoded state to the action before squashing."""

    # Searching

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

    def fitted(self, scaled: Tensor, raw: Tensor, evaluations: int) -> Self:
        """A policy like this whose map takes `scaled` (n, encoded) to near `raw` (n, actions)."""

        def error(vector: Tensor) -> Tensor:
            return (self.at(vector).stage().predict(scaled)[0] - raw).square().mean()

        return self.at(lbfgs(error, self.vector(), evaluations).point)

    def drive(self, steps: int) -> Tensor:
        """State feedback needs nothing from outside the loop: see `prediction.Control`."""
        return torch.zeros(steps, 0, dtype=torch.float64)

    def wire(self, circuit: Circuit, encoded: Wires, driven: Wires) -> Wires:
        scaled = circuit.add(self.frame.scaling, encoded)
        return self.frame.finish(circuit, circuit.add(self.stage(), scaled), scaled)

    # Acting

    @property
    def memory(self) -> str:
        """What the policy carries from one step to the next, in words, if anything."""
        return "remembers its last steps" if self.frame.delay else ""

    def act(self, observation: ArrayLike) -> NDArray[np.float64]:
        """The action for an observation (size,), or for each of a batch (..., size)."""
        if self.memory:
            raise ValueError(f"this policy {self.memory}, so run it by episode()")
        interface = self.frame.interface
        seen = interface.observation(observation) if interface.nested(observation) else observation
        action = self._stateless(seen)
        if interface.whole and action.ndim == 1:
            return interface.action(action, self.frame.low.numpy(), self.frame.high.numpy())
        return action

    def __call__(self, observation: ArrayLike) -> NDArray[np.float64]:
        return self.act(observation)

    def episode(self) -> Controller:
        """A controller for one episode, to call at every step of the environment.

        It holds each action for `repeat` steps, and returns it inside the action space.
        """
        decide = self._controller() if self.memory else self.act
        return self.frame.interface.hold(decide, self.frame.low, self.frame.high)

    def export(self) -> dict[str, Any]:
        """Plain data for `json.dump`, which `pilco.controller` runs without PyTorch."""
        if (numbers := self._numbers()) is None:
            raise ValueError(f"pilco.controller has no code for {type(self).__name__}'s map")
        # A copy of the controller that knows no fallback or memory must refuse them, not skip them.
        parts = {"+fallback": self.frame.fallback is not None, "+memory": self.frame.delay}
        parts |= {"+moves": bool(self.frame.moves), "+whole": self.frame.interface.whole}
        kind = self.kind + "".join(name for name, present in parts.items() if present)
        return (
            {"kind": kind} | self._exported_frame() | {k: v.tolist() for k, v in numbers().items()}
        )

    def _exported_frame(self) -> dict[str, Any]:
        tensors = {name: each.tolist() for name, each in tensors_of(self.frame).items()}
        memory = {"delay": self.frame.delay, "moves": [*map(list, self.frame.moves)]}
        whole = {"whole": True} if self.frame.interface.whole else {}
        return {"angles": list(self.frame.angles), **memory, **whole, **tensors}

    def _numbers(self) -> Callable[[], dict[str, Tensor]] | None:
        return shortcut(self, "numbers", of="wire") and shortcut(self, "numbers", of="stage")

    @cached_property
    def _stateless(self) -> Callable[[ArrayLike], NDArray[np.float64]]:
        return self._controller()

    def _controller(self) -> Callable[[ArrayLike], NDArray[np.float64]]:
        if self._numbers() is not None:
            return controller(self.export())
        circuit = Circuit(len(self.frame.origin))
        action = self.wire(circuit, circuit.inputs, [])

        def law(encoded: NDArray[np.float64]) -> NDArray[np.float64]:
            return circuit.means(as_tensor(encoded))[..., action].numpy(force=True)

        return feedback(self._exported_frame(), law)

    # Saving

    def __getstate__(self) -> dict[str, Any]:
        """A controller is a closure, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_stateless"}

    def pack(self) -> Packed:
        frame = self.frame
        plain = {"angles": frame.angles, "delay": frame.delay, "interface": asdict(frame.interface)}
        plain["moves"] = frame.moves
        return Packed(plain, {"frame": tensors_of(frame), "policy": self.parameters})

    @classmethod
    def unpack(cls, plain: dict[str, Any], groups: Groups) -> Self:
        others: dict[str, Any] = {
            "delay": plain["delay"],
            "moves": tuple(map(tuple, plain.get("moves", ()))),
            "interface": Interface(**plain["interface"]),
            **groups["frame"],
        }
        return cls(Frame(tuple(plain["angles"]), **others), **groups["policy"])
