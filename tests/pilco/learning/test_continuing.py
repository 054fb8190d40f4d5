"""What a run remembers, takes in and refuses when it is resumed."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation

import envs
import pilco

STAY = pilco.SaturatingCost([0], 0.3)


def wiggle(seen):
    return np.sin(1e4 * seen)


def added_noise(run, index):
    policy, episode = run.trials[index].policy, run.episodes[index + 1]
    return np.abs(episode.actions.numpy() - policy.act(episode.observations[:-1].numpy())).max()


def test_a_first_policy_rules_dither_out_for_good(learn, tmp_path):
    learn(cost=STAY, first_policy=wiggle, out=tmp_path)
    run = learn(cost=STAY, trials=2, out=tmp_path, resume=True)
    assert added_noise(run, 0) < 1e-12
    assert not any("dither" in trial.details for trial in run.trials)


def test_only_a_dither_that_was_applied_is_recorded(learn):
    run = learn(cost=STAY, trials=2)
    assert added_noise(run, 0) > 0.1
    assert [trial.details.get("dither") for trial in run.trials] == [0.3, None]


def test_a_run_that_began_with_a_first_policy_does_not_go_on_at_random(learn, slider, tmp_path):
    with pytest.raises(ZeroDivisionError):
        learn(first_policy=lambda _: 1 / 0, out=tmp_path)
    with pytest.raises(ValueError, match="no first_policy, but the run began with one"):
        learn(env := slider(), out=tmp_path, resume=True)
    assert set(env.calls) == {"reset"}


def test_new_episodes_are_added_once(learn, tmp_path):
    old, new = (learn(seed=seed).episodes[0] for seed in (1, 2))
    learn(episodes=[old], out=tmp_path)
    for _ in range(2):
        run = learn(episodes=[old, new], out=tmp_path, resume=True)
        assert [each.repeats(new) for each in run.episodes] == [False, True]
    assert [(trial.episodes, trial.real_cost) for trial in run.trials] == [(1, None), (2, None)]


def test_a_changed_environment_is_refused_with_what_differs(learn, slider, tmp_path):
    learn(out=tmp_path)
    in_other_units = TransformObservation(slider(), lambda seen: 1000 * seen, None)
    for env, message in [
        (slider(gain=0.4), "environment gain: it has 0.2, not 0.4"),
        (slider(start=1), "entry 0 started at"),
        (in_other_units, "entry 0 started at"),
    ]:
        with pytest.raises(ValueError, match=message):
            learn(env, trials=2, out=tmp_path, resume=True)
    assert len(learn(trials=2, out=tmp_path, resume=True).trials) == 2


@pytest.mark.parametrize(
    ("make", "size", "setting"),
    [
        (lambda k: gym.make("Pendulum-v1", g=5 * k), 3, "g"),
        (lambda k: envs.PlantEnv(heavier(k)), 2, "plant links masses"),
    ],
)
def test_stock_plants_with_other_constants_are_refused(learn, tmp_path, make, size, setting):
    start = pilco.Gaussian(np.zeros(size), 0.01 * np.eye(size))
    learn(make(1), start=start, horizon=3, out=tmp_path)
    with pytest.raises(ValueError, match=f"environment {setting}: it has"):
        learn(make(2), start=start, horizon=3, out=tmp_path, resume=True)


def heavier(factor):
    return replace(envs.PLANTS["pendulum"], links=envs.Links((1.0 * factor,), (1.0,)))


def test_a_changed_cost_function_is_refused(learn, tmp_path):
    learn(cost=lambda x, u: (x[:, 0] - 1) ** 2, out=tmp_path)
    with pytest.raises(ValueError, match="another problem cost_values"):
        learn(cost=lambda x, u: (x[:, 0] + 1) ** 2, out=tmp_path, resume=True)
