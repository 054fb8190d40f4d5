"""REINFORCE with a baseline (Williams 1992; Sutton and Barto 2018, section 13.4)."""

from typing import Any, NamedTuple, Unpack

import gymnasium as gym
import numpy as np

from mbrl.approximate.features import Features
from mbrl.approximate.linear import Encoder, Linear
from mbrl.arrays import Floats, Ints, check_fraction, check_positive
from mbrl.interaction import Budget, interact
from mbrl.numbering import count
from mbrl.randomness import Random
from mbrl.stepping import Step, vector_reader
from mbrl.tabular.exploration import Softmax, softmax

_LONGEST = 100_000  # an episode is learned from in pieces of at most this many steps
_MEMORY = 0.999  # of the running mean square of the advantages, per step


class Reinforce(NamedTuple):
    encoder: Encoder
    weights: Floats  # (A, features): the policy is a softmax of wₐ · x(s)
    baseline: Floats  # (features,)
    softmax: Softmax
    gamma: float
    alpha: float
    baseline_alpha: float
    random: Random
    chances: Floats  # (A,)
    # The episode so far
    states: Floats
    actions: Ints
    rewards: Floats
    size: Ints  # (1,)
    squares: Floats  # the advantages' sum of squares and their number, with decay

    def act(self, state: Floats) -> int:
        self.consult(state)
        return self.random.draw(self.chances)

    def consult(self, state: Floats) -> None:
        self.encoder.look(state)
        self.encoder.dot_each(self.weights, self.chances)
        self.softmax.fill(self.chances, 0, 0, self.chances)

    def observe(self, step: Step) -> None:
        t = self.size[0]
        for axis in range(len(step.state)):
            self.states[t, axis] = step.state[axis]
        self.actions[t], self.rewards[t], self.size[0] = step.action, step.reward, t + 1
        if step.last or t + 1 == len(self.rewards):
            self.encoder.look(step.next_state)
            self.learn(0.0 if step.terminated else self.encoder.dot(self.baseline))

    def learn(self, gain: float) -> None:
        """Every advantage is measured before the baseline learns from this episode."""
        encoder, steps = self.encoder, self.size[0]
        for t in range(steps - 1, -1, -1):
            self.consult(self.states[t])
            gain = self.rewards[t] = self.rewards[t] + self.gamma * gain
            advantage = gain - encoder.dot(self.baseline)
            self.squares[0] = _MEMORY * self.squares[0] + advantage**2
            self.squares[1] = _MEMORY * self.squares[1] + 1
            if advantage != 0:
                scaled = advantage / np.sqrt(self.squares[0] / self.squares[1])
                self.climb(self.actions[t], encoder.step_size(self.alpha) * scaled)
        for t in range(steps):
            encoder.look(self.states[t])
            error = self.rewards[t] - encoder.dot(self.baseline)
            encoder.add_to(self.baseline, encoder.step_size(self.baseline_alpha) * error)
        self.size[0] = 0

    def climb(self, taken: int, amount: float) -> None:
        """w ← w + amount · ∇ ln π(taken | s)"""
        for action in range(len(self.weights)):
            slope = (action == taken) - self.chances[action]
            self.encoder.add_to(self.weights[action], amount * slope)


def reinforce(
    env: gym.Env[Any, Any],
    features: Features,
    *,
    gamma: float = 0.99,
    alpha: float = 0.03,
    baseline_alpha: float = 0.05,
    **budget: Unpack[Budget],
) -> Linear:
    """Learns a softmax policy; the result's `values` are its preferences.

    Advantages are divided by their running root mean square, so `alpha` suits any scale of reward.
    As is usual, later steps are not weighted down by γᵗ.
    """
    actions, encoder = count("action", env.action_space), Encoder.create(env, features)

    def build(random: Random) -> Reinforce:
        return Reinforce(
            encoder,
            np.zeros((actions, features.size())),
            np.zeros(features.size()),
            softmax(1.0),
            check_fraction("gamma", gamma),
            check_positive("alpha", alpha),
            check_fraction("baseline_alpha", baseline_alpha),
            random,
            chances=np.zeros(actions),
            states=np.zeros((_LONGEST, features.inputs())),
            actions=np.zeros(_LONGEST, dtype=np.int64),
            rewards=np.zeros(_LONGEST),
            size=np.zeros(1, dtype=np.int64),
            squares=np.zeros(2),
        )

    def report(learner: Reinforce, history: dict[str, Any]) -> Linear:
        return Linear(**history, features=features, weights=learner.weights.copy())

    return interact(env, build, report, read=vector_reader(env.observation_space), **budget)
