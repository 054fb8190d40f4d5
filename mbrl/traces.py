"""Eligibility traces over a flat vector of weights."""

from typing import NamedTuple

import numpy as np

from mbrl.arrays import Floats, Ints

_FORGOTTEN = 1e-9  # a trace that falls below this is dropped


class Traces(NamedTuple):
    """Only live traces are visited, so a step costs the same however many weights there are.

    Step sizes are folded into the traces, which lets each weight have its own.
    """

    values: Floats
    live: Ints
    size: Ints  # (1,): how many are live
    replacing: bool

    @staticmethod
    def empty(weights: int, replacing: bool) -> "Traces":
        live, size = np.zeros(weights, dtype=np.int64), np.zeros(1, dtype=np.int64)
        return Traces(np.zeros(weights), live, size, bool(replacing))

    def mark(self, index: int, amount: float) -> None:
        if amount == 0:
            return
        if self.values[index] == 0:
            self.live[self.size[0]] = index
            self.size[0] += 1
        self.values[index] = amount if self.replacing else self.values[index] + amount

    def apply(self, weights: Floats, error: float, decay: float) -> None:
        """w ← w + δ z, then z ← decay · z"""
        kept = 0
        for k in range(self.size[0]):
            index = self.live[k]
            weights[index] += error * self.values[index]
            self.values[index] *= decay
            if abs(self.values[index]) < _FORGOTTEN:
                self.values[index] = 0.0
            else:
                self.live[kept] = index
                kept += 1
        self.size[0] = kept
