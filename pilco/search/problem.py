"""All that the learner is told about a task, checked before any plant time is spent."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.costs import Cost, as_cost
from pilco.costs.learned import UnknownCost
from pilco.costs.scores import Scores
from pilco.data import Episode
from pilco.gaussian import Gaussian, Numbers, as_tensor, sobol_normal
from pilco.policies import Interface
from pilco.structure import Structure
from pilco.utils.checks import MAX_ACTION, MAX_HORIZON, MAX_OBSERVATION, Positive, checked, whole


class Problem:
    """A task, apart from its dynamics.

    Args:
        cost: A `Cost`, or a function as `FunctionCost` takes it. With None, the cost is learned
            from the episodes' rewards and endings.
        start: The first observation: a Gaussian, or samples (n, observation).
        low, high: The limits (actions,) of the action.
        horizon: Control steps in an episode.
        angles: The entries of the observation that are in radians.
        sensor_noise: Standard deviations of the observation's noise. Default: from the data.
        step: Seconds in a control step, if known. It is used only to report experience.
        repeat: Steps of the environment in one control step.
        structure: Anything more that is known of the plant.
        interface: The shape and type in which the environment takes an action.
        environment: Plain data that describes it. A run does not resume if that has changed.
        lifetime: The control steps for which a policy must last, if that is longer than a plan.
    """

    def __init__(
        self,
        cost: Cost | Callable[..., Tensor] | None,
        start: Gaussian | Numbers,
        low: Numbers,
        high: Numbers,
        horizon: int,
        angles: Sequence[int] = (),
        sensor_noise: Numbers | None = None,
        step: float | None = None,
        repeat: int = 1,
        structure: Structure | None = None,
        interface: Interface | None = None,
        environment: dict[str, Any] | None = None,
        lifetime: int | None = None,
    ) -> None:
        self.rewarded, self.lifetime = cost is None, lifetime
        self.cost = UnknownCost() if cost is None else as_cost(cost)
        self.start = start if isinstance(start, Gaussian) else torch.atleast_2d(as_tensor(start))
        self.size = whole("the observation's size", len(self._checked_start()), 1, MAX_OBSERVATION)
        self.low, self.high = as_tensor(low).flatten(), as_tensor(high).flatten()
        self.actions = whole("the action's size", len(self.low), 1, MAX_ACTION)
        self.horizon = whole("the horizon, in control steps,", horizon, 1, MAX_HORIZON)
        self.step = None if step is None else checked("the step", step, Positive)
        self.repeat, self.environment = whole("repeat", repeat, 1), environment or {}
        self.interface = replace(interface or Interface(), repeat=self.repeat)
        self.structure = self._declared(structure or Structure(), angles, sensor_noise)
        self.angles = self.structure.angles or ()
        span = self.high - self.low if self.low.shape == self.high.shape else self.low * 0
        if not (span.isfinite() & (span > 0)).all():
            raise ValueError(f"actions need finite limits with low < high, not {low} and {high}")
        self._check_cost()
        for entry, least, most in self.structure.limits or ():
            place = float(self._checked_start()[entry])
            if (least is not None and place <= least) or (most is not None and place >= most):
                raise ValueError(
                    f"entry {entry} starts at {place:g}, which is not within its limits"
                )

    def _declared(
        self, given: Structure, angles: Sequence[int], noise: Numbers | None
    ) -> Structure:
        """The structure, with what the two shorter keywords say."""
        last = self.size - 1
        angles = tuple(whole("an angle's index", i, -self.size, last) % self.size for i in angles)
        stated: dict[str, Any] = {"angles": angles or None, "noise": None, "size": self.size}
        if noise is not None:
            sd = as_tensor(noise)
            if sd.shape not in ((), (self.size,)) or not (sd.isfinite() & (sd >= 0)).all():
                raise ValueError(
                    f"sensor_noise must be {self.size} standard deviations, not {noise}"
                )
            stated["noise"] = tuple(sd.expand(self.size).tolist())
        for name, value in stated.items():
            if value is not None and getattr(given, name) not in (None, value):
                raise ValueError(f"the structure has {name}={getattr(given, name)}, not {value}")
        return given.filled(**stated).filled(angles=())

    def _checked_start(self) -> Tensor:
        start = self.start
        mean = start.mean if isinstance(start, Gaussian) else start.mean(0)
        if mean.ndim != 1 or not mean.isfinite().all():
            raise ValueError(f"the start must be one finite observation on average, not {mean}")
        if isinstance(start, Gaussian):
            symmetric = torch.allclose(start.cov, start.cov.T)
            if not symmetric or torch.linalg.cholesky_ex(start.cov + start.jitter()).info:
                raise ValueError("the start's covariance is not symmetric positive semi-definite")
        return mean

    def _check_cost(self) -> None:
        observations = self._checked_start().expand(self.horizon, -1)
        actions = ((self.low + self.high) / 2).expand(self.horizon, -1)
        try:
            with torch.enable_grad():
                costs = self.cost.at(
                    self.rows(observations, actions).requires_grad_(), self.actions
                )
        except (IndexError, RuntimeError, TypeError) as error:
            raise ValueError(
                f"the cost fails on PyTorch tensors with {self.size + 2 * len(self.angles)} "
                f"entries of augmented observation and {self.actions} of action: {error}"
            ) from error
        if not costs.requires_grad or not costs.isfinite().all():
            raise ValueError("the cost must be finite and differentiable by PyTorch at the start")

    def rows(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Observations and the actions that led to them, as costs read them."""
        return torch.cat([Coordinates(self.size, self.angles).augment(observations), actions], -1)

    def within(self, episodes: Sequence[Episode]) -> Self:
        """The problem with its horizon cut to the time limit that the episodes show, if any.

        They show one if the environment truncated them all at the same step, and none got further.
        """
        limits = {len(episode) for episode in episodes if episode.ending == "truncated"}
        problem = copy(self)
        if limits == {max(map(len, episodes))}:
            problem.horizon = max(1, min(self.horizon, *limits))
        return problem

    def duration(self, episode: Episode) -> float:
        """Its plant time in seconds, or in the environment's steps if the step is not known."""
        steps = self.repeat * len(episode) if episode.plant_steps is None else episode.plant_steps
        return steps * (self.step / self.repeat if self.step else 1.0)

    def scores(self, episodes: Sequence[Episode]) -> Scores:
        return Scores(self.cost, episodes, self.angles, self.within(episodes).horizon)

    def totals(self, episodes: Sequence[Episode]) -> list[float]:
        """The cost of each episode, or minus its return over the horizon."""
        if not self.rewarded:
            return self.scores(episodes).totals
        steps = self.horizon * self.repeat
        return [0.0 if e.rewards is None else -float(e.rewards[:steps].sum()) for e in episodes]

    def check(self, episode: Episode) -> None:
        received = episode.observations.shape[1], episode.actions.shape[1]
        if received != (self.size, self.actions):
            raise ValueError(
                f"the problem has observations of size {self.size} and actions of size "
                f"{self.actions}, but the episode has {received[0]} and {received[1]}"
            )

    @torch.no_grad()
    def _cost_values(self) -> list[str]:
        """At a few fixed points. They show that a cost which is code has changed."""
        points = sobol_normal(4, self.size + self.actions)[:, None]
        rows = self.rows(*points.tensor_split([self.size], -1))
        return [f"{value:.4g}" for value in self.cost.at(rows, self.actions).flatten().tolist()]

    def settings(self) -> dict[str, Any]:
        start = vars(self.start) if isinstance(self.start, Gaussian) else {"samples": self.start}
        return {
            "cost": self.cost.settings(),
            "cost_values": self._cost_values(),
            "low": self.low.tolist(),
            "high": self.high.tolist(),
            "horizon": self.horizon,
            "angles": list(self.angles),
            "structure": asdict(self.structure),
            "interface": asdict(self.interface),
            "environment": self.environment,
            "step": self.step,
            "repeat": self.repeat,
            "lifetime": self.lifetime,
            "start": {name: tensor.tolist() for name, tensor in start.items()},
        }
