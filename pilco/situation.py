"""What an algorithm has to work with at the start of a trial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.data import Episode, Transitions, spread, transitions
from pilco.gaussian import as_tensor
from pilco.models import Model
from pilco.models.fitting import fit_with_noise
from pilco.policies import SQUASHING_SLOPE, Frame, Policy
from pilco.problem import Problem
from pilco.run import Run
from pilco.starts import mixture
from pilco.world import World


@dataclass(frozen=True)
class Situation:
    problem: Problem
    run: Run
    data: Transitions
    world: World
    threads: int | None
    guides: Sequence[Episode] = ()  # fresh policies fall back on the feedback that these show

    @classmethod
    def after(
        cls, run: Run, problem: Problem, model: Model, threads: int | None, device: str
    ) -> Situation:
        """Fit the model to the run's episodes, and estimate what the problem leaves open."""
        observations = torch.cat([episode.observations for episode in run.episodes])
        coordinates = Coordinates.detect(observations, problem.angles)
        data = transitions(run.episodes, coordinates)
        noise = fit_with_noise(model, data, coordinates)
        starts = mixture(problem.start, coordinates, data, model, noise)
        if problem.sensor_noise is not None:
            noise = problem.sensor_noise[coordinates.kept]
        return cls(problem, run, data, World(coordinates, model, starts, noise).on(device), threads)

    @property
    def previous(self) -> Policy | None:
        """The latest policy that a search can start from."""
        policies = [trial.policy for trial in self.run.trials if isinstance(trial.policy, Policy)]
        return policies[-1] if policies else None

    def cost_range(self) -> float:
        """From the lowest to the highest cost of a step so far."""
        return float(self._costs.max() - self._costs.min())

    def shortfall(self, cost: float) -> float:
        """How far a total is along the way from the best steps seen to the worst episode."""
        floor = self.problem.horizon * self._costs.min()
        return float((cost - floor) / (self._costs.sum(1).max() - floor))

    def starts_at_goal(self) -> bool:
        """Whether staying at the start would cost about as little as the best step so far."""
        problem, states = self.problem, self.world.starts.mean.cpu()
        idle = ((problem.low + problem.high) / 2).expand(len(states), -1)
        rows = torch.cat([self.world.coordinates.augment(states), idle], 1)
        costs = problem.cost.at(rows[:, None].expand(-1, problem.horizon, -1), problem.actions)
        return float(costs.mean() - self._costs.min()) < self.cost_range() / 20

    def last_driver(self) -> Policy | None:
        """The previous policy, if it drove the whole of the last episode."""
        policy, last, problem = self.previous, self.run.episodes[-1], self.problem
        if policy is None or len(last) < problem.horizon:
            return None
        departure = (as_tensor(policy.act(last.observations[:-1].numpy())) - last.actions).abs()
        followed = (departure.mean(0) < 0.01 * (problem.high - problem.low)).all()
        return policy if followed else None

    @cached_property
    def _costs(self) -> Tensor:
        """(episodes, horizon)"""
        rows = torch.stack([self.problem.trajectory(episode) for episode in self.run.episodes])
        return self.problem.cost.at(rows, self.problem.actions)

    def frame(self) -> Frame:
        """For a fresh policy: its inputs are scaled by the data."""
        problem, (origin, scale) = self.problem, self._scaling(self.data.inputs)
        frame = Frame(problem.angles, problem.low, problem.high, origin, scale)
        return replace(frame, fallback=self._feedback(frame)) if self.guides else frame

    def _scaling(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Sines and cosines keep their whole range, since any angle may yet occur."""
        encoded = inputs[:, : -self.problem.actions]
        scale = spread(encoded)
        scale[[i for pair in self.world.coordinates.waves for i in pair]] = math.sqrt(0.5)
        return encoded.mean(0), scale

    def _feedback(self, frame: Frame) -> Tensor:
        """Ridge regression of the guides' actions on their states, as `Frame.fallback`."""
        inputs = transitions(self.guides, self.world.coordinates).inputs
        origin, scale = self._scaling(inputs)
        x, actions = (inputs[:, : len(origin)] - origin) / scale, inputs[:, len(origin) :]
        raw = (2 * actions - frame.low - frame.high) / (frame.high - frame.low) / SQUASHING_SLOPE
        gains = torch.linalg.solve(x.T @ x + 2 * torch.eye(len(origin)), x.T @ raw).T / scale
        bias = raw.mean(0) + gains @ (frame.origin - origin)
        return torch.cat([gains * frame.scale, bias[:, None]], 1)
