"""A state as the values of several variables."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mbrl.arrays import Ints
from mbrl.numbering import Numbering

# state -> its variables' values, in a sequence or by name
Decoder = Callable[[Any], Any]
MOST_COMBINATIONS = 10_000_000


class Variables(NamedTuple):
    names: tuple[Hashable, ...]
    labels: tuple[list[Any], ...]  # each variable's values, as the user has them
    values: Ints  # (S, variables): indices into those

    @staticmethod
    def of(env: Any, decode: Decoder | None) -> "Variables":
        numbering = Numbering.of(env)
        if decode is None and not numbering.factored:
            raise ValueError(
                "the state is one number; give `variables`, a function that splits it into the "
                "values of its variables, such as Taxi's env.unwrapped.decode"
            )
        states = numbering.every_state()
        decoded = list(map(decode, states)) if decode else states
        if isinstance(decoded[0], Mapping):
            names, rows = tuple(decoded[0]), [[row[k] for k in decoded[0]] for row in decoded]
        else:
            rows = list(map(list, decoded))
            names = tuple(range(len(rows[0])))
        columns = [np.unique(column, return_inverse=True) for column in zip(*rows, strict=True)]
        labels = tuple(taken.tolist() for taken, _ in columns)
        if math.prod(map(len, labels)) > MOST_COMBINATIONS:
            raise ValueError(f"the variables' values combine in over {MOST_COMBINATIONS:,} ways")
        variables = Variables(names, labels, np.column_stack([index for _, index in columns]))
        codes = variables.codes(range(len(names)))
        if (shared := np.bincount(codes)[codes] > 1).any():
            first, second = np.flatnonzero(codes == codes[shared.argmax()])[:2]
            raise ValueError(f"states {states[first]} and {states[second]} have the same variables")
        return variables

    @property
    def counts(self) -> list[int]:
        return list(map(len, self.labels))

    def codes(self, chosen: Sequence[int]) -> Ints:
        """For each state, one number for the values of these variables; the last varies fastest."""
        codes = np.zeros(len(self.values), dtype=np.int64)
        for variable in chosen:
            codes = codes * len(self.labels[variable]) + self.values[:, variable]
        return codes
