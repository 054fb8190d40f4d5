import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mbrl
from envs import discrete
from experiments.discrete import results
from mbrl.traces import Traces

CENTRES = [[0, 0], [1, 0], [0, 4]]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        (mbrl.aggregation([0, -1], [1, 1], [2, 2]), [0, 0, 0, 1]),
        (mbrl.coarse_coding(CENTRES, 0.5), [0, 1, 0]),
        (mbrl.coarse_coding(CENTRES, [2, 5]), [1, 1, 1]),
        (mbrl.radial_basis(CENTRES, [1, 2]), np.exp([-0.5, 0, -2.5])),
        (mbrl.soft_aggregation(CENTRES, [1, 2]), np.exp([2, 2.5, 0]) / np.exp([2, 2.5, 0]).sum()),
        (mbrl.soft_aggregation([[1e3, 0], [2e3, 0]], 1), [1, 0]),
        (mbrl.kanerva_coding(CENTRES, 2), [1, 1, 0]),
    ],
)
def test_features_of_one_point(features, expected):
    assert mbrl.feature_vector(features, [1, 0]) == approx(expected)


@pytest.mark.parametrize("active", [1, 7, 50])
def test_kanerva_coding_picks_the_nearest(active):
    prototypes = np.random.default_rng(0).normal(size=(50, 2))
    vector = mbrl.feature_vector(mbrl.kanerva_coding(prototypes, active), [0, 0])
    assert set(np.flatnonzero(vector)) == set(np.hypot(*prototypes.T).argsort()[:active])


def test_shared_tiles_fall_off_with_distance():
    tiles = mbrl.tile_coding([0], [4], tiles=4, tilings=8)
    shared = [
        mbrl.feature_vector(tiles, 1.01) @ mbrl.feature_vector(tiles, x) for x in (1.01, 1.51, 2.01)
    ]
    assert shared == [8, 4, 0]
    assert mbrl.feature_vector(tiles, -1e300).sum() == mbrl.feature_vector(tiles, 1e300).sum() == 8


@pytest.mark.parametrize(
    "features", [mbrl.aggregation(0, 7, 7), mbrl.radial_basis(np.arange(7), 0.6)]
)
def test_td_learns_the_random_walk(features):
    result = mbrl.linear_td(
        discrete.random_walk(), features, gamma=1, lam=0.5, alpha=0.005, episodes=2500, seed=0
    )
    assert [result.values(s)[0] for s in range(1, 6)] == approx(np.arange(1, 6) / 6, abs=0.06)


def test_traces_keep_negative_features():
    traces, weights = Traces.empty(1, replacing=False), np.zeros(1)
    traces.mark(0, -1.0)
    for _ in range(2):
        traces.apply(weights, 1.0, 0.5)
    assert weights[0] == -1.5


def test_sarsa_climbs_the_mountain():
    assert results.mountain_car([10])["return"].item() > -120


def test_reinforce_solves_the_cart_pole():
    assert results.cart_pole([10])["episodes"].item() < 1000


def test_bad_input():
    env = gym.make("CartPole-v1")
    with pytest.raises(ValueError, match="high is not finite"):
        mbrl.tile_coding(np.zeros(4), env.observation_space.high)
    with pytest.raises(ValueError, match="take 2 inputs"):
        mbrl.linear_sarsa(env, mbrl.radial_basis(CENTRES, 1))
