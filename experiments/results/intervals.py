"""95% confidence intervals for the mean over seeds. Each takes values (points, seeds)."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[np.float64]

TAIL = 0.025
DRAWS, FEWEST_DRAWS = 20_000, 1000  # With many seeds the interval is narrow, and fewer will do.
NUMBERS_AT_ONCE = 1_000_000


def of_rates(rates: Array) -> tuple[Array, Array]:
    """For values from 0 to 1, however they are spread (Learned-Miller and Thomas 2019).

    Each end is a quantile of the mean under random weights, with one more seed that scored 0 for
    the low end, and 1 for the high. That stands for the rare seed that the sample has missed. If
    every rate is 0 or 1, this is Clopper and Pearson's interval. A measured rate scatters with
    its test episodes too, so their number needs no term of its own.
    """
    rates, count, rng = np.sort(rates), rates.shape[1] + 1, np.random.default_rng(0)
    draws = max(min(DRAWS, NUMBERS_AT_ONCE // count), FEWEST_DRAWS)
    lows, highs = [], []
    for size in np.bincount(np.arange(draws) * count // NUMBERS_AT_ONCE):
        weights = rng.dirichlet(np.ones(count), size).T
        lows.append(rates @ weights[1:])
        highs.append(lows[-1] + weights[0])
    low, high = np.quantile(np.hstack(lows), TAIL, 1), np.quantile(np.hstack(highs), 1 - TAIL, 1)
    return low, high.clip(max=1).round(12)


def of_costs(costs: Array) -> tuple[Array, Array]:
    """Student's t interval, for values that have no known bounds."""
    margin = stats.t.isf(TAIL, costs.shape[1] - 1) * stats.sem(costs, axis=1)
    return costs.mean(1) - margin, costs.mean(1) + margin
