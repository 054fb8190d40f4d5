"""What the one episode loop does to an environment, and what it makes of the result."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import pilco
from experiments.task import Task


def test_tests_hold_each_action_as_learning_does(slider, learn):
    env, run = slider(), learn(horizon=12, repeat=3)
    task = Task(lambda: env, pilco.SaturatingCost([0.5], 0.3), 12, options={"repeat": 3})
    actions = task.test(run.policy, 0)[2][0].reshape(4, 3)
    assert (actions == actions[:, :1]).all()
    assert len(set(actions[:, 0])) == 4


@pytest.mark.parametrize("algorithm", [None, pilco.MPC(evaluations=2)], ids=["policy", "planner"])
@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Box(-0.3, 0.7, (1,), np.float32),
        gym.spaces.Box(-0.3, 0.7, (), np.float64),
        gym.spaces.Box(-0.3, 0.7, (1, 1), np.float32),
    ],
    ids=["float32", "scalar", "matrix"],
)
def test_the_action_space_contains_every_action(slider, learn, quick, algorithm, space, tmp_path):
    learn(slider(action_space=space), horizon=4, algorithm=algorithm or quick, out=tmp_path)
    policy = learn(slider(action_space=space), horizon=4, algorithm=algorithm or quick).policy
    for each in [policy] if algorithm else [policy, pilco.load(tmp_path).policy]:
        act = each.episode()
        assert all(space.contains(act(np.array([x]))) for x in (-50.0, 0.0, 50.0))


def test_masked_numbers_are_refused(slider, learn):
    with pytest.raises(ValueError, match="not finite"):
        learn(slider(report=lambda x: np.ma.masked_greater([x], 0.1)), first_policy=lambda _: [1])
    with pytest.raises(ValueError, match="masked"):
        pilco.Episode(np.ma.masked_equal([[0.0], [1.0]], 1), [0])


def test_an_info_that_is_reused_is_read_at_each_step(slider, learn):
    (first, *_), seen, _ = Task(slider, pilco.SaturatingCost([0]), 5).test(learn().policy, 0)
    assert [info["x"] for info in first.infos] == seen[0, :, 0].tolist()


@pytest.mark.parametrize("error", [None, RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("own_way", [False, True])
def test_the_plant_is_brought_to_rest_before_anything_else(slider, push, learn, error, own_way):
    env = slider()

    class Watched(push):
        def fit(self, inputs, changes):
            env.calls.append("fit")
            super().fit(inputs, changes)

    def first(seen):
        if error and seen[0] > 0.5:
            raise error
        return [1]

    def run():
        rest = (lambda: env.calls.append("rest")) if own_way else None
        learn(env, model=Watched(), first_policy=first, rest=rest)

    if error:
        with pytest.raises(error):
            run()
    else:
        run()
    assert env.calls[-3 + bool(error) :][:2] == [1, "rest" if own_way else "reset"]


def test_an_ending_within_a_held_action_is_kept_and_counted(slider, learn, quick, tmp_path):
    safe = pilco.SafePILCO([pilco.Bound(0, high=0.9)], search=quick)
    env = slider(ends=lambda x: x > 0.9)
    learn(env, algorithm=safe, first_policy=lambda _: [1], horizon=12, repeat=3, out=tmp_path)
    run = pilco.load(tmp_path)
    assert len(run.episodes[0]) == 1
    assert run.episodes[0].outcomes()[0][-1, 0] > 0.9
    assert run.trials[0].details["violations"] == 1
    assert run.experience(run.trials[0]) == pytest.approx(0.5)


@pytest.mark.parametrize("horizon", [None, 50])
def test_the_horizon_is_cut_to_a_time_limit_that_is_not_registered(slider, learn, horizon):
    run = learn(TimeLimit(slider(), 6), horizon=horizon, trials=2)
    assert run.trials[0].prediction.shape[1] == 6
    assert run.trials[0].real_cost < 6


def test_experience_counts_the_steps_that_a_wrapper_skips(slider, learn):
    class Skipping(gym.Wrapper):
        def step(self, action):
            return [self.env.step(action) for _ in range(4)][-1]

    run = learn(env := Skipping(slider(0.05)))
    assert run.experience(run.trials[0]) == pytest.approx(4)
    assert "step" not in vars(env.unwrapped)


def test_a_nan_that_depends_on_the_state_is_not_met_again_for_ever(slider, learn, tmp_path):
    def run():
        env = slider(report=lambda x: np.array([x if x < 0.9 else np.nan]))
        return learn(env, first_policy=lambda _: [1], out=tmp_path, resume=True)

    with pytest.raises(ValueError, match="after step 5 is not finite"):
        run()
    assert run().trials[0].steps == 4
