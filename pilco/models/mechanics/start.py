"""A first estimate of a mechanism, from a convex problem that needs no guess.

Over each step, the change of momentum equals the impulse, and both are linear in the coefficients.
Their squared difference, less Σ log det M, is minus a log likelihood. The second part bars the
solution in which all is zero, and keeps the inertia positive.
"""

import numpy as np

from pilco.models.mechanics.filtering import Array, Quadratic
from pilco.models.mechanics.lagrange import balance
from pilco.models.mechanics.machine import Machine, calmness
from pilco.models.mechanics.selection import Mask
from pilco.models.mechanics.terms import COMMON

ROUNDS, NEWTON_STEPS = 6, 30
LEAST_ERROR = 0.01  # of the quadrature, as a share of the change of momentum


def convex_start(machine: Machine) -> tuple[Mask, Array]:
    """The terms that are on, and every coefficient."""
    masses, errors = _regressors(machine)
    calm = calmness(machine.steps, machine.turning)
    errors *= (calm / calm.mean())[:, None, None]
    size, count, on = machine.size, errors.shape[-1], machine.rarities <= COMMON
    kicks = np.sqrt(np.mean(machine.kicks**2, 0))
    inertias, noise = kicks**-2, 0.3 / kicks
    for turn in range(ROUNDS + 2):
        sd = machine.spreads(inertias)[:count]
        sd[:size] *= 20
        rows = (errors / noise[:, None]).reshape(-1, count)
        smooth = Quadratic(rows.T @ rows + np.diag(sd**-2.0), np.zeros(count))
        kept = np.repeat(on, machine.sizes)
        coefficients = np.append(inertias, np.zeros(count - size))
        coefficients[kept] = _newton(smooth.only(kept), masses[..., kept], coefficients[kept])
        if 1 < turn <= ROUNDS:
            on = machine.select(smooth.times(_barrier(masses, coefficients)), inertias, on)
        inertias = coefficients[:size]
        noise = np.sqrt(
            np.mean((errors @ coefficients) ** 2, 0) + (LEAST_ERROR * inertias * kicks) ** 2
        )
    return on, coefficients


def _regressors(machine: Machine) -> tuple[Array, Array]:
    """For a unit of each coefficient: the inertia (steps, joints, joints, coefficients) after each
    step, and the momentum (steps, joints, coefficients) that Simpson's rule leaves unexplained."""
    q, moves, w, kicks = machine.q, machine.moves, machine.w, machine.kicks
    positions = np.stack([q, q + moves / 2 - kicks / 8, q + moves])
    speeds = np.stack([w, w + kicks / 2, w + kicks])
    units = np.eye(sum(machine.sizes))

    def entries(values: Array) -> list[Array]:
        return list(np.moveaxis(values, -1, 0)[..., None])

    given = map(entries, (positions, speeds, machine.u))
    inertia, force, _ = balance(machine.terms, list(units), *given, machine.creep)
    blank = np.zeros((3, len(q), len(units)))
    masses = np.stack([np.stack([blank + each for each in row], 2) for row in inertia], 2)
    forces = np.stack([blank + each for each in force], 2)
    momenta = np.einsum("stijp,stj->stip", masses, speeds)
    return masses[2], momenta[2] - momenta[0] - (forces[0] + 4 * forces[1] + forces[2]) / 6


def _whitened(masses: Array, coefficients: Array) -> Array:
    """Each coefficient's inertia (steps, coefficients, joints, joints) where M is the identity."""
    inverse = np.linalg.inv(np.linalg.cholesky(masses @ coefficients))[:, None]
    return inverse @ np.moveaxis(masses, -1, 1) @ inverse.swapaxes(2, 3)


def _barrier(masses: Array, coefficients: Array) -> Quadratic:
    """Σ log det M, to second order."""
    white = _whitened(masses, coefficients)
    flat = white.swapaxes(0, 1).reshape(len(coefficients), -1)
    return Quadratic(flat @ flat.T, 2 * np.einsum("tpii->p", white))


def _newton(smooth: Quadratic, masses: Array, coefficients: Array) -> Array:
    for _ in range(NEWTON_STEPS):
        step = smooth.times(_barrier(masses, coefficients)).peak() - coefficients
        # A step that changes no inertia by all of itself keeps them all positive.
        change = np.linalg.solve(masses @ coefficients, masses @ step)
        reach = np.sqrt(np.einsum("tij,tji->t", change, change).max())
        coefficients = coefficients + step / (1 + reach)
        if reach < 0.03:
            break
    return coefficients
