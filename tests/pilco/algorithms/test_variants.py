"""Every algorithm with every kind of model, through the one loop."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from gpytorch.kernels import MaternKernel

import pilco
from experiments.tasks import TASKS
from pilco.coordinates import Coordinates
from pilco.data import transitions
from pilco.learning.episodes import Recording
from pilco.search.objective import Objective
from pilco.search.proposing import frame_for
from pilco.testing import check_model

TASK = replace(TASKS["pendulum"], horizon=6, succeeded=None, trials=2)
QUICK = {"starts": 1, "evaluations": 3, "bumps": 4}
ALGORITHMS = {
    "pilco": pilco.PILCO(**QUICK, exploration=0.1),
    "classic": pilco.Classic(evaluations=3),
    "mean-only": pilco.PILCO(**QUICK, propagator=pilco.MeanOnly()),
    "linearised": pilco.PILCO(**QUICK, propagator=pilco.Linearisation()),
    "particles": pilco.ParticlePILCO(**QUICK),
    "fixed-particles": pilco.ParticlePILCO(
        **QUICK, propagator=pilco.Particles(8), optimiser=pilco.LBFGS()
    ),
    "deep": pilco.DeepPILCO(**QUICK),
    "safe": pilco.SafePILCO([pilco.Bound(0, high=1e3)], search=pilco.PILCO(**QUICK)),
    "mpc": pilco.MPC(evaluations=2),
}


class Line:
    """A user's model: least squares."""

    def fit(self, inputs, changes):
        self.weights = torch.linalg.pinv(inputs) @ changes

    def predict(self, inputs):
        mean = inputs @ self.weights.to(inputs)
        return mean, torch.full_like(mean, 1e-4)


MODELS = {
    "gp": pilco.GP,
    "line": Line,
    "matern": lambda: pilco.KernelGP(MaternKernel(ard_num_dims=4)),
    "dropout": lambda: pilco.DropoutNetwork(hidden=(32,), steps=200),
    "ensemble": lambda: pilco.Ensemble(hidden=(32,), steps=200),
}
BRIEFLY_TRAINED = {
    "dropout": lambda: pilco.DropoutNetwork(hidden=(32,), steps=30),
    "ensemble": lambda: pilco.Ensemble(hidden=(32,), steps=30),
}
PAIRS = [(a, m) for a in ALGORITHMS for m in ("gp", "line")]
PAIRS += [(a, m) for a in ("pilco", "deep") for m in ("matern", "dropout", "ensemble")]


def first(seen):
    return np.sin(50 * seen[:1])


@pytest.mark.parametrize(("algorithm", "model"), PAIRS)
def test_it_runs_saves_and_resumes(algorithm, model, tmp_path):
    def learn(**keywords):
        parts = {"algorithm": ALGORITHMS[algorithm], "model": (MODELS | BRIEFLY_TRAINED)[model]()}
        return TASK.learn(first_policy=first, **parts, **keywords)

    def copy(run):
        shutil.copytree(tmp_path / "unbroken", tmp_path / f"after-{len(run.trials)}")

    unbroken = learn(out=tmp_path / "unbroken", callback=copy)
    learn(out=tmp_path / "after-1", resume=True)
    loaded = pilco.load(tmp_path / "after-1")
    assert loaded.episodes[1].actions.equal(unbroken.episodes[1].actions)
    assert loaded.trials[1].predicted_cost == unbroken.trials[1].predicted_cost
    predicted = loaded.trials[1].prediction[:, 0, :2]  # after one step from a start near rest
    assert predicted.isfinite().all()
    assert 0 < predicted[:, 1].abs().mean() < 0.5
    if (algorithm, model) == ("mpc", "line"):
        with pytest.raises(ValueError, match="needs its Line"):
            loaded.policy.act([0, 1])
    else:
        assert loaded.policy.act([0, 1]) == unbroken.policy.act([0, 1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("algorithm", "model"), PAIRS)
def test_a_gpu_plans_like_the_processor(algorithm, model, tmp_path):
    def learn(**keywords):
        parts = {"algorithm": ALGORITHMS[algorithm], "model": MODELS[model]()}
        return TASK.learn(first_policy=first, **parts, **keywords)

    learn(device="cuda", out=tmp_path)
    there, here = pilco.load(tmp_path), learn()
    for ours, theirs in zip(here.trials, there.trials, strict=True):
        assert theirs.predicted_cost == pytest.approx(ours.predicted_cost, abs=1e-3)
    assert there.episodes[1].actions.numpy() == pytest.approx(here.episodes[1].actions, abs=0.01)


@pytest.fixture(scope="module")
def episodes():
    """Three random episodes of the pendulum."""
    env, rng, found = TASK.make_env(), np.random.default_rng(0), []
    for seed in range(3):
        actions = rng.uniform(-2.5, 2.5, (40, 1))
        found.append(
            pilco.Episode([env.reset(seed=seed)[0], *(env.step(a)[0] for a in actions)], actions)
        )
    return found


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("algorithm", ["pilco", "particles", "safe", "mpc"])
def test_a_gpu_plans_on_a_mechanism_like_the_processor(algorithm, episodes):
    parts = {"algorithm": ALGORITHMS[algorithm], "episodes": episodes[:1], "trials": 1}
    here, there = (TASK.learn(device=device, **parts).trials[0] for device in ("cpu", "cuda"))
    assert "mechanism" in there.details["model"]
    assert there.predicted_cost == pytest.approx(here.predicted_cost, abs=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_models_keep_the_contract_and_predict(name, episodes):
    check_model(MODELS[name](), *transitions(episodes, Coordinates(2, (1,)))[:2])
    scores = pilco.diagnose(MODELS[name](), episodes[:2], episodes[2:], [1], steps=5)
    assert scores.error.shape == (5, 2)
    assert scores.error[0, 0] < 0.25
    assert scores.error[4, 1] > scores.error[0, 1]
    assert scores.coverage[0].min() > 0.75
    assert scores.mean_gap[0].max() < 0.3
    assert ((scores.sd_ratio[0] - 1).abs() < 0.2).all()


@pytest.mark.parametrize("name", ["dropout", "ensemble"])
def test_the_variance_scale_narrows_a_network_s_draws(name, episodes):
    problem = pilco.Problem(TASK.cost, TASK.options["start"], [-2.5], [2.5], 3, [1])
    world = pilco.Situation.fitted(problem, MODELS[name](), episodes[:1]).world
    point = torch.ones(64, 3).double()
    whole, quarter, none = (
        world.varied(share).drawn(64, torch.Generator()).change(point)[0] for share in (1, 0.25, 0)
    )
    assert quarter.std(0).numpy() == pytest.approx(whole.std(0) / 2, rel=0.1)
    assert none.numpy() == pytest.approx(world.certain().change(point)[0], abs=1e-5)


def test_the_contract_and_the_diagnosis_catch_bad_models(episodes):
    class Detached(Line):
        def predict(self, inputs):
            return super().predict(inputs.detach())

    class Vague(Line):
        def predict(self, inputs):
            return 0 * super().predict(inputs)[0], super().predict(inputs)[1]

    with pytest.raises(AssertionError, match="not differentiable"):
        check_model(Detached(), *transitions(episodes, Coordinates(2, (1,)))[:2])
    good, bad = (pilco.diagnose(m, episodes[:2], episodes[2:], [1], 3) for m in (Line(), Vague()))
    assert (bad.error > 2 * good.error).all()


@pytest.mark.parametrize("name", ["gp", "line", "dropout", "ensemble"])
@pytest.mark.parametrize(
    "propagator", [pilco.MomentMatching(), pilco.Linearisation(), pilco.Particles(8, resample=True)]
)
def test_another_device_takes_the_plain_path(name, propagator, episodes):
    """PyTorch's meta device computes nothing, but refuses to mix with tensors left on the CPU."""
    problem = pilco.Problem(TASK.cost, TASK.options["start"], [-2.5], [2.5], 3, [1])
    situation = pilco.Situation.fitted(problem, MODELS[name](), episodes)
    policy = pilco.RBFPolicy.fresh(
        frame_for(situation), torch.eye(3).double(), np.random.default_rng(0)
    )
    objective = Objective(situation.world.on("meta"), TASK.cost, 3, propagator, exploration=1)
    assert objective(policy).is_meta


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_a_missing_device_is_refused_before_any_episode(device):
    with pytest.raises(ValueError, match=f"the device '{device}' is not available"):
        TASK.learn(device=device, first_policy=pytest.fail)


def test_particles_learn_the_pendulum():
    run = TASKS["pendulum"].learn(
        algorithm=pilco.ParticlePILCO(starts=2, evaluations=100, bumps=20), trials=2
    )
    assert run.trials[-1].success_rate >= 0.8


def test_the_planner_keeps_to_its_constraint():
    def furthest(*constraints):
        cost = pilco.SaturatingCost([1.5], 1, [[0, 1, 0, 0]])
        algorithm = pilco.MPC(constraints, evaluations=10, lookahead=8)
        task = replace(TASK, cost=cost, horizon=30, trials=1)
        act = task.learn(algorithm=algorithm, first_policy=first).policy.episode()
        return np.array(Recording().play(task.make_env(), act, 30, seed=0).observations)[:, 1].max()

    assert 0.2 < furthest(pilco.Bound(1, high=0.5)) < 0.5 < 0.8 < furthest()


def test_the_planner_takes_in_each_transition(episodes):
    class Counting(Line):
        rows = []

        def fit(self, inputs, changes):
            self.rows.append(len(inputs))
            super().fit(inputs, changes)

    TASK.learn(algorithm=ALGORITHMS["mpc"], model=Counting(), episodes=episodes[:1])
    assert sorted(set(Counting.rows)) == list(range(40, 47))


def test_a_planner_prices_plans_alike_inside_and_outside_the_kernel(episodes):
    class Outside(pilco.SaturatingCost):
        mean = pilco.SaturatingCost.mean

    plans = []
    for kind in (pilco.SaturatingCost, Outside):
        cost = kind(TASK.cost.target, TASK.cost.width, TASK.cost.features)
        problem = pilco.Problem(cost, TASK.options["start"], [-2.5], [1.5], 12, [1])
        planner = pilco.MPC(evaluations=3)._planner(
            pilco.Situation.fitted(problem, Line(), episodes)
        )
        assert planner._step[2] is (kind is not Outside)
        plans.append(planner.search(torch.tensor([1.0, 2.0]).double(), 1, planner.openings[0]))
    assert plans[0].value == pytest.approx(plans[1].value)
    assert plans[0].point.numpy() == pytest.approx(plans[1].point, abs=1e-6)
