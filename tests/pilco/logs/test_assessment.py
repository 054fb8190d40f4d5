from pathlib import Path

import numpy as np
import pytest

from pilco import GP, Episode, Mechanism, Structure
from pilco.coordinates import Coordinates
from pilco.logs import Columns, assess, assessment, read_log
from pilco.models.fitting import fit

REAL = Path(__file__).parents[4] / "shared" / "logs"
real = pytest.mark.skipif(not REAL.is_dir(), reason="the logs of real machines are not at hand")


DOUBLE = "time|pos1 pos2 vel1 vel2|tau1 tau2|pos1 pos2"
FURUTA = "t|theta alpha|plant_input|theta alpha"


@real
@pytest.mark.parametrize(
    ("name", "names", "step", "found"),
    [
        ("dfki_pendulum_energy_shaping", "time|position velocity|torque|position", 0.05, "1 joint"),
        ("dfki_double_pendulum_sysid", DOUBLE, 0.05, "2 joints"),
        ("qube_furuta_first4000", FURUTA, 0.04, "disturbed"),  # A hand held it at first.
    ],
)
def test_a_mechanism_fits_a_real_log_no_worse_than_a_line(name, names, step, found):
    time, *others = names.split("|")
    columns = Columns(time, *map(str.split, others))
    result = assess(read_log(REAL / f"{name}.csv", columns, step).episodes, columns.coordinates)
    assert result.model.summary().startswith("a mechanism")
    assert found in result.model.summary()
    assert np.all(result.r2 > result.line_r2 - 0.005)
    assert result.coverage.mean() >= 0.85
    assert result.coverage.min() >= 0.8


def bent_plant(count, rng):
    """The first entry moves by a curve in the first action, and nothing else has any effect."""
    actions = rng.uniform(-2, 2, (count, 2))
    changes = np.cos(2 * actions[:, 0]) + rng.normal(0, 0.05, count)
    starts = rng.normal(size=count)
    return [
        Episode([[start, 7], [start + change, 7]], [action])
        for start, change, action in zip(starts, changes, actions, strict=True)
    ]


def test_the_scores_tell_what_the_plant_is_like():
    result = assess(bent_plant(160, np.random.default_rng(0)), Coordinates(2))
    assert result.r2[0] > 0.98
    assert result.line_r2[0] < 0.2
    assert result.coverage[0] >= 0.85
    assert result.band[:, 0].mean() == pytest.approx(1.96 * 0.05, rel=0.3)
    assert result.effects[0] == pytest.approx([0, 0, 1, 0], abs=0.15)
    assert (result.r2[1], result.coverage[1]) == (1, 1)  # It never changes.


def test_the_model_gets_a_bounded_sample_and_nothing_of_the_last_quarter(monkeypatch):
    class Watched(GP):
        def fit(self, inputs, changes, structure):
            self.seen = inputs[:, 0]
            return super().fit(inputs, changes)

    monkeypatch.setattr(assessment, "MOST_FITTED", 30)
    monkeypatch.setattr(assessment, "MOST_SCORED", 20)
    monkeypatch.setattr(assessment, "STRETCH", 10)
    episode = Episode(np.arange(401.0)[:, None], np.random.default_rng(0).normal(size=400))
    result = assess([episode], Coordinates(1), Watched())
    assert (len(result.model.seen), len(result.steps), result.transitions) == (30, 20, 400)
    assert result.model.seen.max() < 300 <= result.steps.min()


def test_the_drift_follows_the_actions_and_stays_within_an_episode():
    rng = np.random.default_rng(0)
    episodes = []
    for actions in rng.uniform(-1, 1, (16, 5)):
        places = np.append(0, np.cumsum(1 + np.cos(2 * actions)))
        episodes.append(Episode(rng.normal(places, 1e-3)[:, None], actions))
    drift = assess(episodes, Coordinates(1), ahead=8).drift
    whole = [float(each.observations[-1] - each.observations[0]) for each in episodes[12:]]
    assert len(drift.model) == 5
    assert drift.still[-1, 0] == pytest.approx(np.sqrt(np.mean(np.square(whole))))
    assert drift.model[-1, 0] < 0.05 * drift.line[-1, 0]


def test_each_step_of_a_short_log_is_held_out_once():
    result = assess(bent_plant(30, np.random.default_rng(0)), Coordinates(2))
    assert result.in_turn
    assert result.steps.tolist() == list(range(30))


def swing_after_a_rest(resting, rng):
    """A pendulum whose speed is read with much noise while it moves, and little while it hangs."""
    torques, rows = rng.uniform(-4, 4, 30).repeat(4), [(0.0, 0.0)]
    for torque in torques:
        speed = rows[-1][1] + 0.05 * (torque - 9.8 * np.sin(rows[-1][0]))
        rows.append((rows[-1][0] + 0.05 * speed, speed))
    moving = rng.normal(rows, [4e-4, 0.15])
    flicker = rng.integers(-1, 2, (resting, 3)) * [4e-4, 0.02, 4e-3]
    return Episode(np.vstack([flicker[:, :2], moving]), np.append(flicker[:, 2], torques))


def test_a_rest_is_neither_most_of_what_is_fitted_nor_of_what_is_scored():
    episode = swing_after_a_rest(400, np.random.default_rng(0))
    result = assess([episode], Coordinates(2, (0,)))
    assert (result.transitions, result.skipped) == (520, pytest.approx(400, abs=3))
    assert result.steps.min() > 480
    assert np.all(result.coverage > 0.8)


@pytest.mark.parametrize("mean", [None, Mechanism()])
def test_a_rest_does_not_set_the_learners_noise(mean):
    episodes = [swing_after_a_rest(k, np.random.default_rng(0)) for k in (0, 400)]
    plain, rested = (fit(GP(mean=mean), [each], Structure((0,))).structure for each in episodes)
    assert rested.noise[1] == pytest.approx(plain.noise[1], rel=0.3)


def test_too_few_steps_are_refused():
    with pytest.raises(ValueError, match="needs 12 steps .* not 11"):
        assess(bent_plant(11, np.random.default_rng(0)), Coordinates(2))
