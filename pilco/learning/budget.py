"""When to stop running episodes and learn, given a budget of trials or of steps."""

import math
from dataclasses import dataclass

from pilco.learning.learner import Learner

FIRST_ACTIONS = 30  # the fewest from which a first policy is learned, if the budget allows
LEAST_GROWTH = 1.25  # of the experience, from one trial to the next
GLANCE = 1 / 3  # of the horizon: random episodes are short, so that they see several starts


@dataclass(frozen=True)
class Budget:
    """With `steps`, each trial has twice the experience of the last, and the final one all of it.

    While episodes fail, there is a trial in between. With `trials` too, they share the steps
    equally. With `trials` alone, each has one more episode.
    """

    learner: Learner
    trials: int | None
    steps: int | None  # of the environment

    @property
    def spent(self) -> bool:
        trials = self.learner.run.trials
        if self.trials is not None and len(trials) >= self.trials:
            return True
        left = math.inf if self.steps is None else self.steps - self._learned
        return bool(trials) and left < self.learner.problem.repeat

    @property
    def next_episode(self) -> int:
        """Its steps of the environment, or 0 if it is time to learn."""
        run, repeat = self.learner.run, self.learner.problem.repeat
        actions = self.learner.problem.horizon
        if self.steps is None:
            return actions * repeat if self.learner.up_to_date else 0
        left = (self._due(self.steps) - sum(each.steps for each in run.episodes)) // repeat
        return repeat * max(0, min(left, actions if run.trials else math.ceil(GLANCE * actions)))

    def _due(self, steps: int) -> int:
        """The experience of the next trial."""
        repeat, done = self.learner.problem.repeat, len(self.learner.run.trials)
        if self.trials is not None:
            return max(steps * (done + 1) // self.trials, self._learned + repeat)
        due, growth = float(steps), math.sqrt(2) if self._failing else 2
        while due / growth >= max(FIRST_ACTIONS * repeat, LEAST_GROWTH * self._learned):
            due /= growth
        return int(due + 1e-6)

    @property
    def _failing(self) -> bool:
        """Whether an episode failed among those that were new to the latest policy."""
        run = self.learner.run
        first, last = [0, 0, *(trial.episodes for trial in run.trials)][-2:]
        last = last or len(run.episodes)
        return any(each.ending in ("terminated", "abandoned") for each in run.episodes[first:last])

    @property
    def _learned(self) -> int:
        """The steps behind the latest policy."""
        run = self.learner.run
        return sum(
            each.steps for each in run.episodes[: run.trials[-1].episodes if run.trials else 0]
        )
