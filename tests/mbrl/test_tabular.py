from functools import partial

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mbrl
from envs import discrete
from experiments.discrete import results
from mbrl.tabular.exploration import GREEDY

EXPLORING = mbrl.epsilon_greedy(0.5)
SLOW = mbrl.Decay(0.2, 0.0, half_life=30)


def probabilities(policy, values, episode=0):
    out = np.zeros(len(values))
    policy.fill(np.array(values, dtype=float), 0, episode, out)
    return out


def test_exploration():
    assert probabilities(mbrl.epsilon_greedy(0.2), [0, 3, 1, 1]) == approx([0.05, 0.85, 0.05, 0.05])
    assert probabilities(mbrl.epsilon_greedy(0.3), [2, 2, -np.inf, 0]) == approx(
        [0.45, 0.45, 0, 0.1]
    )
    halving = mbrl.epsilon_greedy(mbrl.Decay(1, 0, half_life=10))
    assert probabilities(halving, [0, 1], episode=10) == approx([0.25, 0.75])
    huge = [1e6, 1e6 + 2 * np.log(3), -np.inf]
    assert probabilities(mbrl.softmax(2), huge) == approx([0.25, 0.75, 0])


def values_of(mdp, policy):
    """The action values of the policy that is `policy` with respect to them."""
    values = np.zeros(mdp.states)
    for _ in range(100):
        q = mdp.action_values(values, 0.9)
        chances = np.array([probabilities(policy, row) for row in q])
        values = (chances * np.where(mdp.allowed, q, 0)).sum(axis=1)
    return q


@pytest.mark.parametrize(
    ("learner", "learns"),
    [
        (mbrl.q_learning, GREEDY),
        (mbrl.double_q_learning, GREEDY),
        (mbrl.watkins_q_lambda, GREEDY),
        (mbrl.tree_backup, GREEDY),
        (partial(mbrl.q_sigma, sigma=1), GREEDY),
        (partial(mbrl.q_sigma, target=EXPLORING), EXPLORING),
        (partial(mbrl.n_step_sarsa, n=2, target=GREEDY), GREEDY),
        (partial(mbrl.n_step_sarsa, n=3, target=GREEDY, expected=True), GREEDY),
        (mbrl.sarsa, EXPLORING),
        (mbrl.expected_sarsa, EXPLORING),
        (mbrl.n_step_sarsa, EXPLORING),
        (partial(mbrl.n_step_sarsa, expected=True), EXPLORING),
        (mbrl.sarsa_lambda, EXPLORING),
        (partial(mbrl.sarsa_lambda, replacing=False), EXPLORING),
        (mbrl.monte_carlo, EXPLORING),
        (partial(mbrl.monte_carlo, first_visit=False), EXPLORING),
        (mbrl.dyna_q, GREEDY),
        (partial(mbrl.dyna_q_plus, kappa=0), GREEDY),
    ],
)
@pytest.mark.parametrize("time_limit", [None, 3])
def test_each_rule_finds_its_fixed_point(learner, learns, time_limit, random_mdp):
    mdp = random_mdp(1, states=5, ends=True)
    assert abs(values_of(mdp, GREEDY)[:, 0] - values_of(mdp, EXPLORING)[:, 0]).max() > 0.5
    settings = {"gamma": 0.9, "alpha": SLOW, "exploration": EXPLORING, "time_limit": time_limit}
    result = learner(mdp, steps=400_000, seed=0, **settings)
    assert result.q[1:] == approx(values_of(mdp, learns)[1:], abs=0.1)


def test_monte_carlo_finds_the_optimal_values(random_mdp):
    mdp = random_mdp(1, states=5, ends=True)
    for result in (
        mbrl.monte_carlo(mdp, exploring_starts=True, gamma=0.9, steps=500_000, seed=0),
        mbrl.off_policy_monte_carlo(mdp, gamma=0.9, steps=2 * 10**6, seed=0),
    ):
        assert result.q[1:] == approx(values_of(mdp, GREEDY)[1:], abs=0.15)


def test_off_policy_monte_carlo_survives_long_episodes_that_earn_nothing():
    """All actions tie at first, so the two policies agree and every importance ratio is 1."""
    env = discrete.dyna_maze(2, 2)
    result = mbrl.off_policy_monte_carlo(env, gamma=0.95, episodes=300, time_limit=1000, seed=0)
    assert result.returns[0] == 0
    assert result.values.max() == approx(1)


def test_the_methods_meet_at_their_limits():
    def q(learner, **options):
        return learner(discrete.windy_gridworld(), steps=2000, seed=0, **options).q

    assert q(mbrl.n_step_sarsa, n=1) == approx(q(mbrl.sarsa))
    assert q(mbrl.sarsa_lambda, lam=0) == approx(q(mbrl.sarsa))
    assert q(mbrl.watkins_q_lambda, lam=0) == approx(q(mbrl.tree_backup, n=1))
    assert q(mbrl.dyna_q, planning_steps=0, alpha=0.1) == approx(q(mbrl.q_learning))


def test_traces_decay_and_do_not_outlive_their_episode():
    line = mbrl.reward_process(
        np.eye(4)[[1, 2, 3, 3]], [0, 0, 1, 0], terminal=[3], start=[1, 0, 0, 0]
    )
    once = mbrl.td_lambda(line, gamma=0.9, lam=0.5, alpha=0.1, episodes=1).values
    assert once == approx([0.1 * 0.45**2, 0.1 * 0.45, 0.1, 0])
    assert mbrl.td_lambda(line, gamma=0.9, lam=0.5, alpha=0.1, episodes=2).values[2] == approx(0.19)


@pytest.mark.parametrize(
    "predict",
    [
        partial(mbrl.td0, alpha=SLOW),
        partial(mbrl.n_step_td, alpha=SLOW),
        partial(mbrl.td_lambda, alpha=SLOW),
        mbrl.monte_carlo_prediction,
        partial(mbrl.monte_carlo_prediction, first_visit=False),
        partial(mbrl.n_step_td, n=2, alpha=SLOW, behaviour=np.full((7, 2), 0.5)),
        partial(mbrl.monte_carlo_prediction, behaviour=np.full((7, 2), 0.5)),
        partial(mbrl.monte_carlo_prediction, behaviour=np.full((7, 2), 0.5), weighted=False),
    ],
)
def test_prediction(predict):
    env, policy = discrete.random_walk(), np.tile([0.4, 0.6], (7, 1))
    exact = mbrl.evaluate(mbrl.MDP.from_gymnasium(env), policy, gamma=0.95)
    assert predict(env, policy, gamma=0.95, episodes=50_000, seed=0).values == approx(
        exact, abs=0.015
    )


def test_first_and_every_visit_differ_as_they_should():
    loop = mbrl.reward_process([[0.9, 0.1], [0, 1]], [1, 0], terminal=[1])
    first, every = (
        mbrl.monte_carlo_prediction(loop, first_visit=flag, gamma=1, episodes=1, seed=1)
        for flag in (True, False)
    )
    assert first.values[0] == first.lengths[0] > 1
    assert every.values[0] == approx((first.lengths[0] + 1) / 2)


def test_the_behaviour_must_cover_the_policy():
    with pytest.raises(ValueError, match="never takes action 0 in state 0"):
        mbrl.td0(discrete.random_walk(), behaviour=np.ones(7, dtype=int))


def test_divergence_is_an_error():
    with pytest.raises(mbrl.Diverged, match="diverged in state"):
        mbrl.td_lambda(discrete.random_walk(19), gamma=1, lam=1, alpha=1, seed=0)


def test_boxes_learns_to_balance():
    assert 10 < results.boxes([0], seconds=40)["trials"].item() < 1000
