"""A first estimate of a mechanism, from a convex problem that needs no guess.

Over each step, the change of momentum equals the impulse, and both are linear in the coefficients.
Their squared difference, less Σ log det M, is minus a log likelihood. The second part bars the
solution in which all is zero, and keeps the inertia positive.
"""

import numpy as np

from pilco.models.mechanics.filtering import Array, Mask, Quadratic
from pilco.models.mechanics.lagrange import balance
from pilco.models.mechanics.machine import Machine

ROUNDS, NEWTON_STEPS = 8, 30
LEAST_ERROR = 0.01  # of the quadrature, as a share of the change of momentum


def convex_start(machine: Machine, on: Mask) -> Array:
    """The coefficients of the terms that are on. The errors' covariance is fitted in turn."""
    masses, errors = _regressors(machine, on)
    errors *= (machine.calm / machine.calm.mean())[:, None, None]
    size, count = machine.size, errors.shape[-1]
    inertias = machine.kick**-2
    noise: np.ndarray = np.diag(0.3 / machine.kick)  # a root of the errors' covariance
    coefficients = np.append(inertias, np.zeros(count - size))
    for _ in range(ROUNDS):
        sd = machine.spreads(inertias, play=10.0)[machine.parameters(on)][:count]
        rows = (np.linalg.inv(noise) @ errors).reshape(-1, count)
        smooth = Quadratic(rows.T @ rows + np.diag(sd**-2.0), np.zeros(count))
        coefficients = _newton(smooth, masses, coefficients)
        inertias, misses = coefficients[:size], errors @ coefficients
        least = np.diag(LEAST_ERROR * inertias * machine.kick) ** 2
        noise = np.linalg.cholesky(misses.T @ misses / len(misses) + least)
    return coefficients


def _regressors(machine: Machine, on: Mask) -> tuple[Array, Array]:
    """For a unit of each coefficient: the inertia (steps, joints, joints, coefficients) after each
    step, and the momentum (steps, joints, coefficients) that Simpson's rule leaves unexplained."""
    q, moves, w, kicks = machine.q, machine.moves, machine.w, machine.kicks
    positions = np.stack([q, q + moves / 2 - kicks / 8, q + moves])
    speeds = np.stack([w, w + kicks / 2, w + kicks])
    units = np.eye(np.repeat(on, machine.sizes).sum())

    def entries(values: Array) -> list[Array]:
        return list(np.moveaxis(values, -1, 0)[..., None])

    given = entries(positions), entries(speeds), entries(machine.u)
    inertia, force, _ = balance(machine.chosen(on), list(units), *given, machine.creep)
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
