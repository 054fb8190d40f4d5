"""MAXQ-Q (Dietterich 2000).

The value of doing `child` within `task` splits into V(child, s), the reward while the child runs,
and the completion C(task, s, child), the reward from then until the task is done. Each part can
ignore whatever in the state does not matter to it. An action's reward is kept in its completion,
so that it is shared among states in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mbrl.arrays import Bools, Floats, Ints, check_fraction, finite_array, state_mask
from mbrl.compiling import compile_for
from mbrl.interaction import Budget, interact
from mbrl.randomness import Random
from mbrl.stepping import Step
from mbrl.table import allowed_actions
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Result
from mbrl.tabular.exploration import Decay, Policy, check_policy, schedule
from mbrl.tabular.routes import Routes


@dataclass(frozen=True, eq=False)
class Subtask:
    """A task that is done by choosing among its children, which are actions or other subtasks."""

    children: Sequence["int | Subtask"]
    done: ArrayLike = ()  # lists or masks the states in which it is over
    sees: ArrayLike | None = None  # (S,): states with one label share their completion values
    bonus: ArrayLike = 0.0  # (S,): a reward for finishing there, which only this task counts


class Hierarchy(NamedTuple):
    """Tasks are numbered so that children come first: the actions, and the root last."""

    children: Ints  # (tasks, most children), padded with −1
    done: Bools  # (tasks, S); for an action, whether it is not allowed
    label: Ints  # (tasks, S)
    bonus: Floats  # (tasks, S)
    actions: int


class MaxQ(NamedTuple):
    tasks: Hierarchy
    completion: Floats  # (tasks, labels, children)
    private: Floats  # the same with the task's bonus; it chooses by this one
    updates: Ints  # the same shape
    behaviour: Policy
    gamma: float
    alpha: Decay
    random: Random
    # For each task, in the state last evaluated
    values: Floats
    scores: Floats  # (tasks, children)
    best: Ints
    # For each running task, from the root down
    stack: Ints  # (depth, 3): the task, the child that it chose, and when
    trail: Ints  # the latest states, in a ring
    counters: Ints  # the depth of the stack, the episodes and the steps
    chances: Floats
    routes: Routes

    def evaluate(self, state: int) -> None:
        """V(task, s) = V(best child, s) + C(task, s, best child), from the actions up."""
        tasks = self.tasks
        for task in range(len(self.values)):
            self.values[task] = -np.inf if tasks.done[task, state] else 0.0
            if task >= tasks.actions and not tasks.done[task, state]:
                label, best = tasks.label[task, state], 0
                for k, child in enumerate(tasks.children[task]):
                    value = self.values[child] if child >= 0 else -np.inf
                    self.scores[task, k] = value + self.private[task, label, k]
                    best = k if self.scores[task, k] > self.scores[task, best] else best
                self.best[task] = best
                value = self.values[tasks.children[task, best]]
                self.values[task] = value + self.completion[task, label, best]

    def act(self, state: int) -> int:
        self.evaluate(state)
        depth = self.counters[0]
        while True:
            task = self.stack[depth, 0]
            if self.values[task] == -np.inf:
                raise ValueError("the episode goes on, but the root task has nothing left to do")
            self.behaviour.fill(self.scores[task], state, self.counters[1], self.chances)
            k = self.random.draw(self.chances)
            self.stack[depth, 1], self.stack[depth, 2] = k, self.counters[2]
            child = self.tasks.children[task, k]
            if child < self.tasks.actions:
                self.counters[0] = depth
                return child
            depth += 1
            self.stack[depth, 0] = child

    def observe(self, step: Step) -> None:
        self.routes.note(step)
        self.trail[self.counters[2] % len(self.trail)] = step.state
        self.counters[2] += 1
        self.evaluate(step.next_state)
        depth = self.counters[0]
        # The highest task that is over takes those below it along.
        resume = depth
        for level in range(depth, 0, -1):
            if step.terminated or self.values[self.stack[level, 0]] == -np.inf:
                resume = level - 1
        for level in range(depth, resume - 1, -1):
            self.complete(level, step, step.reward if level == depth else 0.0)
        self.counters[0] = 0 if step.last else resume
        self.counters[1] += step.last

    def complete(self, level: int, step: Step, reward: float) -> None:
        """The child chosen at this level has stopped: C ← C + α (γᴺ V(task, s′) − C).

        It would have stopped there from every state that it passed through, so they all learn.
        """
        task, k, began = self.stack[level, 0], self.stack[level, 1], self.stack[level, 2]
        if step.terminated or self.values[task] == -np.inf:
            public, private = 0.0, self.tasks.bonus[task, step.next_state]
        else:
            public, private = self.values[task], self.scores[task, self.best[task]]
        now = self.counters[2]
        for time in range(now - 1, max(began, now - len(self.trail)) - 1, -1):
            public, private = self.gamma * public, self.gamma * private
            at = task, self.tasks.label[task, self.trail[time % len(self.trail)]], k
            size = self.alpha.at(self.updates[at])
            self.updates[at] += 1
            self.completion[at] += size * (reward + public - self.completion[at])
            self.private[at] += size * (reward + private - self.private[at])


def _values(learner: MaxQ, q: Floats, through: Floats) -> None:
    """Fills the root's `q`, and `through` (S, tasks): the value of the best way down to each."""
    root, tasks = len(learner.values) - 1, learner.tasks
    for state in range(len(q)):
        learner.evaluate(state)
        for k in range(q.shape[1]):
            q[state, k] = learner.scores[root, k] if learner.values[root] > -np.inf else 0.0
        through[state, root] = learner.values[root]
        for task in range(root, tasks.actions - 1, -1):
            if learner.values[task] > -np.inf:
                best = learner.scores[task, learner.best[task]]
                for k, child in enumerate(tasks.children[task]):
                    value = through[state, task] + (learner.scores[task, k] - best)
                    if child >= 0:
                        through[state, child] = max(through[state, child], value)


_ALPHA = Decay(1.0, 0.1, half_life=5.0)


def maxq(
    env: Any,
    root: Subtask,
    *,
    gamma: float = GAMMA,
    alpha: float | Decay = _ALPHA,
    exploration: Policy = DEFAULT_EXPLORATION,
    **budget: Unpack[Budget],
) -> Result:
    """Learns the best policy that the hierarchy allows, one subtask within another.

    The columns of `q` are the root's children. `policy` holds the action reached by taking the
    best child at every level.
    """
    tasks = _flatten(root, allowed_actions(env))
    (count, states), width = tasks.done.shape, tasks.children.shape[1]

    def build(random: Random) -> MaxQ:
        return MaxQ(
            tasks,
            completion=np.zeros((count, states, width)),
            private=np.zeros((count, states, width)),
            updates=np.zeros((count, states, width), dtype=np.int64),
            behaviour=check_policy(exploration),
            gamma=check_fraction("gamma", gamma),
            alpha=schedule("alpha", alpha),
            random=random,
            values=np.zeros(count),
            scores=np.zeros((count, width)),
            best=np.zeros(count, dtype=np.int64),
            stack=np.full((count, 3), count - 1),
            trail=np.zeros(1024, dtype=np.int64),
            counters=np.zeros(3, dtype=np.int64),
            chances=np.zeros(width),
            routes=Routes.empty((states, tasks.actions), gamma),
        )

    def report(learner: MaxQ, history: dict[str, Any]) -> Result:
        q, through = np.zeros((states, len(root.children))), np.full((states, count), -np.inf)
        compile_for(_values, learner, q, through)(learner, q, through)
        through[through[:, -1] == -np.inf] = 0.0  # where the root is done, any action will do
        policy = learner.routes.policy(through[:, : tasks.actions])
        return Result(**history, q=q, policy=policy, updates=int(learner.updates.sum()))

    return interact(env, build, report, **budget)


def _flatten(root: Subtask, allowed: Bools) -> Hierarchy:
    states, actions = allowed.shape
    numbers: dict[Any, int] = {action: action for action in range(actions)}
    children: list[list[int]] = [[] for _ in range(actions)]
    done, label = list(~allowed.T), [np.arange(states)] * actions
    bonus = [np.zeros(states)] * actions

    def number(task: Any) -> int:
        if task not in numbers:
            if not isinstance(task, Subtask) or len(task.children) == 0:
                raise ValueError(f"{task} is not one of {actions} actions, or a task with children")
            own = [number(child) for child in task.children]
            numbers[task] = len(children)
            children.append(own)
            done.append(state_mask("done", task.done, states))
            sees = np.arange(states) if task.sees is None else task.sees
            label.append(np.unique(finite_array("sees", sees, (states,)), return_inverse=True)[1])
            bonus.append(finite_array("bonus", np.broadcast_to(task.bonus, states), (states,)))
        return numbers[task]

    if number(root) < actions:
        raise ValueError("the root must be a Subtask")
    width = max(map(len, children))
    padded = np.array([row + [-1] * (width - len(row)) for row in children])
    return Hierarchy(padded, np.array(done), np.array(label), np.array(bonus), actions)
