"""Any jointed machine, identified from its motion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor

from pilco.models.mechanics.encoders import EncodedMachine
from pilco.models.mechanics.estimate import Estimate, Steps
from pilco.models.mechanics.filtering import Array, Mask, Quadratic
from pilco.models.mechanics.lagrangian import Lagrangian
from pilco.models.mechanics.machine import Machine, paces
from pilco.models.mechanics.mean import MISFIT, Fitted, Identified, action_columns, identified
from pilco.models.mechanics.start import convex_start
from pilco.models.mechanics.terms import COMMON, UNCOMMON
from pilco.structure import Structure

ROUNDS, ITERATIONS = 8, 4  # of choosing terms; and of refining their estimate in each round
# To first order, an equation is as well met when all of it shrinks to nothing. So terms are chosen
# with the joints' own inertias held to this share.
TRUSTED = 0.1
DELAY_GRID, KNOWN_DELAY = (
    0.6,
    0.05,
)  # steps: between the delays that are tried; the error in one given
FEWEST_STEPS = 6


@dataclass(frozen=True)
class Mechanism:
    """A prior mean for `GP`, which assumes only that the plant obeys Lagrange's equations.

    Each position with a velocity in the plant's `Structure` is a joint. It turns if it is an
    angle, and slides otherwise. The data decides which terms of inertia, gravity, springs,
    friction and input the equations have, so they need no masses, lengths or units.
    """

    def identify(self, inputs: Tensor, changes: Tensor, structure: Structure) -> Identified | None:
        if structure.hidden and not structure.joints:
            return _from_positions(_fit_positions, inputs, changes, structure)
        joints = [pair for pair in structure.joints if changes[:, pair].any(0).all()]
        if not joints:
            return None
        positions, velocities = zip(*joints, strict=True)
        coordinates = structure.coordinates
        actions = range(len(coordinates.encoded), inputs.shape[1])
        used = [i for i in actions if inputs[:, i].any()]
        fit = partial(_fit, [i in coordinates.turning for i in positions])
        return identified(fit, inputs, changes, structure, [*positions, *velocities], used)


def fitted_delay(inputs: Tensor, changes: Tensor, structure: Structure) -> float | None:
    """The delay, up to the structure's, under which a mechanism explains positions best."""
    found = _from_positions(_fit_delay, inputs, changes, structure)
    return found and float(found.motion.flow.parameters[0, -1].clamp(0, structure.delay))


def _from_positions(
    fit: Callable[[Callable[[float, float], Machine], float], Fitted],
    inputs: Tensor,
    changes: Tensor,
    structure: Structure,
) -> Identified | None:
    coordinates, sent = structure.coordinates, action_columns(inputs.shape[1], structure)
    sent, first = sent[:, inputs[:, sent[0]].any(0)], len(coordinates.encoded)
    joints = {first + k: i for k, i in enumerate(coordinates.moved) if changes[:, i].any()}
    if not joints or not sent.numel() or len(inputs) < FEWEST_STEPS:
        return None
    turning = [i in coordinates.turning for i in joints.values()]

    def fitted(steps: Steps) -> Fitted:
        return fit(partial(EncodedMachine, steps, turning, sent.shape[1]), structure.delay or 0.0)

    held = [*joints, *sent.flatten().tolist()]
    return identified(fitted, inputs, changes, structure, [*joints.values()], held)


def _fit_positions(machine: Callable[[float, float], Machine], delay: float) -> Fitted:
    return _fitted(machine(delay, KNOWN_DELAY))


def _fit_delay(machine: Callable[[float, float], Machine], longest: float) -> Fitted:
    """A rough fit from each of several delays, and a search from the best."""
    machines = [
        machine(delay, DELAY_GRID) for delay in np.arange(DELAY_GRID / 2, longest, DELAY_GRID)
    ]
    rough = [_search(each, each.rarities <= COMMON, rounds=0).evidence for each in machines]
    return _fitted(machines[np.argmax(np.nan_to_num(rough, nan=-np.inf))])


def _fit(turning: list[bool], steps: Steps) -> Fitted:
    return _fitted(Machine(_resolved(steps, turning).thinned(), turning))


def _fitted(machine: Machine) -> Fitted:
    """The better of two searches, of which one begins with more terms than the other."""
    found = [_search(machine, machine.rarities <= limit) for limit in (COMMON, UNCOMMON)]
    best = max(found, key=lambda each: each.evidence)
    if not (complete := best.estimate.misses_nothing(best.prior)):
        best = _revised(machine, best, MISFIT)
    joints = f"{machine.size} joint{'s' * (machine.size > 1)}"
    description = f"a mechanism with {joints} and {best.on.sum()} terms"
    lagrangian = Lagrangian.of(machine, best.on, best.estimate.parameters)
    return Fitted(best.estimate, best.prior, complete, description, lagrangian)


class _Candidate(NamedTuple):
    on: Mask
    estimate: Estimate
    inertias: Array  # the joints' own, which set the scale of the prior
    prior: Quadratic
    evidence: float


def _search(machine: Machine, on: Mask, rounds: int = ROUNDS) -> _Candidate:
    """From the convex start with those terms, revise them for as long as the evidence grows."""
    coefficients = convex_start(machine, on)
    inertias, first = coefficients[: machine.size], np.append(coefficients, machine.timing)
    estimate = Estimate.first(machine.steps, machine.rates(on, inertias), first[None])
    best = _refined(machine, on, estimate, inertias)
    for _ in range(rounds):
        other = _revised(machine, best)
        if not other.evidence > best.evidence:
            break
        best = other
    return best


def _revised(machine: Machine, old: _Candidate, weight: float = 1.0) -> _Candidate:
    """With the terms that are best to first order, if each step has that weight."""
    parameters = np.zeros(len(kept := machine.parameters(old.on)))
    parameters[kept] = old.estimate.parameters
    inertias = np.maximum(parameters[: machine.size], old.inertias / 3)
    every = machine.rates(np.ones_like(old.on), inertias)
    likelihood = replace(old.estimate, rates=every, parameters=parameters).likelihood()
    posterior = likelihood.power(weight).times(machine.prior(old.on, inertias, TRUSTED))
    on = machine.select(posterior, inertias, old.on)
    if (on == old.on).all():
        return old
    kept = machine.parameters(on)
    options = np.stack([parameters[kept], posterior.only(kept).peak()])
    estimate = replace(old.estimate, rates=machine.rates(on, inertias)).best_of(options)
    return _refined(machine, on, estimate, inertias)


def _refined(machine: Machine, on: Mask, estimate: Estimate, inertias: Array) -> _Candidate:
    prior = machine.prior(on, inertias).only(machine.parameters(on))
    estimate = estimate.refined(prior, ITERATIONS).with_enough_substeps().refined(prior, ITERATIONS)
    return _Candidate(on, estimate, inertias, prior, estimate.evidence(prior) - machine.rarity(on))


def _resolved(steps: Steps, turning: list[bool]) -> Steps:
    """Without the steps in which a joint makes half a turn, unless it mostly does, like a wheel.

    Their ends say little of what happened in between, and a wrapped angle has lost whole turns.
    """
    size = len(turning)
    starts, kicks = steps.points[:, size : 2 * size], steps.changes[:, size:]
    speeds = np.maximum(abs(starts), abs(starts + kicks)) * abs(paces(steps, turning))
    fastest = (speeds * turning).max(1)
    return steps.only(fastest <= max(np.pi, float(np.quantile(fastest, 0.4))))
