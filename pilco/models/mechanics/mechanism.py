"""Any jointed machine, identified from its motion."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from pilco.models.inference import FEWEST_FOR_DELAY
from pilco.models.mechanics.encoders import EncodedMachine
from pilco.models.mechanics.estimate import Estimate, Steps
from pilco.models.mechanics.filtering import Array, Mask, Quadratic
from pilco.models.mechanics.lagrangian import Lagrangian
from pilco.models.mechanics.machine import Machine, paces
from pilco.models.mechanics.mean import (
    MISFIT,
    Fitted,
    Identified,
    action_columns,
    identified,
    measured,
)
from pilco.models.mechanics.start import convex_start
from pilco.models.mechanics.terms import COMMON, UNCOMMON
from pilco.structure import Structure

ROUNDS, ITERATIONS = 8, 4  # of choosing terms; and of refining their estimate in each round
# To first order, an equation is as well met when all of it shrinks to nothing. So terms are chosen
# with the joints' own inertias held to this share.
TRUSTED = 0.1
DELAY_GRID, KNOWN_DELAY = 0.6, 0.05  # steps: between the delays tried; the error in one given
FEWEST_STEPS = 6
LATE = 0.3  # the gain in log evidence, for each transition, that a further step of delay must bring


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
        if not (joints := _Joints.of(inputs, changes, structure)).entries:
            return None
        given = inputs, changes, structure, joints.entries, joints.used
        return identified(lambda steps: _fitted(joints.machine(steps)), *given)


def fitted_delay(inputs: Tensor, changes: Tensor, structure: Structure) -> float | None:
    """The delay, up to the structure's, under which a mechanism explains the steps best."""
    if not structure.hidden:
        return _whole_delay(inputs, changes, structure)
    found = _from_positions(_fit_delay, inputs, changes, structure)
    return found and float(found.motion.flow.parameters[0, -1].clamp(0, structure.delay))


class _Joints(NamedTuple):
    """Those whose velocities are observed."""

    entries: list[int]  # of the state: the positions, then the velocities
    turning: list[bool]
    used: list[int]  # the columns of the inputs that hold an action which is not always zero

    @classmethod
    def of(cls, inputs: Tensor, changes: Tensor, structure: Structure) -> Self:
        pairs = [pair for pair in structure.joints if changes[:, pair].any(0).all()]
        actions = range(len(structure.coordinates.encoded), inputs.shape[1])
        return cls(
            [pair[k] for k in range(2) for pair in pairs],
            [position in structure.coordinates.turning for position, _ in pairs],
            [i for i in actions if inputs[:, i].any()],
        )

    def machine(self, steps: Steps) -> Machine:
        return Machine(_resolved(steps, self.turning).thinned(), self.turning)


@np.errstate(all="ignore")
def _whole_delay(inputs: Tensor, changes: Tensor, structure: Structure) -> int | None:
    """Earlier actions also tell of earlier states, but a filter already knows those, provided
    that every entry which moves belongs to a joint."""
    joints = _Joints.of(inputs, changes, structure)
    if len(joints.entries) < changes.any(0).sum():
        return None
    sent = action_columns(inputs.shape[1], structure)

    def evidence(delay: int) -> float:
        used = [i for i in joints.used if i in sent[: delay + 1]]
        machine = joints.machine(measured(inputs, changes, structure, joints.entries, used)[0])
        return _search(machine, machine.rarities <= COMMON, rounds=0).evidence() / len(machine.q)

    with suppress(np.linalg.LinAlgError):
        if joints.entries and joints.used and len(inputs) >= FEWEST_FOR_DELAY:
            return max(range(len(sent)), key=lambda delay: evidence(delay) - delay * LATE)
    return None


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
    rough = [partial(_search, each, each.rarities <= COMMON, rounds=0) for each in machines]
    return _fitted(_best(*rough).machine)


def _fitted(machine: Machine) -> Fitted:
    """The better of two searches, of which one begins with more terms than the other."""
    best = _best(*(partial(_search, machine, machine.rarities <= x) for x in (COMMON, UNCOMMON)))
    if not (complete := best.estimate.misses_nothing(best.prior)):
        best = _simplified(best)
    joints = f"{machine.size} joint{'s' * (machine.size > 1)}"
    description = f"a mechanism with {joints} and {best.on.sum()} terms"
    lagrangian = Lagrangian.of(machine, best.on, best.estimate.parameters)
    return Fitted(best.estimate, best.prior, complete, description, lagrangian)


class _Candidate(NamedTuple):
    machine: Machine
    on: Mask
    estimate: Estimate
    inertias: Array  # the joints' own, which set the scale of the prior
    prior: Quadratic

    def evidence(self, weight: float = 1.0) -> float:
        return self.estimate.evidence(self.prior, weight) - self.machine.rarity(self.on)


def _best(
    *attempts: Callable[[], _Candidate], known: Sequence[_Candidate] = (), weight: float = 1.0
) -> _Candidate:
    """The first with the most evidence. An attempt whose numbers break down merely loses."""
    scored = [(each.evidence(weight), each) for each in known]
    for attempt in attempts:
        with suppress(np.linalg.LinAlgError):
            scored.append(((found := attempt()).evidence(weight), found))
    if not (scored := [each for each in scored if np.isfinite(each[0])]):
        raise np.linalg.LinAlgError("every attempt at a fit broke down")
    return max(scored, key=lambda each: each[0])[1]


def _search(machine: Machine, on: Mask, rounds: int = ROUNDS) -> _Candidate:
    """From the convex start with those terms, revise them for as long as the evidence grows."""
    coefficients = convex_start(machine, on)
    inertias, first = coefficients[: machine.size], np.append(coefficients, machine.timing)
    estimate = Estimate.first(machine.steps, machine.rates(on, inertias), first[None])
    best = _refined(machine, on, estimate, inertias)
    for _ in range(rounds):
        if (other := _best(partial(_revised, best), known=[best])) is best:
            break
        best = other
    return best


def _simplified(old: _Candidate) -> _Candidate:
    """The best fit if each step counts for less, as it must where the equations miss something.

    Dropping many terms at once can ruin the estimate, so those that stay are also fitted afresh.
    """
    if (revised := _revised(old, MISFIT)) is old:
        return old
    afresh = partial(_search, old.machine, revised.on, rounds=0)
    return _best(afresh, known=[old, revised], weight=MISFIT)


def _revised(old: _Candidate, weight: float = 1.0) -> _Candidate:
    """With the terms that are best to first order, if each step has that weight."""
    machine = old.machine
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
    return _Candidate(machine, on, estimate, inertias, prior)


def _resolved(steps: Steps, turning: list[bool]) -> Steps:
    """Without the steps in which a joint makes half a turn, unless it mostly does, like a wheel.

    Their ends say little of what happened in between, and a wrapped angle has lost whole turns.
    """
    size = len(turning)
    starts, kicks = steps.points[:, size : 2 * size], steps.changes[:, size:]
    speeds = np.maximum(abs(starts), abs(starts + kicks)) * abs(paces(steps, turning))
    fastest = (speeds * turning).max(1)
    return steps.only(fastest <= max(np.pi, float(np.quantile(fastest, 0.4))))
