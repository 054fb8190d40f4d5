"""BOXES (Michie and Chambers 1968), which learns to put off failure."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from mbrl.arrays import Bools, Floats, Ints, check_fraction, check_positive
from mbrl.interaction import Budget, interact
from mbrl.randomness import Random
from mbrl.stepping import Step
from mbrl.table import allowed_actions
from mbrl.tabular.agent import Result


class Boxes(NamedTuple):
    """Each state, or box, keeps one decision for a whole trial. Between trials it chooses the
    action with the longest expected life, pulled towards a target that the little-used ones gain
    from: (life + K · target) / (usage + K)."""

    decision: Ints  # (S,)
    allowed: Bools  # (S, A)
    value: Floats  # (S, A)
    life: Floats  # (S, A): the steps that were left after each use, summed with decay
    usage: Floats  # (S, A): the uses, summed with decay
    entries: Floats  # (S,): in this trial
    entry_times: Floats  # (S,): their sum
    totals: Floats  # the time in this trial; the lengths of trials and their number, with decay
    decay: float
    optimism: float
    ambition: float
    random: Random

    def act(self, state: int) -> int:
        return self.decision[state]

    def observe(self, step: Step) -> None:
        self.entries[step.state] += 1
        self.entry_times[step.state] += self.totals[0]
        self.totals[0] += 1
        if step.last:
            self.end_trial(step.terminated)

    def end_trial(self, failed: bool) -> None:
        """A trial that did not fail is no reason to change, and says nothing of its length."""
        length = self.totals[0]
        self.totals[0] = 0
        if failed:
            self.totals[1] = self.decay * self.totals[1] + length
            self.totals[2] = self.decay * self.totals[2] + 1
        for box in range(len(self.decision)):
            if failed:
                self.remember(box, length)
                self.decide(box, self.ambition * self.totals[1] / self.totals[2])
            self.entries[box] = self.entry_times[box] = 0

    def remember(self, box: int, length: float) -> None:
        for action in range(self.life.shape[1]):
            self.life[box, action] *= self.decay
            self.usage[box, action] *= self.decay
        self.life[box, self.decision[box]] += self.entries[box] * length - self.entry_times[box]
        self.usage[box, self.decision[box]] += self.entries[box]

    def decide(self, box: int, target: float) -> None:
        best, ties = -np.inf, 0
        for action in range(self.life.shape[1]):
            if self.allowed[box, action]:
                life = self.life[box, action] + self.optimism * target
                value = self.value[box, action] = life / (self.usage[box, action] + self.optimism)
                ties = 1 if value > best else ties + (value == best)
                if value >= best and self.random.randrange(ties) == 0:
                    self.decision[box] = action
                best = max(best, value)


def boxes(
    env: Any,
    *,
    decay: float = 0.98,
    optimism: float = 20.0,
    ambition: float = 1.0,
    **budget: Unpack[Budget],
) -> Result:
    """Learns to avoid termination; rewards are ignored. `q` holds expected lives, in steps.

    `decay` is applied to old experience at each failure. The target is `ambition` times the mean
    length of recent trials, and weighs as much as `optimism` uses of an action.
    """
    allowed = allowed_actions(env)

    def build(random: Random) -> Boxes:
        lots = np.random.default_rng(random.state).random(allowed.shape)
        return Boxes(
            decision=(lots + allowed).argmax(axis=1),
            allowed=allowed,
            value=np.where(allowed, 0.0, -np.inf),
            life=np.zeros(allowed.shape),
            usage=np.zeros(allowed.shape),
            entries=np.zeros(len(allowed)),
            entry_times=np.zeros(len(allowed)),
            totals=np.zeros(3),
            decay=check_fraction("decay", decay),
            optimism=check_positive("optimism", optimism),
            ambition=check_positive("ambition", ambition),
            random=random,
        )

    def report(learner: Boxes, history: dict[str, Any]) -> Result:
        q, policy = learner.value.copy(), learner.decision.copy()
        return Result(**history, q=q, policy=policy, updates=history["steps"])

    return interact(env, build, report, **budget)
