"""Tasks that start at their goal: the envelope, lost episodes, and steady motions."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformObservation

import pilco
from envs import Unicycle
from envs.unicycle import ROLL, YAW, YAW_RATE
from experiments.tasks import TASKS
from pilco.models.inference import inferred
from pilco.search.limits import LEAN
from pilco.search.selecting import emphasis, weighed
from pilco.search.trajectories.cruising import Cruise, cruising
from pilco.search.trajectories.ilqr import roll_out
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System

UNICYCLE = TASKS["unicycle"]


def test_a_unicycle_falls_at_rest_and_is_balanced_by_spinning():
    plant, limits = Unicycle(), np.array(Unicycle().limits)

    def stepper(states, actions):
        steps = zip(states, actions, strict=True)
        following = np.array([plant.advance(*step, plant.step) for step in steps])
        return following, np.hstack([following, actions])

    scale, start = np.array([1, 2, 6, 2, 8, 1, 1, 1, 5, 1.0]), np.zeros((1, 10))
    system, leaning = System(stepper, -limits, limits, start[0], scale), start + 0.02
    motion = 0.01 / np.array([0.5, 1, 8, 3, 4, 0.2, 0.2, 0.1, 0.2, 0.3]) ** 2
    price = Price(pilco.QuadraticCost([0] * 10, 10 * scale), 1.0, np.ones(12), motion, 0.02)

    def most_roll(move):
        tracker, *_ = cruising(system, price, start, Cruise(YAW, YAW_RATE, move), [30.0])
        references, controls, gains = tracker.lasting(20 if move else 12)
        run = roll_out(system, leaning, np.ones((1, 1)), controls, (references, gains))
        assert not move or run.states[0, -1, YAW_RATE] == pytest.approx(move / plant.step, rel=0.3)
        return abs(run.states[0, :, ROLL]).max()

    assert most_roll(0.2) < 0.1 < LEAN < most_roll(0.0)


def test_speeds_that_one_motor_drives_are_not_redundant():
    """While the unicycle is upright, its pitch rate is close to a third of its wheel's."""
    rng, env, episodes = np.random.default_rng(0), UNICYCLE.make_env(), []
    for seed in range(30):
        seen, actions = [env.reset(seed=seed)[0]], rng.uniform(-1, 1, (2, 2)) * [1, 20]
        episodes.append(pilco.Episode(seen + [env.step(each)[0] for each in actions], actions))
    found = inferred(pilco.Structure(angles=(7, 9)), episodes).redundant
    assert not {2, 3} & dict(found).keys()


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_episode_is_abandoned_once_the_plant_has_fallen(wrapped, tmp_path):
    def reading(seen):
        return np.array([seen[0], (seen[1] + math.pi) % math.tau - math.pi]) if wrapped else seen

    def make_env():
        env = TASKS["pendulum"].make_env()
        env.plant = replace(env.plant, start_mean=(0, math.pi), start_sd=0.02)
        return TransformObservation(env, reading, None)

    start = pilco.Gaussian([0, math.pi], 0.02**2 * np.eye(2))
    task = replace(TASKS["pendulum"], make_env=make_env, options={"start": start}, succeeded=None)
    algorithm = pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=5)
    task.learn(trials=None, steps=40, out=tmp_path, algorithm=algorithm)
    lost = [each for each in pilco.load(tmp_path).episodes if each.ending == "abandoned"]
    assert lost
    for episode in lost:
        leans = (-episode.observations[:, 1].cos()).acos()
        assert leans[-1] > LEAN > leans[:-1].max()


def test_a_simulated_episode_does_not_recover_from_a_limit():
    costs = torch.tensor([[0.0, 9.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]], dtype=torch.float64)
    assert weighed(costs, 6.0).tolist() == [6 * emphasis(4)[1:].sum(), 1.0]
