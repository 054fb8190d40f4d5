"""Control with eligibility traces (Sutton and Barto 2018, sections 12.7 and 12.10)."""

import math
from typing import Any, NamedTuple, Unpack

from mbrl.arrays import check_fraction
from mbrl.stepping import Step
from mbrl.table import sizes
from mbrl.tabular.agent import Agent, Result, Settings, learn
from mbrl.tabular.exploration import GREEDY, Policy, check_policy
from mbrl.traces import Traces


class Eligibility(NamedTuple):
    traces: Traces
    lam: float

    @staticmethod
    def empty(values: int, lam: float, replacing: bool) -> "Eligibility":
        return Eligibility(Traces.empty(values, replacing), check_fraction("lam", lam))

    def credit(self, agent: Agent, step: Step, column: int, ahead: float, keep: float) -> None:
        """Shares the TD error of `q[step.state, column]` among the values that led to it.

        The traces then fall by γλ, and by the share of them to `keep`.
        """
        error = step.reward + agent.discount(step) * ahead - agent.q[step.state, column]
        self.share(agent, step, column, error, keep)

    def share(self, agent: Agent, step: Step, column: int, error: float, keep: float) -> None:
        index = step.state * agent.q.shape[1] + column
        self.traces.mark(index, agent.step_size(step.state, column))
        decay = 0.0 if step.last else agent.gamma * self.lam * keep
        self.traces.apply(agent.q.reshape(agent.q.size), error, decay)


class SarsaLambda(NamedTuple):
    eligibility: Eligibility

    def update(self, agent: Agent, step: Step) -> None:
        ahead = agent.q[step.next_state, agent.next_action(step)]
        self.eligibility.credit(agent, step, step.action, ahead, 1.0)


class WatkinsQ(NamedTuple):
    eligibility: Eligibility
    naive: bool

    def update(self, agent: Agent, step: Step) -> None:
        ahead = agent.best(step.next_state)
        stays_greedy = agent.q[step.next_state, agent.next_action(step)] == ahead
        self.eligibility.credit(agent, step, step.action, ahead, 1.0 * (stays_greedy or self.naive))


class PengQ(NamedTuple):
    """G = r + γ ((1 − λ) max Q(s′, ·) + λ G′) (Peng and Williams 1996).

    Earlier values see the error r + γ max Q(s′, ·) − max Q(s, ·). The latest one is also moved by
    the gap between max Q(s, ·) and itself.
    """

    eligibility: Eligibility

    def update(self, agent: Agent, step: Step) -> None:
        here, best = (step.state, step.action), agent.best(step.state)
        gap, size = best - agent.q[here], agent.alpha.at(agent.updates[here])
        error = step.reward + agent.discount(step) * agent.best(step.next_state) - best
        self.eligibility.share(agent, step, step.action, error, 1.0)
        agent.q[here] += size * gap


class TreeBackupLambda(NamedTuple):
    eligibility: Eligibility
    target: Policy

    def update(self, agent: Agent, step: Step) -> None:
        chance = agent.probability(self.target, step.next_state, agent.next_action(step))
        ahead = agent.expected(self.target, step.next_state)
        self.eligibility.credit(agent, step, step.action, ahead, chance)


def sarsa_lambda(
    env: Any, *, lam: float = 0.9, replacing: bool = True, **settings: Unpack[Settings]
) -> Result:
    """SARSA(λ), with replacing or else accumulating traces."""
    eligibility = Eligibility.empty(math.prod(sizes(env)), lam, replacing)
    return learn(env, SarsaLambda(eligibility), **settings)


def watkins_q_lambda(
    env: Any, *, lam: float = 0.9, replacing: bool = True, **settings: Unpack[Settings]
) -> Result:
    """Q-learning with traces, which are cleared whenever the next action is not greedy."""
    eligibility = Eligibility.empty(math.prod(sizes(env)), lam, replacing)
    return learn(env, WatkinsQ(eligibility, naive=False), **settings)


def naive_q_lambda(
    env: Any, *, lam: float = 0.9, replacing: bool = True, **settings: Unpack[Settings]
) -> Result:
    """Watkins' Q(λ), but the traces outlive an action that is not greedy."""
    eligibility = Eligibility.empty(math.prod(sizes(env)), lam, replacing)
    return learn(env, WatkinsQ(eligibility, naive=True), **settings)


def peng_q_lambda(
    env: Any, *, lam: float = 0.9, replacing: bool = True, **settings: Unpack[Settings]
) -> Result:
    """Learns the values of exploring for about 1 / (1 − λ) steps, and then being greedy."""
    eligibility = Eligibility.empty(math.prod(sizes(env)), lam, replacing)
    return learn(env, PengQ(eligibility), **settings)


def tree_backup_lambda(
    env: Any,
    *,
    lam: float = 0.9,
    replacing: bool = True,
    target: Policy = GREEDY,
    **settings: Unpack[Settings],
) -> Result:
    """Learns the values of `target`. Traces fall by its chance of taking each action."""
    eligibility = Eligibility.empty(math.prod(sizes(env)), lam, replacing)
    return learn(env, TreeBackupLambda(eligibility, check_policy(target)), **settings)
