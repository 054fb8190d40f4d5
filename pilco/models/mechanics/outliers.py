"""Finding the steps in which something else moved a machine, such as a hand or an end stop."""

import numpy as np
from scipy.ndimage import binary_propagation

from pilco.models.mechanics.filtering import Array, Mask

MOST = 0.1  # the share of the steps that may be outliers
GROSS, SUSPECT = 6.0, 2.5  # standard deviations of the other steps' errors
EXACT = 1e-3  # of a target's spread: errors are never measured against less
STARTS, ROUNDS = 4, 5
SURPLUS = 3  # steps for each regressor, short of which any step may seem to be an outlier


@np.errstate(all="ignore")
def outliers(regressors: Array, targets: Array) -> Mask:
    """The rows with gross errors under least trimmed squares (Rousseeuw and Van Driessen 2006).

    Outliers can draw a regression to themselves. They come in runs, so each start leaves out
    another part of the rows, and a run ends only where the errors are no longer suspect.
    """
    count = len(targets)
    if count < SURPLUS * regressors.shape[1] or not np.isfinite(regressors).all():
        return np.zeros(count, bool)
    x = regressors - regressors.mean(0)
    x = np.column_stack([x / np.where(x.any(0), x.std(0), 1), np.ones(count)])

    least = EXACT * targets.std(0) + np.finfo(float).tiny

    def concentrated(kept: Mask) -> tuple[float, Array]:
        for _ in range(ROUNDS):
            errors = targets - x @ np.linalg.lstsq(x[kept], targets[kept])[0]
            sd = np.sqrt(np.mean(errors[kept] ** 2, 0)).clip(least)
            sizes = abs(errors / sd).max(1)
            kept = sizes <= np.quantile(sizes, 1 - MOST)
        return np.log(sd).sum(), sizes

    parts = np.arange(count) * STARTS // count
    _, sizes = min((concentrated(parts != k) for k in range(STARTS)), key=lambda each: each[0])
    return binary_propagation(sizes > GROSS, mask=sizes > SUSPECT)
