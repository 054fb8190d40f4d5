import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from scipy import sparse

import mbrl

SWAP = np.array([[0.0, 1], [1, 0], [1, 0], [0, 1]])
ZERO = np.zeros((2, 2))


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((changed(SWAP, (3, 1), 0.9), ZERO), {}, "state 1, action 1: probabilities sum to 0.9,"),
        ((changed(SWAP, 2, 0), ZERO), {}, "state 1, action 0: probabilities sum to 0,"),
        ((changed(SWAP, 1, [1.5, -0.5]), ZERO), {}, "state 0, action 1: a probability is -0.5"),
        ((changed(SWAP, (2, 0), np.nan), ZERO), {}, "state 1, action 0: a probability is nan"),
        ((SWAP, changed(ZERO, (1, 0), np.nan)), {}, "state 1, action 0: a reward is nan"),
        ((SWAP, ZERO), {"allowed": [[1, 0], [0, 0]]}, "state 1 has no action"),
        ((SWAP[:3], ZERO), {}, r"shape \(4, 2\)"),
        ((SWAP, ZERO), {"start": [0.5, 0.4]}, "start must be probabilities"),
        ((SWAP, ZERO), {"terminal": [2]}, "terminal must list"),
    ],
)
def test_a_bad_process_is_refused(arguments, keywords, message):
    with pytest.raises(ValueError, match=message):
        mbrl.MDP(*arguments, **keywords)


def test_zeros_and_ones_are_not_taken_for_a_list_of_states():
    with pytest.raises(ValueError, match="must hold True and False"):
        mbrl.reward_process(np.eye(3), [1, 1, 0], terminal=[0, 0, 1])


def test_masked_actions_and_terminal_states_may_hold_anything():
    rewards = np.array([[1.0, np.nan], [np.inf, 5]])
    mdp = mbrl.MDP(changed(SWAP, slice(1, 4), 0), rewards, allowed=[[1, 0], [0, 0]], terminal=[1])
    assert mbrl.solve(mdp, 0.9).values == pytest.approx([1, 0], abs=1e-6)
    assert mdp.start.tolist() == [1, 0]


def test_every_layout_gives_the_same_process_and_is_left_alone():
    matrix = sparse.csr_matrix(SWAP)
    for transitions in (matrix, matrix.tocoo(), SWAP.reshape(2, 2, 2), SWAP.astype(np.float32)):
        assert (mbrl.MDP(transitions, ZERO).transitions.toarray() == SWAP).all()
    mbrl.MDP(matrix, ZERO, terminal=[0])
    assert (matrix.toarray() == SWAP).all()


def test_a_reward_process_has_rows_as_from_states():
    chain, rewards = np.array([[0.9, 0.1], [0.5, 0.5]]), np.array([1.0, -2])
    process = mbrl.reward_process(chain, rewards, start=[1, 0])
    expected = np.linalg.solve(np.eye(2) - 0.8 * chain, rewards)
    assert mbrl.evaluate(process, gamma=0.8) == pytest.approx(expected)
    assert process.distribution(3) == pytest.approx(np.linalg.matrix_power(chain, 3)[0])


def test_an_ended_episode_stays_where_it_ended():
    mdp = mbrl.MDP.from_gymnasium(gym.make("FrozenLake-v1"))
    final = mdp.distribution(2000, mbrl.solve(mdp, 1).policy)
    assert final[15] == pytest.approx(14 / 17)
    assert final.sum() == pytest.approx(1)


def test_termination_belongs_to_the_transition():
    env = gym.make("FrozenLake-v1", desc=["SG"]).unwrapped
    env.P = {s: {a: [(0.5, 0, 1.0, False), (0.5, 0, 1.0, True)] for a in range(4)} for s in (0, 1)}
    assert mbrl.solve(mbrl.MDP.from_gymnasium(env), 1).values == pytest.approx([2, 2])


def test_importing_does_not_import_torch():
    subprocess.run(
        [sys.executable, "-c", "import mbrl, sys; sys.exit('torch' in sys.modules)"], check=True
    )


def test_a_table_that_is_not_the_process_is_refused(taxi):
    class Generous(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward + 1, *rest

    patched = gym.make("FrozenLake-v1").unwrapped
    patched.step = lambda action: (0, 0.0, True, False, {})
    for env, message in [
        (gym.make(taxi.spec.id, fickle_passenger=True), "fickle passenger"),
        (gym.wrappers.TransformReward(taxi, abs), "TransformReward may change.*env.unwrapped"),
        (gym.wrappers.TimeLimit(gym.wrappers.StickyAction(taxi, 0.2), 9), "StickyAction may"),
        (Generous(), "Generous overrides `step`"),
        (patched, "overrides `step`"),
    ]:
        with pytest.raises(ValueError, match=message):
            mbrl.MDP.from_gymnasium(env)
    patched.table_holds = True
    assert mbrl.MDP.from_gymnasium(patched).states == 16
    assert mbrl.MDP.from_gymnasium(gym.wrappers.RecordEpisodeStatistics(taxi)).states == 500
