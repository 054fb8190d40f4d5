"""A user's parts come in by the same door as the built-in ones."""

from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
import pytest
import torch

import envs
import pilco
from experiments.tasks import TASKS
from pilco import testing
from pilco.controller import controller
from pilco.stages import SigmaPoints


@dataclass(frozen=True, eq=False)
class Cubic(pilco.Policy):
    gains: torch.Tensor

    @classmethod
    def fresh(cls, frame, places, rng):
        return cls(frame, torch.tensor(rng.normal(0, 0.1, (len(frame.scale), len(frame.low)))))

    def stage(self):
        def raw(x):
            mean = (1 + x + x**3 / 10) @ self.gains
            return mean, torch.zeros_like(mean)

        return SigmaPoints(raw, len(self.frame.low))


@dataclass(frozen=True, eq=False)
class Halved(pilco.LinearPolicy):
    def stage(self):
        return replace(super().stage(), matrix=self.weights / 2)


@pytest.mark.parametrize("kind", [pilco.LinearPolicy, pilco.RBFPolicy, Cubic, Halved])
def test_policies_keep_the_contract(kind):
    testing.check_policy(kind)


@pytest.mark.parametrize("kind", [Cubic, Halved])
def test_a_policy_of_ones_own_is_learned_resumed_and_loaded(learn, kind, tmp_path):
    algorithm = pilco.PILCO(kind, starts=1, evaluations=5)
    learn(algorithm=algorithm, out=tmp_path)
    run = learn(algorithm=algorithm, out=tmp_path, resume=True, trials=2)
    loaded = pilco.load(tmp_path, classes=[kind]).policy
    assert type(loaded) is kind
    assert loaded.act([0.1]) == run.policy.act([0.1])
    with pytest.raises(ValueError, match=f"needs its {kind.__name__}"):
        pilco.load(tmp_path).policy.episode()


def test_the_other_built_in_parts_keep_their_contracts(quick):
    row = pilco.Gaussian([0.2, -0.1, 0.3], 0.1 * np.eye(3))
    near, square = pilco.SaturatingCost([0, 1]), pilco.QuadraticCost([1, 0])
    for cost in (
        near,
        square,
        near + 2 * square,
        pilco.FunctionCost(lambda x, u: x[:, 0] * u[:, 0]),
    ):
        testing.check_cost(cost, row)
    for each in (
        pilco.MomentMatching(),
        pilco.Linearisation(),
        pilco.Particles(),
        pilco.MeanOnly(),
    ):
        testing.check_propagator(each)
    for optimiser in (pilco.LBFGS(), pilco.Adam()):
        testing.check_optimiser(optimiser, 10)
    for algorithm in (quick, pilco.Classic(evaluations=3), pilco.MPC(evaluations=2)):
        testing.check_algorithm(algorithm)


def test_the_contracts_catch_broken_parts(quick):
    class Misjudged(pilco.QuadraticCost):
        def mean(self, x, actions, first=0):
            return self.at(x.mean, actions)

    class Contrary(pilco.LinearPolicy):
        def act(self, observation):
            return -super().act(observation)

    class Moody(pilco.PILCO):
        def improve(self, situation, rng):
            return quick.improve(situation, np.random.default_rng())

    def drifting(world, control, steps):
        return pilco.MeanOnly()(world, control, steps) + 0.2

    with pytest.raises(AssertionError, match="mean disagrees"):
        testing.check_cost(Misjudged([0]), pilco.Gaussian([0, 0], np.eye(2)))
    with pytest.raises(AssertionError, match="acts otherwise"):
        testing.check_policy(Contrary)
    with pytest.raises(AssertionError, match="trajectory disagrees"):
        testing.check_propagator(drifting)
    with pytest.raises(AssertionError, match="did not lower"):
        testing.check_optimiser(lambda goal, policy, _: (goal(policy).item(), policy))
    with pytest.raises(AssertionError, match="more than its arguments"):
        testing.check_algorithm(Moody())


@pytest.mark.parametrize("algorithm", [None, pilco.MPC(evaluations=2)], ids=["policy", "planner"])
def test_an_overridden_predict_is_what_is_planned_with(learn, quick, algorithm):
    class Drifting(pilco.GP):
        def predict(self, inputs):
            mean, variance = super().predict(inputs)
            return mean + 1, variance

    run = learn(model=Drifting(), algorithm=algorithm or quick, horizon=5)
    assert run.trials[0].prediction[:, -1, 0].mean() > 3.5


def test_an_overridden_cost_does_not_inherit_exact_moments():
    class Doubled(pilco.QuadraticCost):
        def at(self, points, actions, first=0):
            return 2 * super().at(points, actions, first)

    assert Doubled([0]).mean(pilco.Gaussian([[1, 0]], np.eye(2)[None]), 1).item() == pytest.approx(
        4
    )


def test_a_model_is_offered_the_structure_and_the_episodes(learn, push):
    class Curious(push):
        def fit(self, inputs, changes, structure, episodes):
            self.offered = structure, len(episodes)
            super().fit(inputs, changes)

    task, model = TASKS["pendulum"], Curious()
    learn(task.make_env(), task.cost, angles=[1], horizon=40, model=model)
    structure, episodes = model.offered
    assert (structure.angles, structure.velocities, episodes) == ((1,), ((1, 0),), 1)
    assert (structure.symmetric, structure.delay) == (True, 0)


def test_what_is_declared_is_kept_and_saved(learn, tmp_path):
    declared = pilco.Structure(angles=[1], velocities=[], symmetric=False, noise=[0.2, 0.3])
    learn(envs.make("pendulum"), TASKS["pendulum"].cost, structure=declared, out=tmp_path)
    found = pilco.load(tmp_path).structure
    assert found == declared.filled(**vars(found))
    assert str(found) == "[1] is an angle; no delay; no symmetry assumed; sensor noise 0.2, 0.3"
    with pytest.raises(ValueError, match=r"structure has noise=\(0.2,\), not \(0.1,\)"):
        learn(structure=pilco.Structure(noise=[0.2]), sensor_noise=0.1)


class Late(gym.Wrapper):
    def reset(self, **keywords):
        self.pending = np.zeros(1)
        return super().reset(**keywords)

    def step(self, action):
        action, self.pending = self.pending, action
        return super().step(action)


@pytest.mark.parametrize("planner", [False, True])
def test_a_delay_is_found_and_the_policy_remembers_its_actions(learn, slider, planner, tmp_path):
    algorithm = pilco.MPC(lookahead=4) if planner else pilco.PILCO(pilco.LinearPolicy, starts=2)
    settings = {"model": pilco.GP(), "algorithm": algorithm, "horizon": 20, "trials": 2}
    learn(Late(slider()), **settings, out=tmp_path)
    run = pilco.load(tmp_path)
    assert [trial.structure.delay for trial in run.trials] == [1, 1]
    assert run.episodes[1].observations[-5:, 0].numpy() == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ValueError, match=r"episode\(\)"):
        run.policy.act([0])
    if not planner:
        policy, episode = run.trials[0].policy, run.episodes[1]
        act = controller(policy.export())
        assert np.allclose([act(x) for x in episode.observations[:-1].numpy()], episode.actions)


def test_a_run_gives_its_model_back_and_plans_for_another_cost(learn, tmp_path):
    algorithm = pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=30)
    live = learn(model=(model := pilco.GP()), algorithm=algorithm, horizon=20, out=tmp_path)
    point = torch.tensor([[0.1, 0.5]], dtype=torch.float64)
    for run in (live, pilco.load(tmp_path)):
        assert run.model.predict(point)[0].equal(model.predict(point)[0])
        back = run.plan(pilco.SaturatingCost([-0.3], 0.3))
        assert back.prediction[:, -1, 0].mean() == pytest.approx(-0.3, abs=0.1)
        assert len(run.trials) == 1


def test_a_loaded_run_names_the_model_that_it_lacks(learn, push, tmp_path):
    learn(out=tmp_path)
    with pytest.raises(ValueError, match="Push is code that was not saved"):
        _ = pilco.load(tmp_path).model
    assert pilco.load(tmp_path, classes=[push]).model.gains.item() == pytest.approx(0.2, abs=0.01)
