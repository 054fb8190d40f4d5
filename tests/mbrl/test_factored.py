import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mbrl
from envs import discrete
from experiments.discrete.structure_results import mean_return
from experiments.discrete.structured import taxi_variables, variables_of
from mbrl.factored.experience import Experience
from mbrl.factored.network import Network
from mbrl.factored.variables import Variables

read = mbrl.MDP.from_gymnasium
RAIN, BAROMETER, WET, SWITCH, LAMP = range(5)


class Garden(gym.Env):
    """The barometer nearly always agrees with the rain, and does nothing. Going out (action 1) in
    the rain usually wets you. Action 2 lights the lamp on rain or the switch, but not both."""

    observation_space = gym.spaces.MultiDiscrete([2] * 5)
    action_space = gym.spaces.Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.zeros(5, dtype=int)
        return self.state, {}

    def step(self, action):
        (rain, _, wet, switch, lamp), luck = self.state, self.np_random.random(5)
        reward = lamp + self.np_random.normal(scale=0.3)
        if action == 1:
            wet = luck[0] < (0.9 if rain else 0.1)
        else:
            lamp = (rain ^ switch) ^ (luck[0] < 0.1)
        rain = luck[1] < 0.5
        self.state = np.array([rain, rain ^ (luck[2] < 0.05), wet, luck[3] < 0.5, lamp], dtype=int)
        return self.state, reward, False, False, {}


def test_a_known_graph_is_recovered_and_a_correlate_left_out():
    result = mbrl.causal_planning(Garden(), gamma=0.9, steps=1500, seed=0)
    common = {RAIN: (), BAROMETER: (), SWITCH: (), "end": (), "reward": (LAMP,)}
    assert result.graph == {
        1: common | {WET: (RAIN,), LAMP: (LAMP,)},
        2: common | {WET: (WET,), LAMP: (RAIN, SWITCH)},
    }
    assert [result.act(state) for state in ([1, 0, 0, 0, 0], [0, 1, 0, 0, 1])] == [2, 1]


def test_a_given_graph_is_planned_on():
    blind = {action: {"reward": []} for action in (1, 2)}
    result = mbrl.causal_planning(Garden(), graph=blind, gamma=0, steps=500, seed=0)
    assert result.graph[1]["reward"] == ()
    assert np.ptp(result.q, axis=0) == approx([0, 0])


def test_a_causal_model_solves_taxi_in_half_the_steps_of_sweeping(taxi):
    mdp = read(taxi)
    causal = mbrl.causal_planning(taxi, taxi_variables(taxi), steps=3000, seed=0)
    assert mean_return(mdp, causal) == approx(7.93)
    assert mean_return(mdp, mbrl.prioritized_sweeping(taxi, steps=6000, seed=0)) < 0.98 * 7.93


def test_effects_of_one_slip_are_predicted_together():
    """Apart, the row and the column would allow a step along a diagonal."""
    maze = discrete.Maze("SSS\nSSS\nSSS", slip=0.5)
    trace = mbrl.demonstrate(maze, lambda _: 0, episodes=1000, time_limit=3, seed=0)
    seen = Experience.empty().plus(np.array(trace)[:, [0, 1, 3, 4, 2]])
    network = Network.fit(Variables.of(maze, variables_of(maze)), seen, given={})
    assert network.continuing.toarray()[4] == approx([0, 0.5, 0, 0.25, 0, 0.25, 0, 0, 0], abs=0.06)


@pytest.mark.parametrize("gamma", [0.95, 1])
def test_hexq_finds_the_depots_and_the_optimum(gamma, taxi):
    def shuffled(state):
        row, column, passenger, destination = taxi.unwrapped.decode(state)
        return {"to": destination, "place": 5 * row + column, "from": passenger}

    mdp, result = read(taxi), mbrl.hexq(taxi, shuffled, gamma=gamma, episodes=150, seed=0)
    assert result.order == ("place", "from", "to")
    (streets,) = result.levels[0]
    assert len(streets.cells) == 25
    assert streets.exits == [((place,), action) for place in (0, 4, 20, 23) for action in (4, 5)]
    assert mean_return(mdp, result) == approx(7.93)
    assert result.values @ mdp.start == approx(mbrl.solve(mdp, gamma).values @ mdp.start, abs=1e-4)


@pytest.mark.parametrize(
    "maze", [discrete.dyna_maze(), discrete.four_rooms(), discrete.windy_gridworld()]
)
def test_hexq_is_right_where_there_is_little_to_share(maze):
    mdp, result = read(maze), mbrl.hexq(maze, variables_of(maze), steps=30_000, seed=0)
    earned = mbrl.evaluate(mdp, result.policy, gamma=0.99) @ mdp.start
    assert earned == approx(mbrl.solve(mdp, 0.99).values @ mdp.start, rel=0.02)


@pytest.mark.parametrize("learn", [mbrl.hexq, mbrl.causal_planning])
def test_a_callback_does_not_change_the_run(learn):
    maze = discrete.Maze("S..\n.#.\n..G")
    plain, watched = (
        learn(maze, variables_of(maze), episodes=20, callback=callback, every=7, seed=0)
        for callback in (None, lambda _: None)
    )
    assert (plain.lengths == watched.lengths).all()


def test_bad_input(taxi):
    with pytest.raises(ValueError, match="give `variables`"):
        mbrl.hexq(taxi)
    with pytest.raises(ValueError, match="states 0 and 1 have the same variables"):
        mbrl.hexq(taxi, lambda state: [state // 2])
    with pytest.raises(ValueError, match="keys must be actions"):
        mbrl.causal_planning(Garden(), graph={0: {}})
    with pytest.raises(ValueError, match="causes must be a list from"):
        mbrl.causal_planning(taxi, taxi_variables(taxi), graph={0: {"row": ["colour"]}})
