"""The equations of any jointed machine, as a sum of terms with unknown coefficients.

    d/dt (M(q) w) - ½ ∂/∂q (wᵀ M(q) w) + ∂V/∂q = B u + bias - friction(w),    w = dq/dt

Time is counted in steps. The functions here take lists with one entry for each joint. The entries
are arrays when the equations serve as regressors, and symbols when they are traced for a `Flow`.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

Entries = Sequence[Any] | np.ndarray


class Kind(Enum):
    INERTIA = auto()  # of the joints i and j, times a shape
    POTENTIAL = auto()  # a shape: gravity and springs
    BIAS = auto()  # a constant force on joint i
    INPUT = auto()  # a force on joint i in proportion to input j
    DEAD = auto()  # the same, but in proportion to its sign: what a drive's dead zone takes away
    VISCOUS = auto()  # friction on joint i, or between the joints i and j if they differ
    DRY = auto()  # the same, but in proportion to the sign of the speed


class Shape(NamedTuple):
    """A function of the positions: a product of sliding ones, times the wave of a sum of angles.

    With a wave there are two functions, the cosine and the sine, so no angle has a special zero.
    """

    wave: tuple[tuple[int, int], ...] = ()  # joints with their whole frequencies
    slides: tuple[int, ...] = ()  # joints, of which one may occur twice

    @property
    def joints(self) -> set[int]:
        return {*self.slides, *(joint for joint, _ in self.wave)}

    def at(self, q: Entries) -> Iterator[tuple[Any, dict[int, Any]]]:
        """Each function's value, and its slope by each joint that it depends on."""
        waves: list[tuple[Any, Any]] = [(1.0, 0.0)]
        if self.wave:
            phase = sum(frequency * q[joint] for joint, frequency in self.wave)
            cos, sin = np.cos(phase), np.sin(phase)
            waves = [(cos, -sin), (sin, cos)]
        for value, slope in waves:
            slopes = {joint: frequency * slope for joint, frequency in self.wave}
            for joint in self.slides:
                slopes = {k: each * q[joint] for k, each in slopes.items()}
                slopes[joint] = slopes.get(joint, 0.0) + value
                value = value * q[joint]
            yield value, slopes


class Term(NamedTuple):
    kind: Kind
    i: int = 0
    j: int = 0
    shape: Shape = Shape()

    @property
    def size(self) -> int:
        """How many coefficients it has."""
        return 2 if self.shape.wave else 1

    @property
    def joints(self) -> set[int]:
        """Those whose equations it enters."""
        if self.kind is Kind.POTENTIAL:
            return self.shape.joints
        return {
            self.i,
            self.i if self.kind in (Kind.BIAS, Kind.INPUT, Kind.DEAD) else self.j,
        } | self.shape.joints


class Balance(NamedTuple):
    """d/dt (inertia @ w) = force, and so inertia @ dw/dt = force - drift."""

    inertia: list[list[Any]]
    force: list[Any]
    drift: list[Any]


def balance(
    terms: Sequence[Term], coefficients: Entries, q: Entries, w: Entries, u: Entries, creep: Entries
) -> Balance:
    """Dry friction changes sign over speeds of about `creep`. For dead zones, the inputs `u` are
    followed by their signs."""
    size, remaining = len(q), iter(coefficients)
    inertia: list[list[Any]] = [[0.0] * size for _ in range(size)]
    force: list[Any] = [0.0] * size
    drift: list[Any] = [0.0] * size
    for kind, i, j, shape in terms:
        functions = [(next(remaining), *each) for each in shape.at(q)]
        value = sum(weight * each for weight, each, _ in functions)
        slopes = {k: sum(c * each[k] for c, _, each in functions) for k in functions[0][2]}
        if kind is Kind.INERTIA:
            rate = sum(slope * w[k] for k, slope in slopes.items())
            for a, b in dict.fromkeys([(i, j), (j, i)]):
                inertia[a][b], drift[a] = inertia[a][b] + value, drift[a] + rate * w[b]
            for k, slope in slopes.items():
                force[k] = force[k] + slope * (w[i] * w[j] * (0.5 if i == j else 1.0))
        elif kind is Kind.POTENTIAL:
            for k, slope in slopes.items():
                force[k] = force[k] - slope
        elif kind in (Kind.BIAS, Kind.INPUT):
            force[i] = force[i] + (value if kind is Kind.BIAS else value * u[j])
        elif kind is Kind.DEAD:
            force[i] = force[i] - value * u[len(u) // 2 + j]
        else:
            slip = w[i] if i == j else w[i] - w[j]
            drag = value * (
                slip if kind is Kind.VISCOUS else np.tanh(slip / max(creep[i], creep[j]))
            )
            force[i] = force[i] - drag
            if i != j:
                force[j] = force[j] + drag
    return Balance(inertia, force, drift)


def accelerations(equations: Balance, least: Entries) -> list[Any]:
    """By Gaussian elimination. No pivot counts as under its `least`, so they are always finite."""
    rows = [list(row) for row in equations.inertia]
    right = [force - drift for force, drift in zip(equations.force, equations.drift, strict=True)]
    size, inverses = len(rows), []
    for k in range(size):
        inverses.append(1 / np.clip(rows[k][k], least[k], None))
        for i in range(k + 1, size):
            factor = -(rows[i][k] * inverses[k])
            right[i] = right[i] + factor * right[k]
            for j in range(k + 1, i + 1):
                rows[i][j] = rows[i][j] + factor * rows[j][k]
    for k in reversed(range(size)):
        known = sum(rows[i][k] * right[i] for i in range(k + 1, size))
        right[k] = (right[k] - known) * inverses[k]
    return right
