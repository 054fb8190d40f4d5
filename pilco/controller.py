"""Run an exported policy with NumPy alone. Copy this file to the rig; it needs no other.

With the policy's JSON file open:

    act = controller(json.load(file))  # afresh for each episode, since it may have a memory
    action = act(observation)          # once a control step
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Map = Callable[[np.ndarray], np.ndarray]
Act = Callable[[ArrayLike], NDArray[np.float64]]


def controller(policy: dict[str, Any]) -> Act:
    """The map from observations (..., size) to actions (..., actions), for one episode."""
    kind, *extras = str(policy.get("kind")).split("+")
    if kind not in _KINDS or not _EXTRAS.issuperset(extras):
        raise ValueError(f"this file runs the kinds {', '.join(_KINDS)}, not {policy.get('kind')}")
    learned = _KINDS[kind](policy)
    unsquashed = _with_fallback(learned, policy) if "fallback" in extras else learned
    low, high, origin, scale = _arrays(policy, "low", "high", "origin", "scale")
    middle, reach = (high + low) / 2, (high - low) / 2

    def law(encoded: NDArray[np.float64]) -> NDArray[np.float64]:
        raw = unsquashed((encoded - origin) / scale)
        return middle + reach * (raw if kind == "tracking" else _squash(raw))

    return feedback(policy, law)


def feedback(policy: dict[str, Any], law: Map) -> Act:
    """A controller that estimates the encoded state, applies the law, and keeps to the limits.

    The state is the observation with each angle as its sine and cosine, then the last moves of
    the positions whose velocities are not observed, then the earlier actions.
    Entries that the policy lists under "degrees" are converted to radians.
    """
    low, high = _arrays(policy, "low", "high")
    angles, earlier = np.array(policy["angles"], int), np.zeros(policy.get("delay", 0) * len(low))
    moves, moved = policy.get("moves", []), _differencer(policy)
    size = len(policy["origin"]) - len(angles) - len(moves) - len(earlier)
    plain = np.setdiff1d(np.arange(size), angles)
    units = np.where(np.isin(np.arange(size), policy.get("degrees", [])), np.pi / 180, 1.0)
    reads, phases = np.append(plain, angles.repeat(2)), np.tile([0, np.pi / 2], len(angles))

    def act(observation: ArrayLike) -> NDArray[np.float64]:
        x = np.asarray(observation, float)
        if x.shape[-1:] != (size,) or not np.isfinite(x).all() or np.ma.is_masked(observation):
            raise ValueError(f"the policy needs {size} finite numbers, not {observation}")
        readings = x * units
        x = readings.take(reads, -1)
        waves = x[..., len(plain) :]
        np.sin(waves + phases, out=waves)
        if len(earlier):
            x = np.concatenate([x, moved(readings), earlier])
        action = np.minimum(np.maximum(law(x), low), high)
        if policy.get("whole"):
            action = action.round()
        if len(earlier):
            earlier[:] = np.concatenate([action, earlier[: -len(low)]])
        return action

    return act


def _differencer(policy: dict[str, Any]) -> Map:
    """From each observation in turn to the moves since the last. An angle's is the shorter way.

    A position is one entry, or the angle of a (cosine, sine) pair.
    """
    moves, last = policy.get("moves", []), None
    turning = np.array([len(each) > 1 or each[0] in policy["angles"] for each in moves], bool)

    def moved(x: NDArray[np.float64]) -> NDArray[np.float64]:
        nonlocal last
        now = np.array([np.arctan2(x[i[1]], x[i[0]]) if len(i) > 1 else x[i[0]] for i in moves])
        move, last = now - (now if last is None else last), now
        return np.where(turning, (move + np.pi) % (2 * np.pi) - np.pi, move)

    return moved


def _arrays(policy: dict[str, Any], *names: str) -> list[NDArray[np.float64]]:
    return [np.array(policy[name], float) for name in names]


def _squash(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    """(9 sin a + sin 3a) / 8"""
    sine = np.sin(raw)
    return sine * (1.5 - 0.5 * sine * sine)


def _linear(policy: dict[str, Any]) -> Map:
    weights, bias = _arrays(policy, "weights", "bias")
    return lambda x: x @ weights.T + bias


def _rbf(policy: dict[str, Any]) -> Map:
    centres, precisions, weights = _arrays(policy, "centres", "precisions", "weights")
    rates, heights = -0.5 * precisions.T, weights.T
    return lambda x: (np.exp((x[..., None, :] - centres) ** 2 @ rates) * heights).sum(-2)


def _tracking(policy: dict[str, Any]) -> Map:
    """Each call is one step later. The law is that of the plan which is then the nearest."""
    references, controls, gains = _arrays(policy, "references", "controls", "gains")
    clock = chain(range(len(references)), repeat(-1))

    def law(x: NDArray[np.float64]) -> NDArray[np.float64]:
        step = next(clock)
        plan = ((x[..., None, :] - references[step]) ** 2).sum(-1).argmin(-1)
        error = x - references[step, plan]
        return controls[step, plan] + (gains[step, plan] * error[..., None, :]).sum(-1)

    return law


def _with_fallback(learned: Map, policy: dict[str, Any]) -> Map:
    (fallback,) = _arrays(policy, "fallback")
    gains, bias = fallback[:, :-1].T, fallback[:, -1]
    return lambda x: learned(x) + x @ gains + bias


_EXTRAS = {"fallback", "memory", "moves", "degrees", "whole"}
_KINDS: dict[str, Callable[[dict[str, Any]], Map]] = {
    "linear": _linear,
    "rbf": _rbf,
    "tracking": _tracking,
}
