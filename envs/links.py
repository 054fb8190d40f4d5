"""A chain of uniform rods, hinged at the origin or on a cart."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from envs.compiling import kernel
from envs.integrating import runge_kutta, solve

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Links:
    """The state is the cart's position and speed if there is a cart, then each link's angular
    speed, then each link's angle. Angles are absolute and run anticlockwise.

    The actions are the force on the cart or, without one, torques on the first links. With
    `elbow`, the one action is a torque on the second link that reacts on the first.
    """

    masses: tuple[float, ...]
    lengths: tuple[float, ...]
    cart_mass: float | None = None
    friction: float = 0.0  # viscous, on the cart or else on the first link
    hanging: float = 0.0  # the angle at which a link points down
    gravity: float = 9.82
    elbow: bool = False

    @property
    def size(self) -> int:
        return 2 * len(self.masses) + 2 * (self.cart_mass is not None)

    @property
    def angles(self) -> list[int]:
        return list(range(self.size - len(self.masses), self.size))

    def joints(self, states: ArrayLike) -> Array:
        """The (x, y) of the base and of each link's tip: (..., links + 1, 2)."""
        states = np.asarray(states, float)
        turned = states[..., self.angles] - self.hanging
        points = np.zeros((*states.shape[:-1], len(self.masses) + 1, 2))
        points[..., 0, 0] = 0 if self.cart_mass is None else states[..., 0]
        points[..., 1:, 0] = self.lengths * np.sin(turned)
        points[..., 1:, 1] = self.lengths * -np.cos(turned)
        return points.cumsum(-2)

    def tip_features(self) -> Array:
        """The matrix that takes (state, then sin and cos of each angle) to the outer tip."""
        base = np.zeros((2, self.size))
        base[0, 0] = self.cart_mass is not None
        cos, sin = math.cos(self.hanging), math.sin(self.hanging)
        return np.hstack([base, np.kron(self.lengths, [[cos, -sin], [-sin, -cos]])]).round(15)

    @property
    def goal(self) -> Array:
        """Where the outer tip is when all links are upright over x = 0."""
        return np.array([0.0, sum(self.lengths)])

    def advance(self, states: ArrayLike, actions: ArrayLike, seconds: float) -> Array:
        """States (n, size) after holding actions (n, actions), by the classic Runge-Kutta rule."""
        states, actions = np.array(states, float), np.array(actions, float)
        if states.shape != (len(actions), self.size) or actions.shape[1] > self.size // 2:
            raise ValueError(f"cannot advance states {states.shape} by actions {actions.shape}")
        if self.elbow:
            actions = actions * np.array([0.0] * (self.cart_mass is not None) + [-1.0, 1.0])
        inertia, moments, order, offset = self._mechanics
        phase = np.ascontiguousarray(states[:, order] - offset)
        constants = inertia, moments, self.cart_mass is not None, self.friction, self.gravity
        _integrate(phase, actions, seconds, constants)
        states[:, order] = phase + offset
        return states

    @cached_property
    def _mechanics(self) -> tuple[Array, Array, list[int], Array]:
        """The mass matrix of the hanging chain, each link's first moment of mass, and the order
        and offset that turn a state into (positions, speeds) measured from hanging."""
        masses, lengths, links = np.array(self.masses), np.array(self.lengths), len(self.masses)
        beyond = masses[::-1].cumsum()[::-1] - masses
        moments = lengths * (masses / 2 + beyond)
        upper = np.triu(np.outer(lengths, moments), 1)
        inertia = upper + upper.T + np.diag(lengths**2 * (masses / 3 + beyond))
        order = [*self.angles, *(angle - links for angle in self.angles)]
        if self.cart_mass is not None:
            total = self.cart_mass + masses.sum()
            inertia = np.block([[total, moments], [moments[:, None], inertia]])
            moments, order = np.append(0.0, moments), [0, *order[:links], 1, *order[links:]]
        return inertia, moments, order, np.where(np.isin(order, self.angles), self.hanging, 0.0)


Constants = tuple[Array, Array, bool, float, float]


@kernel
def _rates(phase: Array, given: tuple[Array, Constants, Array], out: Array) -> None:
    """Lagrange's equations. A cart enters them as a link that never turns and has no weight."""
    action, (inertia, moments, cart, friction, gravity), system = given
    n = len(moments)
    for i in range(n):
        angle = 0.0 if cart and i == 0 else phase[i]
        force = (action[i] if i < len(action) else 0.0) - gravity * moments[i] * math.sin(angle)
        system[i, i] = inertia[i, i]
        for j in range(n):
            if j != i:
                other, speed = (0.0, 0.0) if cart and j == 0 else (phase[j], phase[n + j])
                system[i, j] = inertia[i, j] * math.cos(angle - other)
                force -= inertia[i, j] * math.sin(angle - other) * speed * speed
        out[i], system[i, n] = phase[n + i], force
    system[0, n] -= friction * phase[n]
    solve(system, out[n:])


@kernel
def _integrate(phases: Array, actions: Array, seconds: float, constants: Constants) -> None:
    """Each step lasts 4 ms at most, and turns no link by more than a hundredth of a radian."""
    size = phases.shape[1]
    system, work = np.empty((size // 2, size // 2 + 1)), np.empty((3, size))
    for row in range(len(phases)):
        phase, left = phases[row], seconds
        while left > 0:
            speed = 2.5
            for i in range(size // 2, size):
                if speed < abs(phase[i]) < 1e4:
                    speed = abs(phase[i])
            step = min(left, 0.01 / speed)
            left -= step
            runge_kutta(_rates, (actions[row], constants, system), phase, step, work)
