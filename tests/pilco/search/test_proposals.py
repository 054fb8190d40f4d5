"""The policies that come from trajectories."""

import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import pilco
from experiments.tasks import TASKS
from pilco.controller import controller
from pilco.gaussian import as_tensor
from pilco.learning.straying import watch
from pilco.policies import Frame
from pilco.prediction.stepper import Stepper
from pilco.prediction.world import OpenLoop, World
from pilco.runs.settings import restored_problem

CARTPOLE, TRACKING = TASKS["cartpole"], pilco.PILCO(pilco.TrackingPolicy, starts=3)
FRAME = Frame((1,), *map(as_tensor, ([0, -3], [5, -1], [1, 0, 0, 0], [2, 3, 1, 1])))


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracking")
    return CARTPOLE.learn(trials=1, algorithm=TRACKING, out=folder, threads=2), folder


def test_a_tracker_swings_up_after_one_episode_as_it_predicts(tracked):
    (trial,) = tracked[0].trials
    assert trial.success_rate >= 0.95
    assert trial.predicted_cost == pytest.approx(trial.real_cost, rel=0.1)


def test_a_tracker_acts_alike_when_loaded_or_exported_and_knows_no_turns(tracked):
    run, folder = tracked
    seen = run.trials[0].prediction[0, :, :4].numpy().repeat(2, 0)  # It outlasts the plan.
    acts = [run.policy.episode(), pilco.load(folder).policy.episode()]
    acts.append(controller(json.loads(json.dumps(run.policy.export()))))
    turned = run.policy.episode()
    for observation in seen:
        expected = turned(observation + [0, 0, 0, 4 * np.pi])
        assert_allclose([act(observation) for act in acts], [expected] * 3, atol=1e-9)
    with pytest.raises(ValueError, match=r"clock.*episode\(\)"):
        run.policy.act(seen[0])


def test_plans_do_not_depend_on_the_number_of_threads(tracked):
    again = CARTPOLE.learn(trials=1, algorithm=TRACKING, threads=1, evaluate=None)
    assert torch.equal(again.policy.vector(), tracked[0].policy.vector())


def test_a_tracker_is_simulated_as_it_acts(normal):
    policy = pilco.TrackingPolicy(FRAME, normal(3, 2, 4), normal(3, 2, 2), normal(3, 2, 2, 4) / 3)
    act, coordinates = controller(policy.export()), pilco.Structure((1,), size=3).coordinates
    for step, observations in zip(policy.drive(5), normal(5, 20, 3), strict=True):
        scaled = (coordinates.encode(observations) - FRAME.origin) / FRAME.scale
        simulated, _ = policy.stage().predict(torch.cat([scaled, step.expand(20, 1)], 1))
        assert_allclose(act(observations.numpy()), simulated, atol=1e-12)


@pytest.mark.parametrize("kind", [pilco.RBFPolicy, pilco.LinearPolicy])
def test_a_policy_is_fitted_to_the_actions_of_another(kind, normal):
    rng, coordinates = np.random.default_rng(0), pilco.Structure((1,), size=3).coordinates
    teacher = pilco.LinearPolicy(FRAME, normal(2, 4) / 8, normal(2) / 8)
    observations = normal(300, 3)
    actions, encoded = as_tensor(teacher.act(observations)), coordinates.encode(observations)
    controls = (2 * actions - FRAME.low - FRAME.high) / (FRAME.high - FRAME.low)
    scaled = (encoded - FRAME.origin) / FRAME.scale
    pupil = kind.fresh(FRAME, encoded[:20], rng)
    pupil = pupil.fitted(scaled, FRAME.unfinished(scaled, controls), 30)
    assert_allclose(pupil.act(observations), actions, atol=0.03)


@pytest.mark.parametrize("staged", [True, False])
def test_a_stepper_takes_the_step_that_a_propagator_takes(staged, normal):
    structure = pilco.Structure((1,), size=2)
    gp = pilco.GP().fit(normal(30, 4), normal(30, 2))
    model = gp if staged else type("Own", (), {"predict": staticmethod(gp.predict)})()
    states, action = normal(11, 2), normal(1, 1)
    world = World(structure, model, pilco.Gaussian(states, torch.zeros(11, 2, 2)))
    following, rows = Stepper(world, 1)(states.numpy(), action.expand(11, 1).numpy())
    assert_allclose(rows, pilco.MeanOnly()(world, OpenLoop(action), 1)[:, 0], atol=1e-10)
    assert_allclose(following, rows[:, :2])


def test_a_search_with_nothing_to_start_from_is_refused():
    with pytest.raises(ValueError, match="plans=0"):
        pilco.PILCO(pilco.TrackingPolicy, plans=0)


def test_an_episode_is_lost_when_it_is_far_from_its_trackers_plan(tracked):
    run = tracked[0]
    lost = watch(restored_problem(run.settings["problem"]), run)
    seen = CARTPOLE.record(run.policy, 0)[0].observations
    assert not any(lost(step, each) for step, each in enumerate(seen))
    assert not lost(20, seen[20] + [0, 0, 0, 2 * np.pi])
    assert lost(20, seen[20] + [0, 0, 0, 1.5])
