import numpy as np
import pytest

from pilco.logs import Columns, read_log

COLUMNS = Columns("t", ["x"], ["u"])


def resample(t, step, columns=COLUMNS, **arrays):
    return read_log({"t": t, "x": t, "u": 0 * t} | arrays, columns, step)


@pytest.mark.parametrize("seed", range(5))
def test_a_jittering_clock_gives_states_at_the_grid_and_mean_actions(seed):
    rng = np.random.default_rng(seed)
    ticks, u = np.append(0, rng.integers(70, 131, 200).cumsum()), rng.normal(size=201)
    t = 1e-4 * ticks
    (episode,) = resample(50 + t, 0.037, x=3 * t, u=u).episodes
    held = u[:-1].repeat(np.diff(ticks))[: 370 * len(episode)]
    assert len(episode) == ticks[-1] // 370
    assert np.allclose(episode.observations[:, 0], 3 * 0.037 * np.arange(len(episode) + 1))
    assert np.allclose(episode.actions[:, 0], held.reshape(-1, 370).mean(1))


@pytest.mark.parametrize("start", [0, 1.7e9])
def test_a_log_at_the_control_rate_keeps_every_row(start):
    x, u = np.random.default_rng(0).normal(size=(2, 41))
    (episode,) = resample(start + 0.1 * np.arange(41), 0.1, x=x, u=u).episodes
    tolerance = 1e-5 if start else 0
    assert np.allclose(episode.observations[:, 0], x, 0, tolerance)
    assert np.allclose(episode.actions[:, 0], u[:-1], 0, tolerance)


@pytest.mark.parametrize("lowest", [-np.pi, 0])
def test_a_wrapped_angle_reads_like_an_unwrapped_one(lowest):
    t, columns = 0.013 * np.arange(300), Columns("t", ["x"], ["u"], angles=["x"], derive=["x"])
    angle = 0.5 + 9 * np.sin(t)
    whole, wrapped = (
        resample(t, 0.05, columns, x=x).episodes[0].observations
        for x in (angle, (angle - lowest) % (2 * np.pi) + lowest)
    )
    assert np.allclose(whole, wrapped)


def test_an_unwrapped_angle_may_move_by_more_than_half_a_turn():
    t = np.arange(10.0)
    log = resample(t, 1, Columns("t", ["x"], ["u"], angles=["x"]), x=4 * t)
    assert np.array_equal(log.episodes[0].observations[:, 0], 4 * t)


@pytest.mark.parametrize(
    ("t", "lengths"),
    [
        (np.r_[0:10, 30:35], [9, 4]),
        (np.r_[0:10, 11:16], [9, 4]),  # one row is missing
        (np.r_[0:10, 0:5], [9, 4]),
        (np.r_[0:10, 50, 0:5], [9, 4]),  # a lone row makes no step
    ],
)
def test_a_gap_or_a_restart_begins_an_episode(t, lengths):
    episodes = resample(0.1 * t, 0.1).episodes
    assert [len(episode) for episode in episodes] == lengths
    assert all(np.allclose(episode.observations.diff(dim=0), 0.1) for episode in episodes)


def test_a_pause_within_one_step_is_no_gap():
    assert len(resample(0.01 * np.r_[0:50, 54:101], 0.1).episodes) == 1


def test_an_episode_column_begins_episodes():
    t, labels = np.arange(12.0), np.array(["a", "b", "a"]).repeat(4)
    named = Columns("t", ["x"], ["u"], episode="run")
    for log in resample(t, 1, Episode=labels), resample(t, 1, named, run=labels):
        assert [episode.observations[0, 0] for episode in log.episodes] == [0, 4, 8]
        assert log.steps == 9


def test_of_rows_with_one_time_the_last_counts():
    log = resample(np.array([0.0, 1, 1, 2]), 1, x=[0, 5, 6, 7], u=[0, 1, 2, 3])
    assert log.repeated == 1
    assert log.episodes[0].observations[:, 0].tolist() == [0, 6, 7]
    assert log.episodes[0].actions[:, 0].tolist() == [0, 2]


def test_a_derived_velocity_is_exact_under_held_forces():
    """A formula that looked ahead, or lagged behind, would be wrong here."""
    force = np.random.default_rng(0).normal(size=20).repeat(10)
    v = np.append(0, 0.01 * force.cumsum())
    x = np.append(0, 0.005 * (v[1:] + v[:-1]).cumsum())
    columns = Columns("t", ["x"], ["u"], derive=["x"])
    log = resample(0.01 * np.arange(201), 0.1, columns, x=x, u=np.append(force, 0))
    assert columns.observation == ["x", "x_velocity"]
    assert np.allclose(log.episodes[0].observations, np.column_stack([x, v])[10::10])
    assert np.allclose(log.episodes[0].actions[:, 0], force[10::10])


@pytest.mark.parametrize("step", [0, -1, np.nan, np.inf])
def test_a_bad_step_is_refused(step):
    with pytest.raises(ValueError, match="the step must be"):
        resample(np.arange(5.0), step)
