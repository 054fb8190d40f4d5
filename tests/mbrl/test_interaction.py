import io
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import mbrl
from envs import discrete
from mbrl import interaction
from mbrl.table import equivalent_table


class Generous(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + 1, *rest


def test_the_table_is_used_only_when_it_is_the_same_process(taxi):
    assert equivalent_table(taxi)[1] == 200
    assert equivalent_table(gym.wrappers.TimeLimit(taxi, 7))[1] == 7
    assert equivalent_table(discrete.dyna_maze())[1] == np.inf
    patched = discrete.dyna_maze()
    patched.step = lambda action: (0, 0.0, True, False, {})
    fickle = gym.make(taxi.spec.id, fickle_passenger=True)
    for env in (gym.Wrapper(taxi), Generous(), discrete.blocking_maze(), patched, fickle):
        assert equivalent_table(env) is None


def test_both_loops_give_the_same_run_in_a_deterministic_world():
    env = gym.wrappers.TimeLimit(discrete.dyna_maze(), 150)
    compiled, stepped = (mbrl.q_learning(e, steps=5000, seed=3) for e in (env, gym.Wrapper(env)))
    assert compiled.lengths.max() == 150
    assert compiled.steps == stepped.steps == 5000
    assert (compiled.lengths == stepped.lengths).all()
    assert (compiled.q == stepped.q).all()


def test_wrappers_are_honoured():
    env = gym.wrappers.TransformReward(discrete.random_walk(), lambda reward: 10 * reward)
    assert mbrl.q_learning(env, gamma=1, episodes=300, seed=0).values[5] == pytest.approx(10)


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_time_limit_is_not_a_terminal_state(wrap):
    forever = discrete.TabularEnv(discrete.Outcomes(np.ones((1, 1, 1)), 0, 1.0, False), 0)
    result = mbrl.q_learning(wrap(forever), gamma=0.9, alpha=1, episodes=200, time_limit=2)
    assert result.q[0, 0] == pytest.approx(10)
    assert (result.lengths == 2).all()


def test_spaces_need_not_start_at_zero():
    walk = discrete.random_walk()
    env = gym.wrappers.TransformObservation(walk, lambda s: s - 9, gym.spaces.Discrete(7, start=-9))
    env = gym.wrappers.TransformAction(env, lambda a: a - 4, gym.spaces.Discrete(2, start=4))
    shifted, plain = (mbrl.q_learning(e, episodes=30, seed=0) for e in (env, walk))
    assert (shifted.q == plain.q).all()
    assert [shifted.act(state - 9) for state in (3, 4, 5)] == [5, 5, 5]


def test_a_callback_watches_and_stops_without_changing_the_run(taxi):
    seen = []

    def watch(result):
        seen.append(len(result.returns))
        return result.returns.size >= np.int64(30)

    watched = mbrl.q_learning(taxi, callback=watch, every=10, seed=1)
    assert seen == [10, 20, 30]
    assert (watched.q == mbrl.q_learning(taxi, episodes=30, seed=1).q).all()
    assert (watched.q != mbrl.q_learning(taxi, episodes=30, seed=2).q).any()


def test_only_true_stops_a_run(taxi):
    progress = io.StringIO()
    mbrl.q_learning(taxi, episodes=3, callback=lambda _: progress.write("."))  # which returns 1
    assert progress.getvalue() == "..."


class Pessimist(NamedTuple):
    caution: float

    def update(self, agent, step):
        ahead = agent.q[step.next_state] - self.caution  # a user's rule may allocate
        agent.move(step.state, step.action, step.reward + agent.discount(step) * ahead[1])


def test_a_users_rule_runs_in_both_loops():
    for env in (discrete.random_walk(), gym.Wrapper(discrete.random_walk())):
        result = mbrl.learn(env, Pessimist(0.1), gamma=1, alpha=1, episodes=100, seed=0)
        assert result.q[3, 1] == pytest.approx(0.8)


def test_bad_input(monkeypatch):
    walk = discrete.random_walk()
    monkeypatch.setattr(interaction, "LONGEST_EPISODE", 1000)
    for env, settings, message in [
        (gym.make("CartPole-v1"), {}, "must be Discrete"),
        ("FrozenLake-v1", {}, "expected a Gymnasium environment"),
        (walk, {"gamma": 1.5}, "gamma must be between"),
        (walk, {"alpha": -1}, "alpha must stay between"),
        (walk, {"episodes": 0}, "episodes must be a whole number"),
        (walk, {"exploration": 0.1}, "epsilon_greedy"),
        (walk, {"initial": np.zeros(7)}, "initial must have shape"),
        (gym.wrappers.TransformReward(walk, lambda _: np.nan), {}, "state 3, .* reward is nan"),
        (gym.wrappers.TransformObservation(walk, lambda _: 7, None), {}, "7 is outside"),
        (discrete.gridworld(), {}, "has not ended"),
    ]:
        with pytest.raises(ValueError, match=message):
            mbrl.q_learning(env, **settings)
    with pytest.raises(TypeError, match="epsiodes"):
        mbrl.q_learning(walk, epsiodes=3)
