"""Semi-gradient TD(λ) and SARSA(λ) (Sutton and Barto 2018, sections 12.2 and 12.7)."""

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

import gymnasium as gym
import numpy as np

from mbrl.approximate.features import Features
from mbrl.approximate.linear import Encoder, Linear
from mbrl.arrays import Floats, Ints, check_fraction
from mbrl.interaction import Budget, interact
from mbrl.numbering import count
from mbrl.randomness import Random
from mbrl.stepping import NO_ACTION, Step, vector_reader
from mbrl.tabular.exploration import GREEDY, Decay, Policy, check_policy, epsilon_greedy
from mbrl.traces import Traces


class LinearSarsa(NamedTuple):
    encoder: Encoder
    weights: Floats  # (A, features)
    traces: Traces
    behaviour: Policy
    gamma: float
    lam: float
    alpha: float
    random: Random
    q: Floats  # (A,), in the state last looked at
    chances: Floats  # (A,)
    episode: Ints  # (1,)
    promised: Ints  # (1,): the next action, which the last update has already counted on

    def act(self, state: Floats) -> int:
        if self.promised[0] == NO_ACTION:
            self.promised[0] = self.choose(state)
        return self.promised[0]

    def choose(self, state: Floats) -> int:
        self.encoder.look(state)
        self.encoder.dot_each(self.weights, self.q)
        self.behaviour.fill(self.q, 0, self.episode[0], self.chances)
        return self.random.draw(self.chances)

    def observe(self, step: Step) -> None:
        encoder = self.encoder  # still holds the features of step.state
        error = step.reward - encoder.dot(self.weights[step.action])
        size, row = encoder.step_size(self.alpha), step.action * self.weights.shape[1]
        for k in range(encoder.active[0]):
            self.traces.mark(row + encoder.indices[k], size * encoder.values[k])
        next_action = self.choose(step.next_state)
        if not step.terminated:
            error += self.gamma * self.q[next_action]
        decay = 0.0 if step.last else self.gamma * self.lam
        self.traces.apply(self.weights.reshape(self.weights.size), error, decay)
        self.promised[0] = NO_ACTION if step.last else next_action
        self.episode[0] += step.last


_EXPLORATION = epsilon_greedy(Decay(0.1, 0.0, half_life=10.0))


def linear_sarsa(
    env: gym.Env[Any, Any],
    features: Features,
    *,
    gamma: float = 0.99,
    lam: float = 0.9,
    alpha: float = 0.1,
    exploration: Policy = _EXPLORATION,
    replacing: bool = True,
    **budget: Unpack[Budget],
) -> Linear:
    """SARSA(λ) with action values wₐ · x(s). `alpha` is divided by ‖x‖², so by the tilings."""
    actions, encoder = count("action", env.action_space), Encoder.create(env, features)

    def build(random: Random) -> LinearSarsa:
        return LinearSarsa(
            encoder,
            np.zeros((actions, features.size())),
            Traces.empty(actions * features.size(), replacing),
            check_policy(exploration),
            check_fraction("gamma", gamma),
            check_fraction("lam", lam),
            check_fraction("alpha", alpha),
            random,
            q=np.zeros(actions),
            chances=np.zeros(actions),
            episode=np.zeros(1, dtype=np.int64),
            promised=np.full(1, NO_ACTION),
        )

    def report(learner: LinearSarsa, history: dict[str, Any]) -> Linear:
        return Linear(**history, features=features, weights=learner.weights.copy())

    return interact(env, build, report, read=vector_reader(env.observation_space), **budget)


def linear_td(
    env: gym.Env[Any, Any],
    features: Features,
    policy: Callable[[Any], Any] | None = None,
    *,
    gamma: float = 0.99,
    lam: float = 0.9,
    alpha: float = 0.02,
    **budget: Unpack[Budget],
) -> Linear:
    """TD(λ) for the state values w · x(s) of a policy, observation -> action; by default random.

    This is SARSA(λ) in a world whose one action is "follow the policy".
    """
    return linear_sarsa(
        _Following(env, policy),
        features,
        gamma=gamma,
        lam=lam,
        alpha=alpha,
        exploration=GREEDY,
        replacing=False,
        **budget,
    )


class _Following(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], policy: Callable[[Any], Any] | None) -> None:
        super().__init__(env)
        self.action_space = gym.spaces.Discrete(1)
        self.policy = policy or (lambda _: env.action_space.sample())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.env.action_space.seed(seed + 1)
        self.seen, info = self.env.reset(seed=seed, options=options)
        return self.seen, info

    def step(self, action: Any) -> Any:
        result = self.env.step(self.policy(self.seen))
        self.seen = result[0]
        return result
