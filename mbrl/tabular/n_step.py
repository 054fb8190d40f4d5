"""n-step control (Sutton and Barto 2018, chapter 7)."""

from typing import Any, NamedTuple, Unpack

from numba.extending import register_jitable

from mbrl.arrays import check_count, check_fraction
from mbrl.stepping import Step
from mbrl.tabular.agent import DEFAULT_EXPLORATION, Agent, Result, Settings, learn
from mbrl.tabular.exploration import GREEDY, Policy, check_policy
from mbrl.tabular.trajectory import Trajectory


@register_jitable
def _remember(recent: Trajectory, agent: Agent, step: Step) -> None:
    """Adds the step, with the action that follows it."""
    k = recent.push(step) + 1
    recent.actions[k] = agent.next_action(step)
    recent.chances[k] = agent.probability(agent.behaviour, step.next_state, recent.actions[k])


class NStepSarsa(NamedTuple):
    recent: Trajectory
    target: Policy
    off_policy: bool
    expected: bool

    def update(self, agent: Agent, step: Step) -> None:
        recent = self.recent
        _remember(recent, agent, step)
        while recent.due(step):
            n = recent.size[0]
            if step.terminated:
                ahead, sampled = 0.0, n - 1
            elif self.expected:
                ahead, sampled = agent.expected(self.target, step.next_state), n - 1
            else:
                ahead, sampled = agent.q[step.next_state, recent.actions[n]], n
            ratio = 1.0  # over the actions after the first that the return depends on
            for k in range(1, sampled + 1 if self.off_policy else 0):
                chance = agent.probability(self.target, recent.states[k], recent.actions[k])
                ratio *= chance / recent.chances[k]
            target = recent.discounted(agent.gamma, ahead)
            agent.move_weighted(recent.states[0], recent.actions[0], target, ratio)
            recent.drop_oldest()


class QSigma(NamedTuple):
    """G ← r + γ (V̄(s′) + (σρ + (1 − σ) π(a′ | s′)) (G − Q(s′, a′))), from the last step back."""

    recent: Trajectory
    target: Policy
    sigma: float

    def update(self, agent: Agent, step: Step) -> None:
        recent = self.recent
        _remember(recent, agent, step)
        while recent.due(step):
            ahead = agent.expected(self.target, step.next_state)
            gain = step.reward + agent.discount(step) * ahead
            for k in range(recent.size[0] - 1, 0, -1):
                state, action = recent.states[k], recent.actions[k]
                chance = agent.probability(self.target, state, action)
                weight = self.sigma * chance / recent.chances[k] + (1 - self.sigma) * chance
                error = gain - agent.q[state, action]
                ahead = agent.expected(self.target, state) + weight * error
                gain = recent.rewards[k - 1] + agent.gamma * ahead
            agent.move(recent.states[0], recent.actions[0], gain)
            recent.drop_oldest()


def n_step_sarsa(
    env: Any,
    *,
    n: int = 4,
    expected: bool = False,
    target: Policy | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """n-step SARSA, or Expected SARSA. Off-policy, by importance sampling, if given a `target`."""
    policy = settings.get("exploration", DEFAULT_EXPLORATION) if target is None else target
    recent = Trajectory.empty(check_count("n", n))
    rule = NStepSarsa(recent, check_policy(policy), target is not None, bool(expected))
    return learn(env, rule, **settings)


def q_sigma(
    env: Any,
    *,
    n: int = 4,
    sigma: float = 0.5,
    target: Policy = GREEDY,
    **settings: Unpack[Settings],
) -> Result:
    """Learns the values of `target`, between tree backup (σ = 0) and full sampling (σ = 1)."""
    recent = Trajectory.empty(check_count("n", n))
    rule = QSigma(recent, check_policy(target), check_fraction("sigma", sigma))
    return learn(env, rule, **settings)


def tree_backup(
    env: Any, *, n: int = 4, target: Policy = GREEDY, **settings: Unpack[Settings]
) -> Result:
    """Learns the values of `target` from n steps, without importance sampling."""
    return q_sigma(env, n=n, sigma=0.0, target=target, **settings)
