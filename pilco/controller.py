"""Run an exported policy with NumPy alone. Copy this file to the rig; it needs no other.

With the policy's JSON file open:

    act = controller(json.load(file))
    action = act(observation)
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Map = Callable[[np.ndarray], np.ndarray]


def controller(policy: dict[str, Any]) -> Callable[[ArrayLike], NDArray[np.float64]]:
    """The map from observations (..., size) to actions (..., actions)."""
    if policy.get("kind") not in _KINDS:
        raise ValueError(f"this file runs the kinds {', '.join(_KINDS)}, not {policy.get('kind')}")
    unsquashed = _KINDS[policy["kind"]](policy)
    low, high, origin, scale = _arrays(policy, "low", "high", "origin", "scale")
    middle, reach = (high + low) / 2, (high - low) / 2
    angles = np.array(policy["angles"], int)
    size = len(origin) - len(angles)
    plain = np.setdiff1d(np.arange(size), angles)
    reads, phases = np.append(plain, angles.repeat(2)), np.tile([0, np.pi / 2], len(angles))

    def act(observation: ArrayLike) -> NDArray[np.float64]:
        x = np.asarray(observation, float)
        if x.shape[-1:] != (size,) or not np.isfinite(x).all():
            raise ValueError(f"the policy needs {size} finite numbers, not {x}")
        x = x.take(reads, -1)
        waves = x[..., len(plain) :]
        np.sin(waves + phases, out=waves)
        sine = np.sin(unsquashed((x - origin) / scale))
        squashed = sine * (1.5 - 0.5 * sine * sine)  # (9 sin a + sin 3a) / 8
        return np.minimum(np.maximum(middle + reach * squashed, low), high)

    return act


def _arrays(policy: dict[str, Any], *names: str) -> list[NDArray[np.float64]]:
    return [np.array(policy[name], float) for name in names]


def _linear(policy: dict[str, Any]) -> Map:
    weights, bias = _arrays(policy, "weights", "bias")
    return lambda x: x @ weights.T + bias


def _rbf(policy: dict[str, Any]) -> Map:
    centres, precisions, weights = _arrays(policy, "centres", "precisions", "weights")
    rates, heights = -0.5 * precisions.T, weights.T
    return lambda x: (np.exp((x[..., None, :] - centres) ** 2 @ rates) * heights).sum(-2)


def _with_fallback(learned: Map, policy: dict[str, Any]) -> Map:
    (fallback,) = _arrays(policy, "fallback")
    gains, bias = fallback[:, :-1].T, fallback[:, -1]
    return lambda x: learned(x) + x @ gains + bias


_KINDS: dict[str, Callable[[dict[str, Any]], Map]] = {
    "linear": _linear,
    "rbf": _rbf,
    "linear+fallback": lambda policy: _with_fallback(_linear(policy), policy),
    "rbf+fallback": lambda policy: _with_fallback(_rbf(policy), policy),
}
