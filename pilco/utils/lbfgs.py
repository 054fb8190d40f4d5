"""SciPy's L-BFGS on a PyTorch objective that may fail at some points."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from pilco.utils.threads import checkpoint

Objective = Callable[[Tensor], Tensor]


class Minimum(NamedTuple):
    """The best point that was evaluated. Its value is infinite if no point was usable."""

    point: Tensor
    value: float
    evaluations: int
    converged: bool  # False if the budget ran out first


class _Spent(Exception):
    pass


def value_and_gradient(objective: Objective, point: Tensor) -> tuple[float, Tensor] | None:
    """None where either is not finite or a factorisation fails."""
    checkpoint()
    point = point.detach().requires_grad_()
    with suppress(torch.linalg.LinAlgError), torch.enable_grad():
        value = objective(point)
        (gradient,) = torch.autograd.grad(value, point)
        if math.isfinite(value.item()) and gradient.isfinite().all():
            return value.item(), gradient
    return None


def lbfgs(
    objective: Objective,
    start: Tensor,
    evaluations: int,
    bounds: Sequence[tuple[float, float]] | None = None,
    tolerance: float = 1e-7,
    memory: int = 30,
) -> Minimum:
    """Minimise from `start` (n,), within a fixed number of evaluations.

    It stops earlier when an iteration gains less than `tolerance`, relative to the value or to
    one, whichever is larger. So give it an objective that is free of units.
    """
    best_point, best_value, used, first_value = start, math.inf, 0, 0.0

    def evaluate(x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        nonlocal best_point, best_value, used, first_value
        if used == evaluations:
            raise _Spent
        used += 1
        point = torch.tensor(x, device=start.device)
        result = value_and_gradient(objective, point)
        if result is None:
            # Worse than any accepted point, and finite, so that the line search backs off.
            return first_value + abs(first_value) + 1, np.zeros_like(x)
        if used == 1:
            first_value = result[0]
        if result[0] < best_value:
            best_point, best_value = point, result[0]
        return result[0], result[1].cpu().numpy()

    options = {"maxcor": memory, "ftol": tolerance, "gtol": 1e-9}
    try:
        x = start.detach().cpu().numpy()
        minimize(evaluate, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    except _Spent:
        return Minimum(best_point, best_value, used, False)
    return Minimum(best_point, best_value, used, True)
