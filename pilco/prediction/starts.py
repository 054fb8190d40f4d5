"""The start distribution as a mixture of Gaussians that are narrow enough to propagate."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from pilco.coordinates import Coordinates, gathered
from pilco.data import Transitions, spread
from pilco.gaussian import Gaussian, sobol_normal
from pilco.models.base import Predictor

NARROW = 0.3  # of a radian, or of the data's spread
MOST_COMPONENTS = 8


def mixture(
    start: Gaussian | Tensor,
    coordinates: Coordinates,
    data: Transitions,
    model: Predictor,
    noise: Tensor,
    constants: Sequence[int] = (),
) -> Gaussian:
    """States (components, state), from observations. `noise` (kept,) is the sensor's.

    A wide start is halved along its widest entry until the parts are narrow. One Gaussian for a
    pendulum that starts anywhere would blur the swings to the left with those to the right.
    """
    parts, earlier = (
        _split(start, coordinates, data, model, noise, constants),
        data.states.shape[1] - len(noise),
    )
    return Gaussian(pad(parts.mean, (0, earlier)), pad(parts.cov, (0, earlier) * 2))


def _split(
    start: Gaussian | Tensor,
    coordinates: Coordinates,
    data: Transitions,
    model: Predictor,
    noise: Tensor,
    constants: Sequence[int] = (),
) -> Gaussian:
    turning = coordinates.turning
    states = coordinates.states(
        start.at(sobol_normal(256, start.size)) if isinstance(start, Gaussian) else start
    )
    states[:, turning] = gathered(states[:, turning])

    # The data of a plant that is held still is no wider than its start, however narrow that is.
    scale = spread(data.states[:, : len(noise)])
    if (_bends(states, coordinates, data, model) <= 2 * noise).all():
        scale *= torch.inf
    constant = [*map(coordinates.kept.index, constants)]  # Each target needs a plan of its own.
    scale[constant], scale[turning] = spread(states)[constant], 1.0
    if (
        isinstance(start, Gaussian)
        and len(coordinates.kept) == coordinates.size
        and (start.sd <= NARROW * scale).all()
    ):
        return Gaussian.stack([start])

    def widths(cell: Tensor) -> Tensor:
        return cell.std(0, correction=0) / scale

    cells = [states]
    while len(cells) < min(MOST_COMPONENTS, len(states) / 8):
        if all(widths(cell).max() <= NARROW for cell in cells):
            break
        ordered = [cell[cell[:, widths(cell).argmax()].argsort(stable=True)] for cell in cells]
        cells = [half for cell in ordered for half in cell.chunk(2)]
    return Gaussian.stack([Gaussian.fit(cell) for cell in cells])


@torch.no_grad()
def _bends(states: Tensor, coordinates: Coordinates, data: Transitions, model: Predictor) -> Tensor:
    """How far the model strays from a plane across the states, at the data's mean action."""
    encoded = coordinates.encode(states)
    action = data.inputs[:, encoded.shape[1] :].mean(0).expand(len(states), -1)
    changes = model.predict(torch.cat([encoded, action], 1))[0]
    x, y = (states - states.mean(0)) / spread(states), changes - changes.mean(0)
    return (y - x @ torch.linalg.pinv(x) @ y).square().mean(0).sqrt()
