"""Choosing the terms of a regression by their evidence."""

from collections.abc import Sequence

import numpy as np

from pilco.models.mechanics.filtering import Array, Mask, Quadratic


def select(
    posterior: Quadratic, sd: Array, sizes: Sequence[int], rarities: Array, on: Mask
) -> Mask:
    """From the terms that are `on`, add, drop or swap one at a time while the evidence grows.

    Args:
        posterior: Of all the coefficients, if every term were on.
        sd: Each coefficient's prior standard deviation. Only certain terms have a prior mean.
        sizes: Each term's number of coefficients, one or two.
        rarities: Minus each term's prior log odds.
    """
    # The coefficients are scaled by their priors. An idle last one pads the terms to pairs.
    precision = np.pad(posterior.precision * np.outer(sd, sd), (0, 1))
    precision[-1, -1], linear = 1.0, np.append(posterior.linear * sd, 0.0)
    first = np.cumsum(sizes) - sizes
    pairs = np.stack([first, np.where(np.equal(sizes, 2), first + 1, len(sd))], 1)

    def gains(on: Mask) -> Array:
        """Of the log posterior, from switching each term."""
        kept = np.flatnonzero(np.repeat(on, sizes))
        rows = precision[kept]
        cov = np.linalg.inv(rows[:, kept])
        explained = np.linalg.solve(rows[:, kept], rows)
        # A term that is on has its moments here; any other, what is left of its precision.
        blocks, pulls = precision - rows.T @ explained, linear - explained.T @ linear[kept]
        blocks[np.ix_(kept, kept)], pulls[kept] = cov, cov @ linear[kept]
        block, pull = blocks[pairs[:, :, None], pairs[:, None]], pulls[pairs]
        fit = 0.5 * np.sum(pull * np.linalg.solve(block, pull[..., None])[..., 0], 1)
        return np.where(on, -1, 1) * (fit - rarities) - 0.5 * np.linalg.slogdet(block)[1]

    def switched(on: Mask, term: np.intp) -> Mask:
        return on ^ (np.arange(len(on)) == term)

    for _ in range(2 * len(on)):
        now = gains(on)
        moves = [(now.max(), switched(on, now.argmax()))]
        if now.max() <= 0:
            for term in np.flatnonzero(on & np.isfinite(rarities)):
                then = gains(without := switched(on, term))
                moves.append((now[term] + then.max(), switched(without, then.argmax())))
        gain, best = max(moves, key=lambda move: move[0])
        if not gain > 1e-3 or (best == on).all():
            break
        on = best
    return on
