"""What can be done to the particles (count, state) between two steps."""

from functools import partial

from torch import Tensor

from pilco.gaussian import Gaussian


def resampled(states: Tensor, white: Tensor) -> Tensor:
    """Each component's particles, replaced by the draws `white` (each, state) from their Gaussian.

    The particles belong to the components of a mixture in turn.
    """
    return Gaussian.fit(states.reshape(len(white), -1, white.shape[1])).at(white).flatten(0, 1)


def clip_gradients(states: Tensor, limit: float) -> None:
    """No particle's gradient will exceed that multiple of the median."""
    if states.requires_grad:
        states.register_hook(partial(_clipped, limit, states.detach().std(0)))


def _clipped(limit: float, scale: Tensor, gradient: Tensor) -> Tensor:
    sizes = (gradient * scale).norm(dim=1, keepdim=True) + 1e-300
    return gradient * (limit * sizes.median() / sizes).clamp(max=1)
