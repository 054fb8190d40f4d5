import gc
import json
import random
import tracemalloc
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import pilco
from envs import PLANTS, PlantEnv
from experiments.tasks import TASKS

QUICK = pilco.PILCO(starts=2, evaluations=5, bumps=5)
PENDULUM = TASKS["pendulum"]


class Counted(gym.Wrapper):
    steps = 0

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return super().step(action)


def learn(env=None, **keywords):
    settings = {"angles": [1], "horizon": 10, "trials": 2, "algorithm": QUICK} | keywords
    return pilco.learn(env or PENDULUM.make_env(), settings.pop("cost", PENDULUM.cost), **settings)


def test_the_cart_pole_is_learned_from_one_episode_and_the_plan_matches_reality():
    last = TASKS["cartpole"].learn(seed=0, trials=1).trials[-1]
    assert last.success_rate >= 0.8
    assert last.predicted_cost == pytest.approx(last.real_cost, rel=0.25)


def test_a_stock_environment_with_cosine_and_sine_and_any_start_is_learned():
    task = TASKS["Pendulum-v1"]
    run = task.learn(trials=1, evaluate=None, algorithm=pilco.PILCO(starts=2))
    assert np.mean([each.total_reward for each in task.test(run.policy, 0)[0]]) > -300


def test_the_seed_decides_the_run_and_the_threads_do_not():
    one, two, other = (learn(seed=s, threads=t).policy for s, t in [(1, 1), (1, 2), (2, 2)])
    assert one.vector().equal(two.vector())
    assert not one.vector().equal(other.vector())


def test_plant_time_is_one_episode_for_each_trial():
    env = Counted(PENDULUM.make_env())
    run = learn(env, trials=3)
    assert env.steps == 30
    assert [run.experience(trial) for trial in run.trials] == [1, 2, 3]
    assert [trial.real_cost is None for trial in run.trials] == [False, False, True]
    assert all(trial.success_rate is None for trial in run.trials)


def test_float32_observations_leave_the_process_as_it_was():
    def state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        generators = torch.get_rng_state().tolist(), numpy_state, random.getstate()
        return torch.get_default_dtype(), torch.get_num_threads(), generators

    with threadpool_limits(2):
        before = state()
        cost = pilco.SaturatingCost([1, 0, 0], 1)
        run = learn(Counted(gym.make("Pendulum-v1")), cost=cost, angles=[])
        assert state() == before
    assert run.policy.vector().dtype == run.episodes[0].observations.dtype == torch.float64


def test_a_time_limit_that_shows_only_in_an_episode_shortens_the_plan():
    run = learn(PlantEnv(replace(PLANTS["pendulum"], steps=7)), horizon=20)
    assert [len(episode) for episode in run.episodes] == [7, 7]
    assert run.trials[-1].prediction.shape[1] == 7
    assert run.trials[0].real_cost == pytest.approx(7, abs=0.1)


def test_long_episodes_hold_each_action():
    env = Counted(gym.make("Pendulum-v1"))
    run = learn(env, cost=pilco.SaturatingCost([1, 0, 0], 1), angles=[], horizon=None, trials=1)
    assert (env.steps, len(run.episodes[0])) == (200, 100)
    assert run.experience(run.trials[0]) == 10


def test_any_function_is_a_cost_and_the_first_policy_is_followed():
    def cost(state, action):
        return (state[:, 1] - 0.2) ** 2 + 1e-3 * action[:, 0] ** 2

    run = learn(
        cost=cost,
        first_policy=lambda seen: [np.sin(40 * seen[0])],
        sensor_noise=[0.1, 0],
        horizon=25,
        algorithm=pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=30),
    )
    first = run.episodes[0]
    assert torch.allclose(first.actions[:, 0], torch.sin(40 * first.observations[:-1, 0]))
    assert run.episodes[1].observations[-4:, 1].mean() == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cost": pilco.SaturatingCost([0] * 5, 1)}, "reads 5 entries"),
        ({"cost": pilco.SaturatingCost([0], 1, [[1, 0]])}, "reads 2 entries"),
        ({"cost": lambda state, action: state}, "must be a tensor of shape"),
        ({"cost": lambda state, action: state[:, 9]}, "the cost fails"),
        ({"cost": lambda state, action: state[:, 0].detach()}, "differentiable"),
        ({"angles": [2]}, "angle's index"),
        ({"horizon": None}, "no time limit"),
        ({"horizon": 10**6, "repeat": 1}, "from 1 to 500"),
        ({"trials": 0}, "trials"),
        ({"sensor_noise": [1, 2, 3]}, "sensor_noise"),
        ({"start": pilco.Gaussian([0], [[1]])}, "start has 1 entries"),
        ({"start": pilco.Gaussian([0, 0], [[1, 2], [2, 1]])}, "semi-definite"),
        ({"model": object()}, "fit and predict"),
    ],
)
def test_bad_input_is_refused_before_any_episode(keywords, message):
    env = Counted(PENDULUM.make_env())
    with pytest.raises(ValueError, match=message):
        learn(env, **keywords)
    assert env.steps == 0


def test_a_run_resumes_after_the_package_gains_a_setting_and_loses_one(tmp_path):
    learn(trials=1, out=tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["settings"]["algorithm"]["margin"]
    manifest["settings"]["algorithm"]["calm"] = 0.03
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    assert len(learn(out=tmp_path, resume=True).trials) == 2


@pytest.mark.parametrize("by_the_policy", [True, False])
def test_a_policy_that_left_nothing_to_gain_is_kept(by_the_policy):
    rng = np.random.default_rng(0)

    def episode(act):
        states, actions = [np.zeros(1)], []
        for _ in range(20):
            actions.append(act(states[-1]))
            states.append(states[-1] + actions[-1] + rng.normal(0, 0.01))
        return pilco.Episode(states, actions)

    start = pilco.Gaussian([0], [[1e-4]])
    problem = pilco.Problem(pilco.SaturatingCost([0], 1), start, [-1], [1], 20)
    learner = pilco.Learner(problem, algorithm=pilco.PILCO(pilco.LinearPolicy, starts=1))
    learner.tell(episode(lambda _: rng.uniform(-1, 1, 1)))
    first = learner.ask()
    learner.tell(episode(first.act if by_the_policy else lambda x: rng.uniform(-0.15, 0.15) - x))
    assert (learner.ask() is first) is by_the_policy


@pytest.mark.parametrize(
    ("goal", "first_policy", "reach"),
    [(0, None, 0.75), (0, lambda seen: 2 * np.sin(1e4 * seen[:1]), 0), (3, None, 0)],
)
def test_only_holding_still_is_dithered_and_only_if_random_actions_may_run(
    goal, first_policy, reach
):
    env, cost = PlantEnv(PLANTS["pendulum"]), pilco.QuadraticCost([goal], 1, [[0, 1, 0, 0]])
    run = pilco.learn(env, cost, [1], 40, 2, algorithm=QUICK, first_policy=first_policy)
    trial, episode = run.trials[0], run.episodes[1]
    added = episode.actions.numpy() - trial.policy.act(episode.observations[:-1].numpy())
    assert np.abs(added).max() == pytest.approx(reach, rel=0.2, abs=1e-9)


def test_memory_stays_flat_over_twenty_trials():
    def in_use():
        gc.collect()
        tensors = (each for each in gc.get_objects() if type(each) is torch.Tensor)
        return tracemalloc.get_traced_memory()[0] + sum(each.nbytes for each in tensors)

    def note(run):
        if len(run.trials) == 15:
            tracemalloc.start()
        if len(run.trials) in (16, 20):
            used.append(in_use())

    used, task = [], replace(PENDULUM, horizon=5, succeeded=None)
    try:
        task.learn(trials=20, algorithm=QUICK, model=pilco.GP(subset=20), callback=note)
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 400_000  # The record of a trial is about 20 kB.


@pytest.mark.parametrize("seed", range(200, 203))
def test_the_quick_start_learns_on_every_seed(seed):
    cost = pilco.SaturatingCost([0, 1], 0.5, [[0, 0, 1, 0], [0, 0, 0, -1]])
    env = PlantEnv(PLANTS["pendulum"])
    run = pilco.learn(env, cost, [1], horizon=40, trials=1, seed=seed, threads=1)
    assert PENDULUM.evaluate(run.policy, seed).success_rate >= 0.8
