"""Monte Carlo control (Sutton and Barto 2018, sections 5.3, 5.4 and 5.7)."""

import copy
from typing import Any, NamedTuple, Unpack

import numpy as np

from mbrl.arrays import Floats, Ints
from mbrl.mdp import MDP
from mbrl.stepping import Step
from mbrl.table import equivalent_table, sizes
from mbrl.tabular.agent import Agent, Result, Settings, learn
from mbrl.tabular.exploration import GREEDY, Decay, EpsilonGreedy, Policy, epsilon_greedy
from mbrl.tabular.trajectory import WHOLE_EPISODE, Trajectory


class MonteCarlo(NamedTuple):
    episode: Trajectory
    visits: Ints  # (S, A), in this episode
    first_visit: bool

    def update(self, agent: Agent, step: Step) -> None:
        episode = self.episode
        episode.push(step)
        self.visits[step.state, step.action] += 1
        if not episode.due(step):
            return
        gain = 0.0 if step.terminated else agent.expected(agent.behaviour, step.next_state)
        for k in range(episode.size[0] - 1, -1, -1):
            state, action = episode.states[k], episode.actions[k]
            gain = episode.rewards[k] + agent.gamma * gain
            self.visits[state, action] -= 1
            if self.visits[state, action] == 0 or not self.first_visit:
                agent.move(state, action, gain)
        episode.size[0] = 0


class OffPolicyMonteCarlo(NamedTuple):
    episode: Trajectory
    weights: Floats  # (S, A): the sum of the importance ratios so far
    target: EpsilonGreedy

    def update(self, agent: Agent, step: Step) -> None:
        episode = self.episode
        k = episode.push(step)
        episode.chances[k] = agent.probability(agent.behaviour, step.state, step.action)
        if not episode.due(step):
            return
        gain, ratio = 0.0 if step.terminated else agent.best(step.next_state), 1.0
        for k in range(episode.size[0] - 1, -1, -1):
            state, action = episode.states[k], episode.actions[k]
            gain = episode.rewards[k] + agent.gamma * gain
            self.weights[state, action] += ratio
            agent.move_weighted(state, action, gain, ratio / self.weights[state, action])
            # Best actions that tie share the chance, or ratios would grow at every step.
            ratio *= agent.probability(self.target, state, action) / episode.chances[k]
            if ratio == 0:
                break
        episode.size[0] = 0


class RandomFirstAction(NamedTuple):
    steps_taken: Ints  # (1,), in this episode
    first: EpsilonGreedy
    later: Policy

    def fill(self, values: Floats, state: int, episode: int, out: Floats) -> None:
        if self.steps_taken[0] == 0:
            self.first.fill(values, state, episode, out)
        else:
            self.later.fill(values, state, episode, out)


def monte_carlo(
    env: Any,
    *,
    first_visit: bool = True,
    exploring_starts: bool = False,
    **settings: Unpack[Settings],
) -> Result:
    """On-policy control from whole returns. By default a value is the mean of its returns.

    With `exploring_starts`, episodes begin with a random state and action and go on greedily. A
    greedy policy may loop, so they are cut at ten steps for each state unless there is a limit.
    """
    episode = Trajectory.empty(WHOLE_EPISODE)
    rule = MonteCarlo(episode, np.zeros(sizes(env), dtype=np.int64), bool(first_visit))
    settings.setdefault("alpha", Decay())
    if exploring_starts:
        known = equivalent_table(env)
        if known is None:
            raise ValueError("exploring starts need an MDP, or an environment that is its table")
        table, limit = known
        live = ~table.terminal()
        if isinstance(env, MDP):  # which knows its environment's numbering
            env = copy.copy(env)
            env.start = live / live.sum()
        else:
            env = table._replace(start=live / live.sum())
        limit = min(limit, settings.get("time_limit") or np.inf)
        settings["time_limit"] = int(limit) if limit < np.inf else 10 * len(live)
        later = settings.get("exploration", GREEDY)
        settings["exploration"] = RandomFirstAction(episode.size, epsilon_greedy(1.0), later)
    return learn(env, rule, **settings)


def off_policy_monte_carlo(env: Any, **settings: Unpack[Settings]) -> Result:
    """Learns the greedy policy's values from whole returns, by weighted importance sampling."""
    settings.setdefault("alpha", 1.0)
    rule = OffPolicyMonteCarlo(Trajectory.empty(WHOLE_EPISODE), np.zeros(sizes(env)), GREEDY)
    return learn(env, rule, **settings)
