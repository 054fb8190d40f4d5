import math
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from pilco import Episode, Gaussian, Structure
from pilco.coordinates import Coordinates, wrap
from pilco.data import Transitions, transitions
from pilco.gaussian import as_tensor, sobol_normal
from pilco.models.inference import inferred
from pilco.prediction.starts import mixture

TURN = torch.arange(30).double()[:, None]


def detected(observations, angles):
    episode = Episode(observations, torch.zeros(len(observations) - 1))
    return inferred(Structure(tuple(angles)), [episode]).coordinates


def changes(observations, angles=()):
    coordinates = detected(observations, angles)
    return transitions([Episode(observations, TURN[1:])], coordinates).changes


def test_the_jump_of_a_wrapped_angle_is_not_a_change():
    assert_close(changes(wrap(0.5 * TURN), [0]), 0.5 + 0 * TURN[1:])
    assert_close(changes(-0.5 * TURN % (2 * math.pi), [0]), -0.5 + 0 * TURN[1:])


def test_an_unwrapped_angle_may_move_by_more_than_half_a_turn():
    assert_close(changes(4 * TURN, [0]), 4 + 0 * TURN[1:])


def test_a_cosine_and_sine_become_one_angle():
    observations = torch.cat([TURN, torch.cos(0.5 * TURN), torch.sin(0.5 * TURN)], 1)
    coordinates = detected(observations, [])
    assert_close(changes(observations), as_tensor([1, 0.5]).expand(29, 2))
    assert_close(coordinates.encode(coordinates.states(observations)), observations)
    assert Structure(circles=coordinates.circles, size=3).mirror(4).tolist() == [-1, 1, -1, -1]


def test_entries_that_rest_near_the_circle_are_not_an_angle(normal):
    assert not detected(as_tensor([1, 0]) + 0.01 * normal(100, 2), []).circles
    assert not detected(as_tensor([1, 0]) + normal(100, 2) * as_tensor([0, 0.1]), []).circles


def test_no_transition_spans_two_episodes():
    episodes = [Episode(TURN[:8], TURN[:7]), Episode(100 + TURN, TURN[1:])]
    assert transitions(episodes, Coordinates(1)).changes.flatten().tolist() == [1] * 36


def test_a_bad_episode_is_named():
    with pytest.raises(ValueError, match="entry 0 of observation 1 is nan"):
        Episode([[0], [math.nan]], [0])
    with pytest.raises(ValueError, match=r"steps \+ 1"):
        Episode([[0], [1]], [0, 0])


def split(start, angles=(), change=torch.zeros_like, reach=5):
    states = reach * sobol_normal(50, 2)
    coordinates = Coordinates(2, angles)
    inputs = torch.cat([coordinates.encode(states), states[:, :1]], 1)
    model = SimpleNamespace(predict=lambda inputs: (change(inputs[:, :2]), None))
    data = Transitions(inputs, change(states), states)
    return mixture(start, coordinates, data, model, as_tensor([0.001, 0.001]))


def test_only_wide_angles_are_split(normal):
    narrow = Gaussian([math.pi, 0], 0.01 * torch.eye(2))
    assert split(narrow, (0,)).cov[0].equal(narrow.cov)
    wrapped = split(wrap(narrow.at(normal(256, 2))), (0,))
    assert wrapped.sd.flatten().tolist() == pytest.approx([0.1, 0.1], rel=0.2)
    parts = split(torch.stack([torch.linspace(-math.pi, math.pi, 256), normal(256)], 1), (0,))
    assert len(parts.mean) == 8
    assert parts.sd[:, 0].max() < 0.5


def test_a_start_as_wide_as_the_data_is_split_only_where_the_model_bends():
    start = Gaussian([0, 0], torch.eye(2))
    assert len(split(start, change=torch.sin, reach=1).mean) == 8
    assert len(split(start, change=torch.sin, reach=5).mean) == 1
    assert len(split(start, change=torch.neg, reach=1).mean) == 1
