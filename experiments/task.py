"""A task: an environment, what the learner is told about it, and what counts as success."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from torch import Tensor

import pilco
from envs import Plant, Rig, Unicycle
from pilco.algorithms.base import gate_of
from pilco.costs import as_cost
from pilco.costs.scores import Scores
from pilco.learning.environment import timing
from pilco.learning.episodes import Recording
from pilco.policies import Controller

TEST_EPISODES, PLANNER_TEST_EPISODES = 100, 20


class Outcome(NamedTuple):
    """A test episode, as a task's `succeeded` sees it."""

    infos: list[dict[str, Any]]  # one for each step
    total_reward: float
    terminated: bool


def held(radius: float, steps: int, outcome: Outcome) -> bool:
    """Whether the true distance from the goal was under `radius` for the last `steps`."""
    return all(info["distance"] < radius for info in outcome.infos[-steps:])


def _outcome(recording: Recording) -> Outcome:
    total = sum(map(float, recording.rewards))
    return Outcome(recording.infos, total, recording.ending == "terminated")


@dataclass(frozen=True)
class Task:
    make_env: Callable[[], gym.Env]
    cost: pilco.Cost | Callable[..., Tensor] | None  # None in a `RewardTask`
    horizon: int
    angles: Sequence[int] = ()
    trials: int | None = 4
    succeeded: Callable[[Outcome], bool] | None = None  # without it, no test episode is run
    options: dict[str, Any] = field(default_factory=dict)  # more keywords of `pilco.learn`
    policy: type[pilco.Policy] = pilco.RBFPolicy
    test_horizon: int | None = None  # if test episodes are longer than those for learning
    constraints: Sequence[pilco.Constraint] = ()  # with any, the default is SafePILCO
    safe_controller: Controller | None = None  # for the first episode
    unsafe: Callable[[Outcome], bool] | None = None
    plant: Plant | Rig | Unicycle | None = None  # for drawing
    make_model: Callable[[], pilco.Model] | None = None  # for the default algorithm
    test_episodes: ClassVar[int] = TEST_EPISODES

    def record(self, policy: Any, seed: int) -> list[Recording]:
        """Fresh episodes of a policy, through the same loop as those that it was learned from."""
        slow = getattr(policy, "plans", False)
        count = min(self.test_episodes, PLANNER_TEST_EPISODES) if slow else self.test_episodes
        # The learner's resets use seeds below 2³¹.
        seeds = np.random.default_rng(seed).integers(2**31, 2**32, count).tolist()
        steps = self.test_horizon or self.horizon
        with closing(self.make_env()) as env:
            try:
                return [Recording().play(env, policy.episode(), steps, each) for each in seeds]
            finally:
                env.reset()

    def test(self, policy: Any, seed: int) -> tuple[list[Outcome], np.ndarray, np.ndarray]:
        """The outcomes of fresh episodes, with their observations and actions (episodes, steps,
        entries). An episode that has ended stays where it is."""
        recordings, steps = self.record(policy, seed), np.arange(self.test_horizon or self.horizon)
        seen = [np.take(each.observations[1:], steps, 0, mode="clip") for each in recordings]
        acted = [np.take(each.actions, steps, 0, mode="clip") for each in recordings]
        return [*map(_outcome, recordings)], np.array(seen), np.array(acted)

    def evaluate(self, policy: Any, seed: int, repeat: int | None = None) -> pilco.Evaluation:
        """The success rate, and the mean cost over the steps that the learner plans."""
        assert self.succeeded is not None
        assert self.cost is not None
        with closing(self.make_env()) as env:
            horizon, repeat = timing(env, self.horizon, repeat or self.options.get("repeat"))
        recordings = self.record(policy, seed)
        outcomes = [*map(_outcome, recordings)]
        episodes = [e for each in recordings if (e := each.episode(repeat)) is not None]
        angles = [i % len(recordings[0].observations[0]) for i in self.angles]
        return pilco.Evaluation(
            float(np.mean([*map(self.succeeded, outcomes)])),
            float(np.mean(Scores(as_cost(self.cost), episodes, angles, horizon // repeat).totals)),
            None if self.unsafe is None else float(np.mean([*map(self.unsafe, outcomes)])),
        )

    def default_algorithm(self) -> pilco.Algorithm:
        if not self.constraints:
            return pilco.PILCO(self.policy)
        search = replace(pilco.SafePILCO.search, policy=self.policy)
        return pilco.SafePILCO(self.constraints, search=search)

    def learn(self, seed: int = 0, **keywords: Any) -> pilco.Run:
        """`pilco.learn` on this task. The keywords override the task's.

        The constraints and the safe controller are heeded, unless the keywords choose an
        algorithm without constraints.
        """
        settings = {"trials": self.trials, "algorithm": self.default_algorithm(), **self.options}
        if self.make_model is not None and "algorithm" not in keywords:
            settings["model"] = self.make_model()
        settings |= {"seed": seed, **keywords}
        if not self.constraints or gate_of(settings["algorithm"]):
            settings.setdefault("first_policy", self.safe_controller)
        if self.succeeded is not None:
            test = partial(self.evaluate, seed=seed, repeat=settings.get("repeat"))
            settings.setdefault("evaluate", test)
        with closing(self.make_env()) as env:
            return pilco.learn(env, self.cost, self.angles, self.horizon, **settings)
