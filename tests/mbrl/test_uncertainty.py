import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mbrl
from envs.discrete import tiger

TIGER = mbrl.POMDP(*tiger())


def test_two_treatments():
    losses = [[10, 50], [100, 0]]
    assert mbrl.bayes_decision(losses, [5 / 14, 9 / 14])[1] == approx([500 / 14] * 2)
    assert mbrl.bayes_decision(losses, [0.35, 0.65])[0] == 1
    assert mbrl.bayes_decision(losses, mbrl.posterior([0.1, 0.9], [0.9, 0.1]))[0] == 0


def test_beliefs():
    twice = TIGER.update(TIGER.update(TIGER.start, 0, 0), 0, 0)
    assert twice[0] == approx(0.85**2 / (0.85**2 + 0.15**2))
    assert TIGER.update(twice, 2, 1) == approx([0.5, 0.5])


@pytest.mark.parametrize(("horizon", "value"), [(1, -1), (2, -1.95), (3, 2.3098), (4, 1.795544)])
def test_tiger_with_a_finite_horizon(horizon, value):
    assert mbrl.exact_pomdp(TIGER, horizon, 0.95).value(TIGER.start) == approx(value, abs=5e-7)


@pytest.mark.parametrize(("gamma", "value"), [(0.95, 19.371368), (0.75, 1.933439)])
def test_tiger_for_ever(gamma, value):
    solution = mbrl.point_based_pomdp(TIGER, gamma, seed=0)
    assert solution.value(TIGER.start) == approx(value, abs=1e-5)
    assert [solution.act([p, 1 - p]) for p in (0.01, 0.5, 0.99)] == [1, 0, 2]


def test_pruning_loses_nothing_over_a_long_horizon():
    """The steps after the thirtieth are worth 0.75³⁰ times a value between 1 and 12."""
    missing = 1.933439 - mbrl.exact_pomdp(TIGER, 30, 0.75).value(TIGER.start)
    assert 1 < missing / 0.75**30 < 12


@pytest.mark.parametrize("seed", range(3))
def test_random_pomdps_against_the_tree_of_beliefs(seed):
    generator = np.random.default_rng(seed)
    transitions, observations = (
        generator.dirichlet([0.3] * 3, (3, 2)),
        generator.dirichlet([1, 1], (2, 3)),
    )
    pomdp = mbrl.POMDP(transitions, observations, generator.normal(size=(3, 2)))

    def value(belief, steps):
        def q(a):
            chances = belief @ transitions[:, a] @ observations[a]
            ahead = [value(pomdp.update(belief, a, o), steps - 1) for o in (0, 1)]
            return belief @ pomdp.rewards[:, a] + 0.2 * chances @ ahead

        return max(q(0), q(1)) if steps else 0

    exact = mbrl.exact_pomdp(pomdp, 4, 0.2)
    for belief in generator.dirichlet(np.ones(3), 3):
        assert exact.value(belief) == approx(value(belief, 4))
    endless = mbrl.point_based_pomdp(pomdp, 0.2, seed=0)
    assert endless.value(pomdp.start) == approx(exact.value(pomdp.start), abs=0.005)


def test_bad_input():
    with pytest.raises(ValueError, match="observation is impossible"):
        mbrl.POMDP(*tiger(hearing=1)).update([1, 0], 0, 1)
    with pytest.raises(ValueError, match="no action 0 with observation -1"):
        TIGER.update([1, 0], 0, -1)
    with pytest.raises(ValueError, match=r"observations\[0, 0\] must be probabilities"):
        mbrl.POMDP(*tiger(hearing=1.1))
    transitions, observations, rewards = tiger()
    with pytest.raises(ValueError, match="would drown the others"):
        mbrl.exact_pomdp(
            mbrl.POMDP(transitions, observations, np.where(rewards < -1, -1e12, rewards)), 3
        )
    with pytest.raises(ValueError, match="over 3 vectors"):
        mbrl.exact_pomdp(TIGER, 5, max_vectors=3)
