"""In an episode that visits no state twice, traces make exactly the forward view's updates."""

import numpy as np
import pytest

import mbrl
from envs import discrete

STEPS, GAMMA, LAM, ALPHA = 12, 0.9, 0.8, 0.5
TARGET = mbrl.epsilon_greedy(0.3)


def watkins(q, action, later):
    return q.max() + LAM * (q[action] == q.max()) * (later - q.max())


def naive(q, action, later):
    return q.max() + LAM * (later - q[action])


def peng(q, action, later):
    return (1 - LAM) * q.max() + LAM * later


def tree_backup(q, action, later):
    chances = 0.1 + 0.7 * (q == q.max())
    return chances @ q + LAM * chances[action] * (later - q[action])


@pytest.mark.parametrize(
    ("learn", "options", "ahead"),
    [
        (mbrl.watkins_q_lambda, {}, watkins),
        (mbrl.naive_q_lambda, {}, naive),
        (mbrl.peng_q_lambda, {}, peng),
        (mbrl.tree_backup_lambda, {"target": TARGET}, tree_backup),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_one_episode(learn, options, ahead, seed):
    """`ahead` values a state from its action values, the action taken there, and its λ-return."""
    rewards, initial = np.random.default_rng(seed).normal(size=(2, STEPS + 1, 3))
    after = np.minimum(np.arange(STEPS + 1) + 1, STEPS)[:, None, None]
    line = discrete.TabularEnv(discrete.Outcomes(1.0, after, rewards[..., None], after == STEPS), 0)
    settings = {"gamma": GAMMA, "alpha": ALPHA, "lam": LAM, "initial": initial, "episodes": 1}
    q = learn(line, exploration=mbrl.epsilon_greedy(0.6), seed=seed, **settings, **options).q
    taken = abs(q - initial)[:STEPS].argmax(axis=1)
    assert 0 < (taken == initial[:STEPS].argmax(axis=1)).sum() < STEPS

    expected, value = initial.copy(), 0.0
    for state in reversed(range(STEPS)):
        gain = rewards[state, taken[state]] + GAMMA * value
        expected[state, taken[state]] += ALPHA * (gain - initial[state, taken[state]])
        value = ahead(initial[state], taken[state], gain)
    assert q == pytest.approx(expected)
