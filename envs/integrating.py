"""What the compiled equations of motion share."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numpy.typing import NDArray

from envs.compiling import kernel


@njit(inline="always")  # A kernel that calls another through an argument could not be cached.
def runge_kutta(
    rates: Callable[..., None], given: Any, state: NDArray[Any], step: float, work: NDArray[Any]
) -> None:
    """Advance the state in place by the classic fourth-order rule. `work` is (3, size).

    `rates(state, given, out)` writes the state's derivative into `out`.
    """
    start, probe, rate = work[0], work[1], work[2]
    for i in range(len(state)):
        start[i] = probe[i] = state[i]
    for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)):
        rates(probe, given, rate)
        for i in range(len(state)):
            state[i] += step * weight * rate[i]
            probe[i] = start[i] + step * reach * rate[i]


@kernel
def solve(system: NDArray[Any], out: NDArray[Any]) -> None:
    """Accelerations (n,) from a mass matrix beside its forces (n, n + 1), which are overwritten."""
    n = len(system)
    for k in range(n):
        for i in range(n):
            if i != k:
                factor = system[i, k] / system[k, k]
                for j in range(k, n + 1):
                    system[i, j] -= factor * system[k, j]
    for i in range(n):
        out[i] = system[i, n] / system[i, i]
