"""What the learner asks of an algorithm."""

from typing import Protocol

import numpy as np

from pilco.models import Model
from pilco.search.admitting import Gate
from pilco.search.situation import Proposal, Situation


class Algorithm(Protocol):
    """Two more members are optional.

    With `constraints`, and perhaps a `risk`, it never gets a random episode, its policies must
    pass the gate, and its violations are counted.
    With `controller(situation)`, that drives the next episode in the place of the policy.
    """

    def default_model(self) -> Model:
        """The model to fit, unless the user brings one."""

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        """The next policy. It must depend on nothing but its arguments, so that runs resume."""


def gate_of(algorithm: object) -> Gate | None:
    """The gate that an algorithm's policies must pass, if it has constraints."""
    if not (constraints := getattr(algorithm, "constraints", ())):
        return None
    given = {
        name: getattr(algorithm, name)
        for name in ("risk", "simulations")
        if hasattr(algorithm, name)
    }
    return Gate(constraints, **given)
