"""A user's own differential equations, with parameters that the data is to settle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import FiniteFloat
from torch import Tensor

from pilco.models.mechanics.estimate import Estimate, Steps
from pilco.models.mechanics.filtering import Quadratic
from pilco.models.mechanics.mean import Fitted, Identified, action_columns, identified
from pilco.stages import Formula
from pilco.stages.formula import Scalar, Symbol
from pilco.structure import Structure
from pilco.utils.checks import Positive, check_fields

DRAWS, ITERATIONS = 64, 10  # from the prior, of which the best is the start; and then in a round
TOP_RATE = 1e3  # in multiples of a typical change. Beyond it a prediction is only finite

Guess = FiniteFloat | tuple[FiniteFloat, Positive]


@dataclass(frozen=True)
class Equations:
    """A prior mean for `GP`: d state / dt = `rates(state, action, **parameters)`.

    Args:
        rates: Takes two lists and the parameters by name, and returns a rate for each entry of
            the state. It is recorded once and then runs compiled, so it may use only arithmetic,
            abs, and NumPy's sin, cos, tan, tanh, exp, log, sqrt and clip. Angles may be off by
            whole turns.
        step: For how long an action is held, in the equations' unit of time.
        guesses: For each parameter, a number that has its sign and is right to a factor of about
            three. Or else a pair, of a mean and a standard deviation.
    """

    rates: Callable[..., Sequence[Any]]
    step: Positive
    guesses: Annotated[dict[str, Guess], "by name"]

    def __post_init__(self) -> None:
        check_fields(self)
        for name in (name for name, guess in self.guesses.items() if guess == 0):
            raise ValueError(f"a guess of 0 gives {name} no size; use (0, its standard deviation)")

    def settings(self) -> str:
        """What a saved run records. The function itself is code, and is not saved."""
        name = getattr(self.rates, "__name__", type(self.rates).__name__)
        return f"Equations({name}, {self.step}, {dict(sorted(self.guesses.items()))})"

    def identify(self, inputs: Tensor, changes: Tensor, structure: Structure) -> Identified | None:
        width = inputs.shape[1]
        if structure.hidden:
            return None
        action = action_columns(width, structure)[0].tolist()
        return identified(self._fit, inputs, changes, structure, range(changes.shape[1]), action)

    def _fit(self, steps: Steps) -> Fitted:
        """The parameters are counted in prior standard deviations from the guesses."""
        steps, count = steps.thinned(), len(self.guesses)
        size, known, top = len(steps.scale), steps.points.shape[1], TOP_RATE * steps.scale

        def function(x: list[Symbol]) -> list[Scalar]:
            rates = list(self.rates(x[:size], x[size:known], **self._values(x[known:])))
            if len(rates) != size:
                raise ValueError(
                    f"the equations give {len(rates)} rates for {size} entries of state"
                )
            return [
                np.clip(self.step * rate, -most, most)
                for rate, most in zip(rates, top, strict=True)
            ]

        prior = Quadratic.normal(np.zeros(count), np.ones(count))
        draws = (
            np.random.default_rng(0).normal(size=(DRAWS, count)) * np.linspace(0, 1, DRAWS)[:, None]
        )
        estimate = Estimate.first(steps, Formula.trace(function, known + count), draws)
        for _ in range(2):
            estimate = estimate.refined(prior, ITERATIONS).with_enough_substeps()
        values = [f"{name} = {x:.3g}" for name, x in self._values(estimate.parameters).items()]
        return Fitted(
            estimate, prior, estimate.misses_nothing(prior), ", ".join(["your equations", *values])
        )

    def _values(self, standard: Any) -> dict[str, Any]:
        return {
            name: guess[0] + guess[1] * x if isinstance(guess, tuple) else guess * np.exp(x)
            for (name, guess), x in zip(self.guesses.items(), standard, strict=True)
        }
