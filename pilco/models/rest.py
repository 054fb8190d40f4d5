"""Finding the transitions of a plant at rest.

At rest, a sensor flickers by a count and nothing else happens. Even a few such rows pass for proof
that there is little noise, and the far larger errors of motion are then fitted as if real.
"""

import torch
from torch import Tensor

WINDOW = 10  # steps
DRIFT = 2.5  # times a window's largest change: flicker adds up to no more, and motion to WINDOW
QUIET = 0.3  # of a large change
FLAT, NOISY = 0.1, 0.3  # of an input's whole range
GLITCHES = 4  # an entry's largest changes, which may be faults and so set no scale


def in_motion(inputs: Tensor, changes: Tensor) -> Tensor:
    """The indices of the rows that are not at rest, or of all rows if too few would be left.

    Rows are at rest in any window in which no entry of the state gets anywhere, most are quiet,
    and the inputs are flat, apart from those that are nothing but noise.

    Args:
        inputs, changes: (n, inputs) and (n, state), in order of time.
    """
    rows = torch.arange(len(changes), device=changes.device)
    if len(changes) < 2 * WINDOW:
        return rows
    large = changes.abs().kthvalue(len(changes) - GLITCHES, 0).values
    moves, seen = changes.unfold(0, WINDOW, 1), inputs.unfold(0, WINDOW, 1)
    largest = moves.abs().amax(-1)
    stays = (moves.sum(-1).abs() <= DRIFT * largest).all(1)
    quiet = 2 * (largest < QUIET * large).sum(1) > (large > 0).sum()
    spans, whole = seen.amax(-1) - seen.amin(-1), inputs.amax(0) - inputs.amin(0)
    flat = ((spans <= FLAT * whole) | (spans.median(0).values > NOISY * whole)).all(1)

    moving = torch.ones_like(rows, dtype=torch.bool)
    moving[rows.unfold(0, WINDOW, 1)[stays & quiet & flat]] = False
    return rows[moving] if moving.sum() > WINDOW + 1 else rows
