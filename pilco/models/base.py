"""What the learner asks of a dynamics model. Two methods are enough, and the rest is optional."""

from __future__ import annotations

from typing import Protocol

import torch
from torch import Tensor

from pilco.circuit import Circuit, Wires


class Predictor(Protocol):
    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance (n, state) of the change, differentiable in the inputs.

        The variance is the model's uncertainty and any process noise, without sensor noise.
        """


class Model(Predictor, Protocol):
    """Inputs are float64 (n, encoded state + action); changes are (n, the plant's entries).

    A model may also have the methods of `ClosedForm`, `Sampled` and `Incremental`. They stand in
    for `predict`, so those of a parent class are not used once a subclass overrides `predict`.
    With `summary()`, it says in a line what its fit found, and the run records that.
    """

    def fit(self, inputs: Tensor, changes: Tensor) -> object:
        """Learn from all the transitions so far.

        A parameter named `structure` receives the plant's `Structure`, and one named `episodes`
        the episodes behind the transitions. A model that can judge the symmetry and the noise by
        itself has an attribute `structure`, in which its fit leaves them filled in.

        A model that takes no `structure`, or has `fixed_width = True`, may rely on the usual width
        of its inputs, so no delay is inferred for it.
        """


class ClosedForm(Predictor, Protocol):
    """A model that is made of stages. Any other is given to moment matching by sigma points."""

    def wire(self, circuit: Circuit, inputs: Wires, angles: Wires) -> Wires:
        """Add the stages, and return the wires of the change. `angles` are those of the state."""

    def tempered(self, share: float) -> ClosedForm:
        """The same model with that share of its variance."""


class Sampled(Predictor, Protocol):
    """A model whose uncertainty is a choice among functions. Each particle keeps to one."""

    def draw(self, count: int, generator: torch.Generator) -> Predictor:
        """A predictor for inputs of `count` rows, which gives each row a function of its own."""


class Incremental(Predictor, Protocol):
    """A model that takes in data more quickly than it is fitted, which MPC does at every step."""

    def condition(self, inputs: Tensor, changes: Tensor) -> Predictor:
        """A predictor from these transitions, under the hyperparameters of the last fit."""
