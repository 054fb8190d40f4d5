"""Measured joints in units of their own, and what is expected of their equations."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components

from pilco.models.inference import calmness
from pilco.models.mechanics.estimate import Steps
from pilco.models.mechanics.filtering import Array, Mask, Quadratic
from pilco.models.mechanics.lagrange import Entries, Kind, Term, accelerations, balance
from pilco.models.mechanics.selection import select
from pilco.models.mechanics.terms import CERTAIN, candidates
from pilco.stages import Formula
from pilco.stages.formula import Scalar, Symbol

CREEP = 0.05  # the share of a joint's usual speed at which dry friction has set in
LEAST_INERTIA = 0.01  # the share of its own inertia that a joint keeps, whatever the coefficients
TOP_SPEED = 30.0  # in multiples of the fastest that was seen. Beyond it a prediction is only finite
GAUGE = 1e-3  # how tightly the common factor of the coefficients is held


def _calm(steps: Steps, turning: Sequence[bool]) -> Array:
    return calmness(torch.from_numpy(steps.changes[:, np.flatnonzero(turning)])).numpy()


def paces(steps: Steps, turning: Sequence[bool]) -> Array:
    """How far each position moves in a step at unit velocity, by least absolute errors."""
    size, (moves, kicks) = len(turning), np.split(steps.changes, 2, 1)
    middle = steps.points[:, size : 2 * size] + kicks / 2
    ratios, weights = moves / middle, abs(middle) * _calm(steps, turning)[:, None] ** 2
    order = ratios.argsort(0)
    sums = np.take_along_axis(weights, order, 0).cumsum(0)
    return np.sort(ratios, 0)[(sums < sums[-1] / 2).sum(0), range(size)]


class Machine:
    """The steps hold the positions, then their velocities, then the inputs. With `dead_zones`, the
    inputs' signs follow.

    Angles stay in radians, and all else is scaled by its size in the data. A speed w is in those
    units of position for each step. It is the measured velocity times the joint's `pace`, which
    covers the time step and the velocity's units. The parameters are the coefficients of the
    terms that are on, and then a factor on each pace.
    """

    def __init__(self, steps: Steps, turning: Sequence[bool], dead_zones: bool = False) -> None:
        self.steps, self.turning, self.size = steps, turning, len(turning)
        q, v, u = np.split(steps.points, [self.size, 2 * self.size], 1)
        moves, kicks = np.split(steps.changes, 2, 1)
        self.origin = np.where(turning, 0.0, (q + moves / 2).mean(0))
        self.length = np.where(turning, 1.0, np.concatenate([q, q + moves]).std(0))
        middle = v + kicks / 2
        self.pace = paces(steps, turning) / self.length
        self.effort = _rms(u)

        self.q, self.moves = (q - self.origin) / self.length, moves / self.length
        self.w, self.kicks, self.u = v * self.pace, kicks * self.pace, u / self.effort
        self.calm, self.kick = _calm(steps, turning), _rms(self.kicks)
        self.speed = _rms(middle * self.pace)
        self.creep = CREEP * self.speed
        terms = candidates(turning, u.shape[1] // (1 + dead_zones), dead_zones)
        self.terms, self.rarities = list(terms), np.array(list(terms.values()))
        self.sizes = [term.size for term in terms]
        # The prior of the parameters that follow the coefficients.
        self.timing, self.timing_sd = np.ones(self.size), np.full(self.size, 0.3)

    def chosen(self, on: Mask) -> list[Term]:
        return [term for term, kept in zip(self.terms, on, strict=True) if kept]

    def rarity(self, on: Mask) -> float:
        """Minus the log prior odds of having just those terms."""
        return self.rarities[on & np.isfinite(self.rarities)].sum()

    def parameters(self, on: Mask) -> Mask:
        """Which of all the parameters belong to the terms that are on."""
        return np.append(np.repeat(on, self.sizes), np.ones(len(self.timing), bool))

    def rates(self, on: Mask, inertias: Array) -> Formula:
        """The equations in the data's units. `inertias` are roughly the joints' own."""
        size, known = self.size, self.steps.points.shape[1]

        def function(x: list[Symbol]) -> list[Scalar]:
            paces = [each * factor for each, factor in zip(x[-size:], self.pace, strict=True)]
            given = x[: 2 * size], x[2 * size : known], x[known:-size], paces
            return self.motion(on, inertias, *given)

        return Formula.trace(function, known + int(self.parameters(on).sum()))

    def motion(
        self,
        on: Mask,
        inertias: Array,
        state: Entries,
        inputs: Entries,
        coefficients: Entries,
        paces: Entries,
    ) -> list[Scalar]:
        """The rates of the positions and of the velocities, from symbols."""
        size, top = self.size, TOP_SPEED * np.maximum(abs(self.w), abs(self.w + self.kicks)).max(0)
        q = [(state[i] - self.origin[i]) / self.length[i] for i in range(size)]
        w = [(state[size + i] * paces[i]).clip(-top[i], top[i]) for i in range(size)]
        u = [each / unit for each, unit in zip(inputs, self.effort, strict=True)]
        equations = balance(self.chosen(on), coefficients, q, w, u, self.creep)
        kicks = accelerations(equations, LEAST_INERTIA * inertias)
        return [
            *(each * unit for each, unit in zip(w, self.length, strict=True)),
            *(each / pace for each, pace in zip(kicks, paces, strict=True)),
        ]

    def spreads(self, inertias: Array, play: float) -> Array:
        """The prior standard deviation of every parameter, for joints of about these inertias.

        Those may themselves be off by `play` times as much.
        """
        forces = inertias * self.kick

        def spread(term: Term) -> float:
            kind, i, j, shape = term
            force = np.sqrt(forces[i] * forces[j if kind in (Kind.VISCOUS, Kind.DRY) else i])
            match kind:
                case Kind.INERTIA if i == j and not shape.joints:
                    return play * inertias[i]
                case Kind.INERTIA:
                    return 0.5 * np.sqrt(inertias[i] * inertias[j])
                case Kind.POTENTIAL:
                    return 1.5 * np.exp(np.log(forces / self._swing)[list(shape.joints)].mean())
                case Kind.INPUT:
                    return 1.5 * force
                case Kind.VISCOUS:
                    return 0.3 * force / np.sqrt(self.speed[i] * self.speed[j])
            return 0.3 * force

        spreads = np.repeat([spread(term) for term in self.terms], self.sizes)
        return np.append(spreads, self.timing_sd)

    def prior(self, on: Mask, inertias: Array, play: float = 0.5) -> Quadratic:
        """Of every parameter. Scaling all the coefficients of joints that are linked to each other
        changes nothing, so the prior holds that factor fixed."""
        sd = self.spreads(inertias, play)
        mean = np.zeros_like(sd)
        mean[: self.size], mean[-len(self.timing) :] = inertias, self.timing
        linked = np.zeros((self.size, self.size), bool)
        for term in self.chosen(on):
            linked[np.ix_(list(term.joints), list(term.joints))] = True
        count, groups = connected_components(linked)
        gauges = np.zeros((count, len(sd)))
        gauges[groups, range(self.size)] = 1 / (GAUGE * inertias)
        held = Quadratic(gauges.T @ gauges, gauges.T @ (gauges @ mean))
        return Quadratic.normal(mean, sd).times(held)

    def select(self, posterior: Quadratic, inertias: Array, on: Mask) -> Mask:
        """The terms with the most evidence. The paces count as terms that are certain."""
        more = len(self.timing)
        sizes, rarities = self.sizes + [1] * more, np.append(self.rarities, [CERTAIN] * more)
        on = np.append(on, np.ones(more, bool))
        return select(posterior, self.spreads(inertias, 1.0), sizes, rarities, on)[:-more]

    @cached_property
    def _swing(self) -> Array:
        """How far each joint has moved, up to one. Gravity that acts over little must be strong."""
        ends = np.concatenate([self.q, self.q + self.moves])
        return np.where(self.turning, np.sqrt(np.var(np.exp(1j * ends), 0)), 1.0)


def _rms(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, 0))
