"""Ways to predict where a policy takes the plant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Protocol, Self

import torch
from torch import Tensor

from pilco.gaussian import Gaussian, sobol_normal
from pilco.prediction.world import Control, Pointwise, World
from pilco.stages import Linearised
from pilco.utils.checks import Count, Positive, check_fields

# An even mixture of trajectories, in the rows that `pilco.costs` describes. Either each is a
# Gaussian at every step or each is certain; the shape is (components, steps, entries).
Trajectories = Gaussian | Tensor


class Propagator(Protocol):
    """One that samples may also have `reseeded(k)`, which gives it other random numbers."""

    def __call__(self, world: World, control: Control, steps: int) -> Trajectories:
        """Where the control takes the plant from the world's starts, differentiably."""


def samples(trajectories: Trajectories, count: int) -> Tensor:
    """Up to `count` trajectories. Those of a Gaussian have the right spread at each step."""
    if isinstance(trajectories, Gaussian):
        draws = sobol_normal(max(1, count // len(trajectories.mean)), trajectories.size)
        variances, axes = torch.linalg.eigh(trajectories.cov.nan_to_num(0, 0, 0))
        root = axes * variances.clamp_min(0).sqrt()[..., None, :] @ axes.mT
        return (trajectories.mean + (root @ draws.T.to(root)).movedim(-1, 0)).flatten(0, 1).cpu()
    return trajectories[:count].cpu().clone()


def _moments(
    world: World, control: Control, steps: int, approximation: Pointwise | None, compiled: bool
) -> Gaussian:
    circuit, watched = world.step(control, approximation)
    return world.rows(circuit.rollout(world.starts, steps, watched, control.drive(steps), compiled))


@dataclass(frozen=True)
class MomentMatching:
    """Each step's exact mean and covariance, carried on as a Gaussian (Deisenroth and
    Rasmussen 2011)."""

    compiled: bool = True

    def __call__(self, world: World, control: Control, steps: int) -> Gaussian:
        return _moments(world, control, steps, world.matching, self.compiled)


@dataclass(frozen=True)
class Linearisation:
    """The model is replaced by its tangent at each step's mean, plus its variance there."""

    def __call__(self, world: World, control: Control, steps: int) -> Gaussian:
        return _moments(world, control, steps, Linearised, True)


def _simulate(
    world: World,
    control: Control,
    states: Tensor,
    steps: int,
    normal: Callable[..., Tensor],
    persistent: bool = False,
    **options: Any,
) -> Tensor:
    circuit, watched = world.step(control, None)
    noise = normal(steps, len(states), circuit.size).transpose(0, 1)
    if persistent:
        noise[..., circuit.epistemic] = noise[:, :1, circuit.epistemic]
    wires = circuit.simulate(states, noise, watched, control.drive(steps), **options)
    return world.reported(wires[..., world.starts.size :])


@dataclass(frozen=True)
class MeanOnly:
    """The model's mean from each start's mean, with no uncertainty at all."""

    def __call__(self, world: World, control: Control, steps: int) -> Tensor:
        states = world.starts.mean
        return _simulate(world, control, states, steps, lambda *n: states.new_zeros(n))


@dataclass(frozen=True)
class Particles:
    """Simulated episodes. The seed fixes their random numbers, so they are differentiable.

    Args:
        resample: Replace the particles after each step by draws from their Gaussian fit. That
            smooths the objective, and makes a policy pay for every particle that strays.
        clip: Guard against chaos: at each step, no particle's gradient may exceed this multiple
            of the median. That biases the gradient, so it suits `Adam` and not `LBFGS`.
        persistent: Each particle errs to the same side of a GP's mean at every step. A GP that is
            wrong stays wrong, so its errors add up, where fresh draws would cancel out.
    """

    count: Count = 256
    seed: int = 0
    resample: bool = False
    clip: Annotated[Positive | None, "times the median"] = None
    compiled: bool = True
    persistent: bool = False

    def __post_init__(self) -> None:
        check_fields(self)

    def reseeded(self, offset: int) -> Self:
        return replace(self, seed=self.seed + offset)

    def __call__(self, world: World, control: Control, steps: int) -> Tensor:
        generator, starts = torch.Generator().manual_seed(self.seed), world.starts
        each = max(-(-self.count // len(starts.mean)), 2 * starts.size * self.resample)

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, dtype=torch.float32).to(starts.mean)

        white = normal(each, starts.size)
        if self.resample:  # Draws with exactly the standard moments add no error at each step.
            white = torch.linalg.solve_triangular(
                Gaussian.fit(white).root().T, white - white.mean(0), upper=True, left=False
            )
        states = starts.at(white).flatten(0, 1)
        world = world.drawn(len(states), generator)
        options = {"compiled": self.compiled, "white": white if self.resample else None}
        return _simulate(
            world, control, states, steps, normal, self.persistent, clip=self.clip, **options
        )
