"""What an algorithm has to work with at the start of a trial, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pilco.coordinates import wrap
from pilco.costs import Constraint, Cost
from pilco.costs.barrier import Barrier
from pilco.costs.scores import Scores
from pilco.data import Episode, Transitions
from pilco.models import Model
from pilco.models.fitting import fit
from pilco.models.inference import check_ordered
from pilco.policies import Actor, Policy
from pilco.policies.frame import memory_of
from pilco.prediction.propagators import Particles, samples
from pilco.prediction.starts import mixture
from pilco.prediction.world import World
from pilco.search.limits import NEAR, as_constraints, envelope, inferred_limits
from pilco.search.objective import Objective
from pilco.search.problem import Problem
from pilco.search.rewards import learned_cost
from pilco.structure import Limit
from pilco.utils.lockstep import in_lockstep
from pilco.utils.threads import Item, Result, each

SAVED_SAMPLES = 64
FENCE = 1e3  # times the largest change in the data: see `World`
ANYWHERE = 1.0  # radians: a standard deviation
SHAKE = 0.03  # of a usual change
MANY_OUTPUTS = 6
FEWEST_PARTICLES, MOST_WORK = 32, 10**9  # in products for the variance of a GP, over all of them
AT_A_LIMIT = 5.0  # the price of a step there, as a multiple of all that a step has to gain
LEEWAY = 0.75  # of a barrier's width: how much further out it stands where a touch does no harm


class Proposal(NamedTuple):
    """The part of a `Trial` that the algorithm supplies."""

    policy: Actor | None
    prediction: Tensor  # (samples, horizon, entries)
    predicted_cost: float
    details: dict[str, Any]

    @classmethod
    @torch.no_grad()
    def of(cls, policy: Policy, forecast: Objective, **details: Any) -> Proposal:
        trajectories = forecast.predict(policy)
        cost = forecast.score(trajectories, policy.frame).item()
        return cls(policy, samples(trajectories, SAVED_SAMPLES), cost, details)


@dataclass(frozen=True)
class Situation:
    problem: Problem
    episodes: Sequence[Episode]
    data: Transitions
    world: World
    # Each earlier trial, under the number of episodes that it was learned from.
    earlier: Mapping[int, Proposal] = field(default_factory=dict)
    threads: int | None = None

    @classmethod
    def fitted(
        cls, problem: Problem, model: Model, episodes: Sequence[Episode], seed: int = 0
    ) -> Situation:
        """Fit the model to the episodes, and infer what the problem leaves open."""
        data, structure = fit(model, episodes, problem.structure, seed)
        known = structure.state_noise, structure.constants or ()
        starts = mixture(problem.start, structure.coordinates, data, model, *known)
        if problem.interface.whole:
            check_ordered(data, problem.actions)
        problem = problem.within(episodes)
        if problem.rewarded:  # That cost has a price on failure, in the place of limits.
            problem.cost = learned_cost(episodes, structure, problem.repeat, problem.horizon)
            structure = structure.filled(limits=())
        if structure.limits is None:
            found = inferred_limits(structure, episodes, problem.scores(episodes))
            structure = replace(structure, limits=found)
        fence = FENCE * data.changes.abs().amax(0)
        world = World(structure, model, starts, fence=fence.where(fence > 0, torch.inf))
        return cls(problem, episodes, data, world)

    @cached_property
    def cost(self) -> Cost:
        """What a search should minimise: the problem's cost, and a price on nearing a limit."""
        return self.within_limits(self.problem.cost)

    def within_limits(self, cost: Cost) -> Cost:
        structure = self.world.structure
        clipped = [
            each for each in structure.clipped or () if each[0] not in dict(structure.circles or ())
        ]
        for limits, leeway in ((self.limits, 0.0), (clipped, LEEWAY)):
            if (walls := self.barrier(as_constraints(limits))) is not None:
                walls = Barrier(walls.normals, walls.offsets + leeway)
                cost = cost + AT_A_LIMIT * self.scores.unit * walls
        return cost

    @property
    def worst(self) -> float:
        """The cost of a step at a limit, which is the most that counts in rehearsal."""
        at_limit = self.scores.least + (1 + AT_A_LIMIT) * self.scores.unit
        return at_limit if self.limits else torch.inf

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Where an episode counts as failed."""
        return *(self.world.structure.limits or ()), *self.envelope

    @cached_property
    def envelope(self) -> tuple[Limit, ...]:
        """As `limits.envelope` gives it, but a wall cannot stand where a reading may wrap."""
        wrapped = dict(self.world.structure.wraps or ())
        return tuple(each for each in envelope(self.problem, self.scores) if each[0] not in wrapped)

    def barrier(self, constraints: Sequence[Constraint]) -> Barrier | None:
        """It leaves room around the start and the goal."""
        if not constraints:
            return None
        start = self.world.coordinates.augment(self.world.starts.mean.cpu().mean(0))
        goal, angles = self.scores.goal[: self.problem.size].clone(), list(self.problem.angles)
        goal[angles] = start[angles] + wrap(goal[angles] - start[angles])
        goal = self.scores.coordinates.augment(goal)
        return Barrier.inside(constraints, torch.stack([start, goal]))

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The function of each item, in the way that is quickest for rollouts on this world."""
        if self.world.opaque:
            return in_lockstep(function, items)
        return each(function, items, self.threads)

    @cached_property
    def scores(self) -> Scores:
        return self.problem.scores(self.episodes)

    @cached_property
    def shaken(self) -> World:
        """The world to search on. If a policy must outlast its plan, the plant is pushed a little.

        A simulator without noise would else let a policy pass that is only slow to fall.
        """
        if (self.problem.lifetime or 0) <= self.problem.horizon:
            return self.world
        structure, pushes = self.world.structure, SHAKE * self.data.changes.square().mean(0).sqrt()
        pushes[[position for position, _ in structure.joints]] = 0
        noise = pushes.maximum(structure.on_state(structure.process_noise))
        structure = replace(structure, process_noise=None).with_state_noise(noise, "process_noise")
        return replace(self.world, structure=structure)

    @cached_property
    def starts_at_goal(self) -> bool:
        """Whether the task is to stay where episodes begin."""
        problem, scores, states = self.problem, self.scores, self.world.starts.mean.cpu()
        idle = ((problem.low + problem.high) / 2).expand(len(states), -1)
        rows = torch.cat([self.world.coordinates.augment(states), idle], 1)
        costs = problem.cost.at(rows[:, None].expand(-1, problem.horizon, -1), problem.actions)
        return bool(costs.mean() - scores.least < NEAR * (scores.steps.max() - scores.least))

    @cached_property
    def wide_start(self) -> bool:
        """Whether episodes differ in kind: each has its own target, or an angle starts anywhere."""
        start, coordinates = self.world.starts.pooled(), self.world.coordinates
        constants = [coordinates.kept.index(i) for i in self.world.structure.constants or ()]
        varies = start.sd[constants] > 1e-6 * start.mean[constants].abs()
        return bool(varies.any() or (start.sd[coordinates.turning] > ANYWHERE).any())

    @cached_property
    def large_gp(self) -> bool:
        """Moment matching visits every pair of a GP's outputs, and is too slow with many."""
        return len(self._gp_points) >= MANY_OUTPUTS

    def particles(self, count: int, seed: int = 0) -> Particles:
        """That many simulated episodes, or fewer if each is much work."""
        steps = self.problem.lifetime or self.problem.horizon
        work = steps * sum(size**2 for size in self._gp_points)
        return Particles(min(count, max(FEWEST_PARTICLES, MOST_WORK // max(work, 1))), seed)

    @cached_property
    def _gp_points(self) -> list[int]:
        return self.world.gp_points(self.problem.actions)

    @cached_property
    def forecast(self) -> Objective:
        """The expected cost over simulated episodes that no search has been fitted to."""
        return Objective(
            self.world, self.problem.cost, self.problem.horizon, self.particles(256, 1)
        )

    @property
    def previous(self) -> Any:
        """The latest policy, unless there is none or the state has changed its form since."""
        policies = [each.policy for each in self.earlier.values() if each.policy is not None]
        frame = getattr(policies[-1], "frame", None) if policies else None
        same = frame and (frame.delay, frame.moves) == memory_of(self.world.structure)
        return policies[-1] if same else None
