import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete, Tuple
from gymnasium.wrappers import TransformObservation

import mbrl
from envs import discrete


class Line(gym.Env):
    """States −2 to 2, and moves of −1, 0 and 1. The right end pays."""

    observation_space, action_space = Discrete(5, start=-2), Discrete(3, start=-1)
    initial_state_distrib = np.eye(5)[2]

    def __init__(self):
        self.P = {
            s: {a: [(1.0, t, t == 2, t == 2)] for a in (-1, 0, 1) for t in [np.clip(s + a, -2, 2)]}
            for s in range(-2, 3)
        }

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        _, self.state, reward, terminated = self.P[self.state][action][0]
        return self.state, reward, terminated, False, {}


def test_every_result_acts_in_the_environments_numbers():
    env = Line()
    mdp, settings = mbrl.MDP.from_gymnasium(env), {"gamma": 0.9, "episodes": 200, "seed": 0}
    stepped, compiled = (mbrl.q_learning(world, **settings) for world in (env, mdp))
    assert (stepped.q == compiled.q).all()
    for result in [
        stepped,
        compiled,
        mbrl.solve(mdp, 0.9),
        mbrl.solve(mdp, 1),
        mbrl.receding_horizon(mdp, 9),
        mbrl.linear_sarsa(env, mbrl.aggregation(-2.5, 2.5, 5), **settings),
    ]:
        assert [result.act(0), result.act(1)] == [1, 1]
    assert mbrl.finite_horizon(mdp, 3).act(0, time=1) == 1
    with pytest.raises(ValueError, match="3 is outside the states, which run from -2 to 2"):
        stepped.act(3)


@pytest.mark.parametrize("playout", ["light", lambda state, moves: -1 if state < 0 else moves[-1]])
def test_a_search_speaks_them_too(playout):
    search = mbrl.UCT(mbrl.MDP.from_gymnasium(Line()), 0, gamma=0.5, playout=playout, seed=0)
    assert search.moves() == [-1, 0, 1]
    assert search.search(300).move == 1
    search.advance(1, next_state=1)
    decision = search.search(1)
    assert decision.values[1] == pytest.approx(1)
    assert decision.visits[1] > 50


def test_a_table_with_other_keys_is_refused():
    env = Line()
    env.P = {state: list(row.values()) for state, row in env.P.items()}
    with pytest.raises(ValueError, match="actions from -1 to 1"):
        mbrl.MDP.from_gymnasium(env)


@pytest.mark.parametrize(
    "space", [MultiDiscrete([6, 9], start=[1, 0]), Tuple([Discrete(6, start=1), Discrete(9)])]
)
def test_a_state_may_be_factored(space):
    maze = discrete.dyna_maze()
    env = TransformObservation(maze, lambda state: (state // 9 + 1, state % 9), space)
    factored, flat = (mbrl.q_learning(e, episodes=20, seed=0) for e in (env, maze))
    assert (factored.q == flat.q).all()
    assert factored.act(np.array([2, 8])) == flat.act(17) == 0
