import gymnasium as gym
import numpy as np
import pytest

import mbrl
from envs import discrete
from experiments.discrete import results


@pytest.mark.parametrize("seed", range(20))
def test_shaping_keeps_the_optimal_policy(seed, random_mdp):
    mdp, gamma = random_mdp(seed, ends=seed % 2), 1 if seed % 4 == 1 else 0.9
    potential = np.random.default_rng(seed).normal(scale=10, size=mdp.states)
    plain, shaped = (mbrl.solve(m, gamma, 1e-9) for m in (mdp, mbrl.shape(mdp, potential, gamma)))
    assert (plain.policy == shaped.policy).all()
    assert shaped.values == pytest.approx(plain.values - potential * ~mdp.terminal, abs=1e-7)


def test_a_shaped_learner_reports_the_true_values():
    potential, anywhere = np.arange(7.0) ** 2, mbrl.epsilon_greedy(1)
    result = mbrl.q_learning(
        discrete.random_walk(),
        gamma=0.9,
        alpha=1,
        exploration=anywhere,
        potential=potential,
        seed=0,
    )
    assert result.values[1:-1] == pytest.approx(0.9 ** np.arange(4, -1, -1))
    assert set(result.returns) == {0, 1}


def test_shaping_and_demonstrations_speed_up_a_maze():
    steps = results.added_knowledge(range(10)).groupby("method")["steps"].mean()
    assert steps["Shaping"] < steps["Q-learning"] / 2
    assert steps["Demonstration"] < steps["Q-learning"] / 2


@pytest.mark.parametrize(("step_reward", "gamma"), [(0, 0.9), (0, 1), (-1, 0.9), (-1, 1)])
def test_a_teachers_detours_are_not_copied(step_reward, gamma):
    env, moves = discrete.Maze("S..G", step_reward=step_reward), iter([1, 3, 0, 1, 1, 1])
    q = mbrl.q_from_demonstrations(env, mbrl.demonstrate(env, lambda _: next(moves)), gamma)
    assert q[:3].argmax(axis=1).tolist() == [1, 1, 1]


def test_a_demonstrations_spaces_need_not_start_at_zero():
    walk = discrete.random_walk()
    env = gym.wrappers.TransformObservation(walk, lambda s: s - 1, gym.spaces.Discrete(7, start=-1))
    q = mbrl.q_from_demonstrations(env, mbrl.demonstrate(env, lambda _: 1), 0.9)
    assert q[3:6, 1] == pytest.approx([0.81, 0.9, 1], abs=1e-6)


def test_a_trace_must_fit_the_environment():
    with pytest.raises(ValueError, match="transition 1 does not fit"):
        mbrl.q_from_demonstrations(discrete.random_walk(), [(3, 1, 0, 4, 0), (4, 2, 0, 5, 0)], 0.9)
