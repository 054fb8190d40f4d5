from pathlib import Path

import numpy as np
import pytest

from pilco import GP, Episode, Mechanism, Structure
from pilco.coordinates import Coordinates
from pilco.logs import Columns, assess, assessment, read_log
from pilco.models.fitting import fit

REAL = Path(__file__).parents[4] / "shared" / "logs"
real = pytest.mark.skipif(not REAL.is_dir(), reason="the logs of real machines are not at hand")


def assess_real(name, columns, step):
    return assess(read_log(REAL / name, columns, step).episodes, columns.coordinates)


@real
def test_the_real_pendulum_beats_both_a_line_and_the_textbook_gp():
    columns = Columns("time", ["position", "velocity"], ["torque"], ["position"])
    result = assess_real("dfki_pendulum_energy_shaping.csv", columns, 0.05)
    assert (result.transitions, len(result.steps)) == (399, 100)
    assert np.all(result.r2 >= [0.98, 0.29])
    assert np.all(result.coverage >= 0.85)
    assert result.line_r2 == pytest.approx([0.98, 0.07], abs=0.015)


@real
@pytest.mark.parametrize(
    ("name", "names", "step", "steps"),
    [
        (
            "dfki_double_pendulum_sysid.csv",
            "time|pos1 pos2 vel1 vel2|tau1 tau2|pos1 pos2",
            0.05,
            199,
        ),
        (
            "dfki_pendubot_mcpilco_run01.csv",
            "time|pos_meas1 pos_meas2 vel_meas1 vel_meas2|tau_con1 tau_con2|pos_meas1 pos_meas2",
            0.06,
            166,
        ),
        (
            "qube_furuta_first4000.csv",
            "t|theta alpha|plant_input|theta alpha|theta alpha",
            0.04,
            198,
        ),
    ],
)
def test_the_other_real_logs_fit(name, names, step, steps):
    time, *others = names.split("|")
    result = assess_real(name, Columns(time, *map(str.split, others)), step)
    assert result.transitions == steps
    assert result.r2.max() > 0.3
    assert np.all(result.coverage > 0.5)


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
    episode = Episode(np.arange(401.0)[:, None], np.random.default_rng(0).normal(size=400))
    result = assess([episode], Coordinates(1), Watched())
    assert (len(result.model.seen), len(result.steps), result.transitions) == (30, 20, 400)
    assert result.model.seen.max() < 300 <= result.steps.min()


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
