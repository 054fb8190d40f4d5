"""Any jointed machine, identified from its motion."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import Tensor

from pilco.models.mechanics.filtering import Estimate, Steps
from pilco.models.mechanics.machine import Machine, paces
from pilco.models.mechanics.mean import Fitted, Identified, identified
from pilco.models.mechanics.start import convex_start
from pilco.structure import Structure

ROUNDS, ITERATIONS = 8, 4  # of choosing terms; and of refining their estimate in each round


@dataclass(frozen=True)
class Mechanism:
    """A prior mean for `GP`, which assumes only that the plant obeys Lagrange's equations.

    Each position with a velocity in the plant's `Structure` is a joint. It turns if it is an
    angle, and slides otherwise. The data decides which terms of inertia, gravity, springs,
    friction and input the equations have, so they need no masses, lengths or units.
    """

    def identify(self, inputs: Tensor, changes: Tensor, structure: Structure) -> Identified | None:
        joints = [pair for pair in structure.joints if changes[:, pair].any(0).all()]
        if not joints:
            return None
        positions, velocities = zip(*joints, strict=True)
        coordinates = structure.coordinates
        actions = range(len(coordinates.encoded), inputs.shape[1])
        used = [i for i in actions if inputs[:, i].any()]
        fit = partial(_fit, [i in coordinates.turning for i in positions])
        return identified(fit, inputs, changes, structure, [*positions, *velocities], used)


def _fit(turning: list[bool], steps: Steps) -> Fitted:
    """From the convex start, refine the estimate and choose the terms anew until they stay."""
    machine = Machine(_resolved(steps, turning).thinned(), turning)
    on, coefficients = convex_start(machine)
    size, kept = machine.size, machine.parameters(on)
    parameters = np.append(coefficients, np.ones(size))
    inertias = parameters[:size]
    all_rates = machine.rates(np.ones_like(on), inertias)
    estimate = Estimate.first(machine.steps, machine.rates(on, inertias), parameters[None, kept])
    for _ in range(ROUNDS):
        prior = machine.prior(on, inertias).only(kept)
        estimate = estimate.refined(prior, ITERATIONS).with_enough_substeps()
        parameters = np.zeros(len(kept))
        parameters[kept] = estimate.parameters
        inertias = np.maximum(parameters[:size], inertias / 3)
        likelihood = replace(estimate, rates=all_rates, parameters=parameters).likelihood()
        posterior = likelihood.times(machine.prior(on, inertias))
        on, before = machine.select(posterior, inertias, on), on
        if (on == before).all():
            break
        kept = machine.parameters(on)
        options = np.stack([parameters[kept], posterior.only(kept).peak()])
        estimate = replace(estimate, rates=machine.rates(on, inertias)).best_of(options)

    prior = machine.prior(on, inertias).only(kept)
    description = f"a mechanism with {size} joint{'s' * (size > 1)} and {on.sum()} terms"
    return Fitted(estimate.refined(prior, 2 * ITERATIONS), prior, description)


def _resolved(steps: Steps, turning: list[bool]) -> Steps:
    """Without the steps in which a joint makes half a turn, unless it mostly does, like a wheel.

    Their ends say little of what happened in between, and a wrapped angle has lost whole turns.
    """
    size = len(turning)
    starts, kicks = steps.points[:, size : 2 * size], steps.changes[:, size:]
    speeds = np.maximum(abs(starts), abs(starts + kicks)) * abs(paces(steps, turning))
    fastest = (speeds * turning).max(1)
    return steps.only(fastest <= max(np.pi, float(np.quantile(fastest, 0.4))))
