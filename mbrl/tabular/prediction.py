"""Learning the state values of a given policy (Sutton and Barto 2018, chapters 5, 6, 7 and 12).

These rules use an agent whose table has the single column `V`. A policy is one action for each
state, probabilities (S, A), or None for the uniform one.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mbrl.arrays import Floats, Ints, check_count, policy_matrix
from mbrl.interaction import Budget, History, interact
from mbrl.randomness import Random
from mbrl.stepping import Step
from mbrl.table import allowed_actions, sizes
from mbrl.tabular.agent import GAMMA, Agent, Rule, RuleLearner, check_finite
from mbrl.tabular.eligibility import Eligibility
from mbrl.tabular.exploration import Decay, Fixed
from mbrl.tabular.routes import Routes
from mbrl.tabular.trajectory import WHOLE_EPISODE, Trajectory

V = 0


class NStepTD(NamedTuple):
    recent: Trajectory
    ratios: Floats  # (S, A): π / b

    def update(self, agent: Agent, step: Step) -> None:
        recent = self.recent
        recent.push(step)
        while recent.due(step):
            ratio = 1.0
            for k in range(recent.size[0]):
                ratio *= self.ratios[recent.states[k], recent.actions[k]]
            ahead = 0.0 if step.terminated else agent.q[step.next_state, V]
            agent.move_weighted(recent.states[0], V, recent.discounted(agent.gamma, ahead), ratio)
            recent.drop_oldest()


class TDLambda(NamedTuple):
    eligibility: Eligibility

    def update(self, agent: Agent, step: Step) -> None:
        self.eligibility.credit(agent, step, V, agent.q[step.next_state, V], 1.0)


class MonteCarloPrediction(NamedTuple):
    episode: Trajectory
    ratios: Floats  # (S, A): π / b
    visits: Ints  # (S,), in this episode
    weights: Floats  # (S,): the sum of the ratios so far
    first_visit: bool
    weighted: bool

    def update(self, agent: Agent, step: Step) -> None:
        episode = self.episode
        episode.push(step)
        self.visits[step.state] += 1
        if not episode.due(step):
            return
        gain, ratio = 0.0 if step.terminated else agent.q[step.next_state, V], 1.0
        for k in range(episode.size[0] - 1, -1, -1):
            state = episode.states[k]
            gain = episode.rewards[k] + agent.gamma * gain
            ratio *= self.ratios[state, episode.actions[k]]
            self.visits[state] -= 1
            if self.first_visit and self.visits[state] > 0:
                continue
            if not self.weighted:
                agent.move(state, V, ratio * gain)
            elif ratio > 0:
                self.weights[state] += ratio
                agent.move_weighted(state, V, gain, ratio / self.weights[state])
        episode.size[0] = 0


@dataclass(frozen=True)
class Prediction(History):
    values: Floats  # (S,); a state that was never left keeps its initial value


class PredictionSettings(Budget, total=False):
    gamma: float
    alpha: float | Decay
    initial: ArrayLike


def n_step_td(
    env: Any,
    policy: ArrayLike | None = None,
    *,
    n: int = 4,
    behaviour: ArrayLike | None = None,
    **settings: Unpack[PredictionSettings],
) -> Prediction:
    """n-step TD. Off-policy, by importance sampling, if another policy is the `behaviour`."""
    acting, ratios = _importance(env, policy, behaviour)
    return _predict(env, NStepTD(Trajectory.empty(check_count("n", n)), ratios), acting, **settings)


def td0(
    env: Any,
    policy: ArrayLike | None = None,
    *,
    behaviour: ArrayLike | None = None,
    **settings: Unpack[PredictionSettings],
) -> Prediction:
    """V(s) ← V(s) + α (r + γ V(s′) − V(s))"""
    return n_step_td(env, policy, n=1, behaviour=behaviour, **settings)


def td_lambda(
    env: Any,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.9,
    replacing: bool = False,
    **settings: Unpack[PredictionSettings],
) -> Prediction:
    """TD(λ), with accumulating or else replacing traces."""
    rule = TDLambda(Eligibility.empty(sizes(env)[0], lam, replacing))
    return _predict(env, rule, _importance(env, policy, None)[0], **settings)


def monte_carlo_prediction(
    env: Any,
    policy: ArrayLike | None = None,
    *,
    first_visit: bool = True,
    behaviour: ArrayLike | None = None,
    weighted: bool = True,
    **settings: Unpack[PredictionSettings],
) -> Prediction:
    """The mean return from each state.

    If another policy is the `behaviour`, by weighted or else ordinary importance sampling.
    """
    acting, ratios = _importance(env, policy, behaviour)
    weighted = bool(weighted) and behaviour is not None
    settings.setdefault("alpha", 1.0 if weighted else Decay())
    visits, weights = np.zeros(len(acting), dtype=np.int64), np.zeros(len(acting))
    episode = Trajectory.empty(WHOLE_EPISODE)
    rule = MonteCarloPrediction(episode, ratios, visits, weights, bool(first_visit), weighted)
    return _predict(env, rule, acting, **settings)


def _importance(
    env: Any, policy: ArrayLike | None, behaviour: ArrayLike | None
) -> tuple[Floats, Floats]:
    """The policy b that acts, and the ratios π / b."""
    allowed = allowed_actions(env)
    target = policy_matrix("policy", policy, allowed)
    acting = target if behaviour is None else policy_matrix("behaviour", behaviour, allowed)
    if target[acting == 0].any():
        state, action = np.argwhere((acting == 0) & (target > 0))[0]
        raise ValueError(f"behaviour never takes action {action} in state {state}; the policy does")
    return acting, target / np.where(acting > 0, acting, 1.0)


def _predict(
    env: Any,
    rule: Rule,
    acting: Floats,
    *,
    gamma: float = GAMMA,
    alpha: float | Decay = 0.1,
    initial: ArrayLike = 0.0,
    **budget: Unpack[Budget],
) -> Prediction:
    states, actions = acting.shape
    column = np.ones((states, 1), dtype=bool)
    initial = np.asarray(initial)[:, None] if np.ndim(initial) == 1 else initial

    def build(random: Random) -> RuleLearner:
        agent = Agent.create(column, initial, gamma, alpha, Fixed(acting), random)
        agent = agent._replace(chances=np.zeros(actions))
        return RuleLearner(agent, rule, np.zeros(states), Routes.empty((0, 0), gamma))

    def report(learner: RuleLearner, history: dict[str, Any]) -> Prediction:
        return Prediction(**history, values=check_finite(learner.agent.q, column)[:, V].copy())

    return interact(env, build, report, **budget)
