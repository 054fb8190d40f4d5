"""Where only the goal pays and nothing is discounted, values tie. Policies must still arrive."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import mbrl
from envs import discrete

MAZE = discrete.dyna_maze()


def arrives(env, policy, steps):
    mdp = mbrl.MDP.from_gymnasium(env)
    return mbrl.finite_horizon(mdp.under(policy), steps).values[0] @ mdp.start


@pytest.mark.parametrize(
    "learn",
    [
        mbrl.dyna_q,
        mbrl.dyna_q_plus,
        mbrl.prioritized_sweeping,
        partial(mbrl.dyna_q, potential=np.full(54, 5.0)),
        partial(mbrl.q_learning, alpha=1),
        partial(mbrl.q_learning, initial=1),
        partial(mbrl.learn_with_options, options=[], alpha=1),
        partial(mbrl.maxq, root=mbrl.Subtask([mbrl.Subtask([0, 1, 2, 3])]), alpha=1),
    ],
)
def test_learners_take_the_shortest_way(learn):
    assert arrives(MAZE, learn(MAZE, gamma=1, episodes=100, seed=0).policy, 14) == 1


def test_the_receding_horizon_does_not_put_off_arriving():
    assert arrives(MAZE, mbrl.receding_horizon(mbrl.MDP.from_gymnasium(MAZE), 99).policy, 14) == 1


def test_a_loop_on_the_ice_does_not_keep_an_overestimate():
    lake = gym.make("FrozenLake-v1")
    result = mbrl.prioritized_sweeping(lake, gamma=1, episodes=3000, seed=0)
    assert arrives(lake, result.policy, 1000) > 0.78
    assert result.values[0] == pytest.approx(14 / 17, abs=0.08)


@pytest.mark.parametrize("learn", [mbrl.q_learning, mbrl.dyna_q])
@pytest.mark.parametrize(("step_reward", "goal_reward"), [(0, -1), (1, 0)])
def test_staying_is_kept_where_it_is_best(learn, step_reward, goal_reward):
    env = discrete.Maze("SG", step_reward=step_reward, goal_reward=goal_reward)
    assert learn(env, gamma=1, episodes=50, time_limit=20, seed=0).act(0) != 1


def test_the_exploration_bonus_stays_out_of_the_result():
    result = mbrl.dyna_q_plus(MAZE, episodes=300, seed=0)
    assert arrives(MAZE, result.policy, 14) == 1
    assert result.values[18] == pytest.approx(0.99**13)


def test_a_subgoal_may_be_far_away():
    corridor = mbrl.MDP.from_gymnasium(discrete.Maze("S" * 20_000))
    assert (mbrl.subgoal_option(corridor, ~corridor.terminal, [19_999]).policy[:-1] == 1).all()
