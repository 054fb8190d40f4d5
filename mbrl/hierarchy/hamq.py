"""HAMQ (Parr and Russell 1998): Q-learning from one of a machine's choice points to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

import numpy as np

from mbrl.arrays import Bools, Ints
from mbrl.hierarchy.joint import START, Joint
from mbrl.hierarchy.machines import Machine
from mbrl.interaction import Budget, interact
from mbrl.randomness import Random
from mbrl.stepping import NO_ACTION, Step
from mbrl.tabular.agent import DEFAULT_EXPLORATION, GAMMA, Agent, Result, check_finite
from mbrl.tabular.exploration import Decay, Policy
from mbrl.tabular.routes import Routes
from mbrl.tabular.trajectory import Trajectory

_ALPHA = Decay(1.0, 0.1, half_life=5.0)
_LONGEST_STRETCH = 1024  # steps without a choice, after which it learns anyway


class HamQ(NamedTuple):
    """The agent's states are the joint table's points, and its actions their options."""

    agent: Agent
    joint: Joint
    chooses: Bools  # (points,)
    now: Ints  # the configuration, the point and the option taken
    stretch: Trajectory  # since the last choice
    routes: Routes

    def act(self, state: int) -> int:
        point = self.joint.point[self.now[0], state]
        option = self.agent.act(point) if self.chooses[point] else 0
        if self.joint.action[point, option] == NO_ACTION:
            raise ValueError("the episode goes on, but the machine has no action to take")
        self.now[0], self.now[1], self.now[2] = (
            self.joint.configuration[point, option],
            point,
            option,
        )
        return self.joint.action[point, option]

    def observe(self, step: Step) -> None:
        arrival = self.joint.point[self.now[0], step.next_state]
        move = Step(self.now[1], self.now[2], step.reward, arrival, step.terminated, step.last)
        self.routes.note(move)
        self.stretch.push(move)
        if self.chooses[arrival] or self.stretch.due(move):
            self.learn(0.0 if step.terminated else self.agent.best(arrival))
        if step.last:
            self.now[0] = START
            self.agent.end_episode()

    def learn(self, gain: float) -> None:
        """Q(choice) moves towards r₀ + γ r₁ + … + γⁿ max Q(next choice point, ·).

        The points on the way learn too, so that a time limit can bootstrap from any of them.
        """
        stretch = self.stretch
        for k in range(stretch.size[0] - 1, -1, -1):
            gain = stretch.rewards[k] + self.agent.gamma * gain
            self.agent.move(stretch.states[k], stretch.actions[k], gain)
        stretch.size[0] = 0


@dataclass(frozen=True)
class MachineResult(Result):
    """The rows of `q` and `policy` are the points of `joint`, and the columns their options."""

    joint: Joint = field(repr=False)

    def episode(self) -> Callable[[Any], int]:
        """The machine with its best choices, for one episode: call it with each state in turn."""
        configuration = START

        def act(state: Any) -> int:
            nonlocal configuration
            point = self.joint.point[configuration, self.numbering.row(state)]
            action = self._action(point, state)
            configuration = self.joint.configuration[point, self.policy[point]]
            return action

        return act

    def act(self, state: Any) -> int:
        """The action, if it is the same whatever the machine remembers."""
        points = self.joint.point[:, self.numbering.row(state)]
        if len(set(self.joint.action[points, self.policy[points]])) > 1:
            raise ValueError(
                f"the action in state {state} depends on where the machine is; "
                "call act = result.episode() at the start of each episode, and then act(state)"
            )
        return self._action(points[START], state)

    def _action(self, point: int, state: Any) -> int:
        action = int(self.joint.action[point, self.policy[point]])
        if action == NO_ACTION:
            raise ValueError(f"the machine has no action to take in state {state}")
        return self.numbering.first_action + action


def hamq(
    env: Any,
    machine: Machine,
    *,
    gamma: float = GAMMA,
    alpha: float | Decay = _ALPHA,
    exploration: Policy = DEFAULT_EXPLORATION,
    initial: float = 0.0,
    **budget: Unpack[Budget],
) -> MachineResult:
    """Learns the best policy among those that the machine allows."""
    joint = Joint.of(env, machine)
    allowed = joint.options
    allowed[:, 0] = (
        True  # a point with no option still needs a value, for an episode that ends there
    )

    def build(random: Random) -> HamQ:
        return HamQ(
            Agent.create(allowed, initial, gamma, alpha, exploration, random),
            joint,
            chooses=allowed.sum(axis=1) > 1,
            now=np.full(3, START),
            stretch=Trajectory.empty(_LONGEST_STRETCH),
            routes=Routes.empty(allowed.shape, gamma),
        )

    def report(learner: HamQ, history: dict[str, Any]) -> MachineResult:
        q, updates = check_finite(learner.agent.q, allowed).copy(), int(learner.agent.updates.sum())
        policy = learner.routes.policy(q)
        return MachineResult(**history, q=q, policy=policy, updates=updates, joint=joint)

    return interact(env, build, report, **budget)
