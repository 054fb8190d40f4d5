"""Array types and the checks on arguments that several modules share."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

# How far from one a sum of probabilities may be: single precision passes, a typing slip does not.
SUM_TOLERANCE = 1e-6


def check_fraction(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
    return float(value)


def check_not_negative(name: str, value: float) -> float:
    if not 0 <= value < np.inf:
        raise ValueError(f"{name} must be a number, 0 or more, not {value}")
    return float(value)


def check_positive(name: str, value: float) -> float:
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be a number above 0, not {value}")
    return float(value)


def check_count(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def finite_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A float copy of `values`, which must be finite and have this shape."""
    array = np.array(values, dtype=float, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} is not finite at {where}")
    return array


def distributions(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A float copy of `values`, whose last axis must hold probability distributions."""
    array = finite_array(name, values, shape)
    sums = array.sum(axis=-1, keepdims=True)
    wrong = (abs(sums[..., 0] - 1) > SUM_TOLERANCE) | (array < 0).any(axis=-1)
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        where = str(list(index)) if index else ""
        raise ValueError(f"{name}{where} must be probabilities that sum to 1, not {array[index]}")
    return array / sums


def sums_by(group: Ints, values: Floats, groups: int) -> Floats:
    """The sum of the values in each group."""
    return np.bincount(group, values, groups).astype(float, copy=False)


def policy_matrix(name: str, policy: ArrayLike | None, allowed: Bools) -> Floats:
    """Probabilities (S, A), from those, from one action for each state, or uniform from None."""
    states, actions = allowed.shape
    if policy is None:
        return allowed / allowed.sum(axis=1, keepdims=True)
    policy = np.asarray(policy)
    if policy.shape == (states,):
        chosen = policy[:, None] == np.arange(actions)
        if not chosen.any(axis=1).all():
            state = chosen.any(axis=1).argmin()
            raise ValueError(f"{name} takes action {policy[state]} in state {state}, of {actions}")
        policy = chosen
    matrix = distributions(name, policy, allowed.shape)
    if matrix[~allowed].any():
        state, action = np.argwhere(~allowed & (matrix > 0))[0]
        raise ValueError(f"{name} takes action {action} in state {state}, where it is not allowed")
    return matrix


def state_mask(name: str, chosen: ArrayLike, states: int) -> Bools:
    """A mask (S,), from one or from a list of states."""
    chosen = np.asarray(chosen)
    if chosen.dtype == bool and chosen.shape == (states,):
        return chosen.copy()
    if chosen.dtype == bool or not np.isin(chosen, np.arange(states)).all():
        raise ValueError(f"{name} must list or mask some of the {states} states, not {chosen}")
    mask = np.isin(np.arange(states), chosen)
    if chosen.shape == (states,) and chosen.max() <= 1 and not mask.all():
        raise ValueError(f"{name} has a 0 or 1 for each state; a mask must hold True and False")
    return mask
