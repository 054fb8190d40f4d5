"""Changes of description that must not change what is learned."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformAction, TransformObservation

import envs
import pilco
from experiments.tasks import TASKS, swing_up

PENDULUM = TASKS["pendulum"]
TIP = np.array([[0, 0, 1, 0], [0, 0, 0, -1]])


def redescribed(seed):
    """The pendulum in other units, turns and order, with a cost of another scale."""
    rng = np.random.default_rng(seed)
    order, torque = [[1, 0], [0, 1]][seed % 2], 10 ** rng.uniform(-3, 3)
    units = np.array([10 ** rng.uniform(-3, 3), 1])
    turns = np.array([0, 2 * math.pi * rng.integers(-5, 6)])

    def make():
        env = TransformObservation(
            envs.make("pendulum"), lambda x: (units * x + turns)[order], None
        )
        space = type(env.action_space)(-2.5 * torque, 2.5 * torque, (1,), np.float64)
        return TransformAction(env, lambda u: u / torque, space)

    cost = [1e6, 1e-6][seed // 2 % 2] * pilco.SaturatingCost([0, 1], 0.5, TIP)
    return replace(PENDULUM, make_env=make, cost=cost, angles=[order.index(1)], options={})


@pytest.mark.parametrize("seed", range(3))
def test_the_pendulum_is_learned_however_it_is_described(seed):
    assert redescribed(seed).learn(seed, trials=1, threads=1).trials[-1].success_rate >= 0.8


def test_a_held_action_is_learned_as_a_longer_step_is():
    fine = replace(envs.PLANTS["pendulum"], step=0.025, steps=160)
    task = swing_up(fine, radius=0.2, trials=1)
    run = task.learn(repeat=4, threads=1)
    assert run.trials[-1].success_rate >= 0.8
    assert run.trials[-1].real_cost == pytest.approx(run.trials[-1].predicted_cost, rel=0.25)


@pytest.mark.parametrize("name", ["pilco", "classic", "particles", "safe", "mpc"])
def test_no_algorithm_depends_on_the_scale_of_the_cost(learn, name):
    search = {"policy": pilco.LinearPolicy, "starts": 1, "evaluations": 8}
    algorithm = {
        "pilco": pilco.PILCO(**search),
        "classic": pilco.Classic(pilco.LinearPolicy, evaluations=8),
        "particles": pilco.ParticlePILCO(**search),
        "safe": pilco.SafePILCO([pilco.Bound(0, high=0.8)], search=pilco.PILCO(**search)),
        "mpc": pilco.MPC(lookahead=3),
    }[name]

    def predicted(scale):
        cost = scale * pilco.SaturatingCost([0.5], 0.3)
        run = learn(
            None, cost, algorithm=algorithm, horizon=5, first_policy=lambda x: np.sin(1e4 * x)
        )
        return run.trials[0].predicted_cost / scale

    assert [predicted(1e-6), predicted(1e6)] == pytest.approx([predicted(1)] * 2, rel=0.02)


def test_a_planner_on_a_random_model_repeats_itself(learn, push):
    class Shaky(push):
        def fit(self, inputs, changes):
            super().fit(inputs, changes)
            self.gains += 0.02 * (torch.rand(()) + np.random.rand() + random.random())  # noqa: NPY002

    first, again = (
        learn(model=Shaky(), algorithm=pilco.MPC(evaluations=5), horizon=6, trials=2) for _ in "12"
    )
    assert first.episodes[1].repeats(again.episodes[1])
