"""Plants that show only their positions, late actions, and process noise."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import envs
import pilco
from experiments.tasks import TASKS
from pilco.controller import feedback
from pilco.data import Episode, transitions
from pilco.gaussian import Gaussian
from pilco.learning.episodes import Recording
from pilco.models.fitting import fit
from pilco.models.inference import inferred, random_episodes
from pilco.policies.frame import memory_of
from pilco.prediction.world import OpenLoop, World

ANGLE = pilco.Structure(angles=[1])


def random_episode(env, steps, seed, share=1.0):
    rng, space = np.random.default_rng(seed), env.action_space
    recording = Recording().play(
        env, lambda _: share * rng.uniform(space.low, space.high), steps, seed
    )
    return recording.episode(1)


def rms(values):
    return values.square().mean(0).sqrt()


@pytest.mark.parametrize("delay", [0, 0.4, 2.5])
def test_a_mechanism_finds_the_delay_and_predicts_from_positions(delay):
    env = envs.RigEnv(envs.Furuta(step=0.04, delay=0.04 * delay, stop=math.inf))
    model = pilco.GP(mean=pilco.Mechanism())
    structure = fit(model, [random_episode(env, 50, 0)], ANGLE).structure
    assert structure.hidden == (0, 1)
    assert structure.delay == pytest.approx(delay, abs=0.06)
    assert "the velocity of [1] is not observed" in str(structure)
    count = env.plant.resolution[0]
    assert structure.noise == pytest.approx([count / math.sqrt(12)] * 2, rel=0.6)
    held_out = transitions([random_episode(env, 50, 1)], structure.coordinates, structure.delay)
    assert (rms(model.predict(held_out.inputs)[0] - held_out.changes) < 1.5 * count).all()


@pytest.mark.parametrize("name", ["reactor", "cars", "pendulum", "MountainCarContinuous-v0"])
def test_a_whole_observation_hides_nothing(name):
    task = TASKS[name]
    known, env = pilco.Structure(angles=task.angles), task.make_env()
    assert {inferred(known, [random_episode(env, 40, seed)]).hidden for seed in range(5)} == {()}


def test_a_car_that_is_steered_by_its_speeds_hides_nothing():
    turns = np.random.default_rng(0).uniform(-0.3, 0.3, 60)
    heading = np.append(0, turns.cumsum())
    places = 0.1 * np.stack([np.cos(heading), np.sin(heading)]).cumsum(1)
    episode = Episode(np.column_stack([*places, heading]), turns)
    assert inferred(pilco.Structure(angles=[2]), [episode]).hidden == ()


def test_a_model_with_two_methods_gets_the_memory():
    class Line:
        def fit(self, inputs, changes):
            self.weights = torch.linalg.lstsq(inputs, changes, driver="gelsd").solution

        def predict(self, inputs):
            return inputs @ self.weights, torch.zeros(len(inputs), 2)

    env, model = envs.RigEnv(envs.CartPoleRig()), Line()
    data, structure = fit(model, [random_episode(env, 30, 0, share=0.3)], ANGLE)
    assert (structure.hidden, len(model.weights)) == ((0, 1), 3 + 2 + 2 + 1)
    assert (rms(model.predict(data.inputs)[0] - data.changes) < 0.1 * rms(data.changes)).all()


@pytest.mark.parametrize("circle", [False, True])
def test_the_data_the_world_and_the_controller_keep_the_same_memory(circle, normal):
    places, actions = 1.2 * normal(9, 2).tanh().cumsum(0), normal(8, 2)
    x, angle = places[:, 0], pilco.coordinates.wrap(places[:, 1] + 3)
    seen = torch.stack([x, angle.cos(), angle.sin()] if circle else [x, angle], 1)
    turning = {"circles": [(1, 2)], "angles": []} if circle else {"angles": [1]}
    structure = pilco.Structure(**turning, hidden=[0, 1], delay=1.5, size=seen.shape[1])
    data = transitions([Episode(seen, actions)], structure.coordinates, structure.delay)

    (delay, moves), read, sent = memory_of(structure), [], iter(actions.numpy())
    policy = {"angles": structure.angles, "delay": delay, "moves": moves}
    policy |= {"low": [-9, -9], "high": [9, 9], "origin": data.inputs[0, :-2]}
    act = feedback(policy, lambda encoded: read.append(encoded) or next(sent))
    for observation in seen[:-1].numpy():
        act(observation)
    assert np.allclose(read, data.inputs[:, :-2])

    world = World(structure, None, Gaussian(data.states[:1], torch.eye(10)[None]))
    following = world.advanced(data.states, actions, data.changes)
    assert torch.allclose(following[:-1, 2:], data.states[1:, 2:])


def test_process_noise_spreads_the_plant_and_sensor_noise_does_not():
    class Still:
        def predict(self, inputs):
            return 0 * inputs[:, :1], 0 * inputs[:, :1]

    start = Gaussian(torch.zeros(1, 1).double(), torch.zeros(1, 1, 1).double())
    structure = pilco.Structure(size=1, noise=[1.0], process_noise=[0.1])
    world, idle = World(structure, Still(), start), OpenLoop(torch.zeros(4, 1).double())
    assert pilco.MomentMatching()(world, idle, 4).sd[0, -1, 0] == pytest.approx(0.2, rel=1e-3)
    assert pilco.Particles(2000)(world, idle, 4)[:, -1, 0].std() == pytest.approx(0.2, rel=0.1)


def test_a_mechanism_tells_pushes_from_the_noise_of_its_sensor():
    rng, sensor = np.random.default_rng(0), [0.01, 0.01]
    env = envs.PlantEnv(replace(envs.PLANTS["pendulum"], sensor_sd=tuple(sensor)))
    first, actions = env.reset(seed=0)[0], rng.uniform(-1.5, 1.5, (80, 1))
    seen = [first, *(env.step(action + rng.normal(0, 0.4))[0] for action in actions)]
    model = pilco.GP(mean=pilco.Mechanism())
    structure = fit(model, [Episode(np.array(seen), actions)], ANGLE).structure
    push = 0.4 * 0.1 * 3  # the torque, times the step, over the inertia
    assert structure.process_noise[0] == pytest.approx(push, rel=0.3)
    assert structure.noise == pytest.approx(sensor, rel=0.6)


def test_a_dead_zone_is_found_and_told_from_friction():
    env = envs.RigEnv(envs.CartPoleRig(dead_zone=0.8, cogging=0, stop=math.inf))
    model, known = pilco.GP(mean=pilco.Mechanism()), replace(ANGLE, delay=0.8)
    fit(model, [random_episode(env, 100, 0, 0.5)], known)
    forces = model.equations(["x", "θ"], 0.05)
    zone, dry = (float(re.search(rf"− (\S+) sign\({x}\)", forces)[1]) for x in ("u", "x′"))
    assert (zone, dry) == pytest.approx((0.8, 0.5), rel=0.4)


def test_a_knock_is_left_out_and_named():
    rng, env = np.random.default_rng(0), envs.RigEnv(envs.Furuta(step=0.04, stop=math.inf))
    seen, actions = [env.reset(seed=0)[0]], rng.uniform(-3, 3, (60, 1))
    for k, action in enumerate(actions):
        env.state[2] += 15 * (k == 30)
        seen.append(env.step(action)[0])
    model, known = pilco.GP(mean=pilco.Mechanism()), replace(ANGLE, delay=0.25)
    structure = fit(model, [Episode(np.array(seen), actions)], known).structure
    assert "left out as disturbed" in model.summary()
    held_out = transitions([random_episode(env, 40, 1, 0.5)], structure.coordinates, 0.25)
    misses = model.predict(held_out.inputs)[0] - held_out.changes
    assert (rms(misses) < 2 * env.plant.resolution[0]).all()


@pytest.mark.parametrize("delay", [0, 1, 2])
def test_a_delay_is_found_under_feedback(delay):
    env, rng = envs.make("pendulum"), np.random.default_rng(0)
    seen, sent = [env.reset(seed=0)[0]], [0.0] * delay
    for k in range(60):
        sent.append(1.5 * np.sin(0.5 * k) + 0.1 * seen[-1][0] + rng.normal(0, 0.3))
        seen.append(env.step([sent[k]])[0])
    episodes = [Episode(np.array(seen), sent[delay:])]
    assert not random_episodes(episodes)
    assert fit(pilco.GP(mean=pilco.Mechanism()), episodes, ANGLE).structure.delay == delay


def test_a_loaded_and_an_exported_policy_repeat_the_episode(tmp_path):
    quick = pilco.PILCO(pilco.TrackingPolicy, starts=1, evaluations=3)
    task = replace(TASKS["cartpole-rig"], horizon=20)
    episode = task.learn(trials=2, algorithm=quick, evaluate=None, out=tmp_path).episodes[1]
    policy = pilco.load(tmp_path).trials[0].policy
    exported = pilco.controller.controller(json.loads(json.dumps(policy.export())))
    for act in (policy.episode(), exported):
        assert np.allclose([act(x) for x in episode.observations[:-1].numpy()], episode.actions)
    assert policy.export()["kind"] == "tracking+memory+moves"
    with pytest.raises(ValueError, match=r"episode\(\)"):
        policy.act([0, 0])
