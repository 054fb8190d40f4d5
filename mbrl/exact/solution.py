"""What a solver returns."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from mbrl.arrays import Floats, Ints
from mbrl.numbering import Numbering


@dataclass(frozen=True)
class Solution:
    values: Floats  # (S,)
    policy: Ints  # (S,)
    converged: bool  # whether every value is within the tolerance of the optimal one
    iterations: int
    numbering: Numbering = field(kw_only=True, repr=False)

    def act(self, state: Any, time: int | None = None) -> int:
        """The policy's action. Both it and the state are as the environment has them.

        A plan for a finite horizon also needs the `time`.
        """
        if self.policy.ndim == 2 and time not in range(len(self.policy)):
            raise ValueError(f"the plan is for times 0 to {len(self.policy) - 1}, not {time=}")
        policy = self.policy[time] if self.policy.ndim == 2 else self.policy
        return self.numbering.first_action + int(policy[self.numbering.row(state)])

    def __post_init__(self) -> None:
        if not self.converged:
            warnings.warn(
                f"not within the tolerance after {self.iterations} iterations: raise "
                "max_iterations, or the tolerance if it is near the values' rounding error",
                RuntimeWarning,
                stacklevel=4,
            )
