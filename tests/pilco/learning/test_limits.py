"""End stops, declared or met."""

import numpy as np
import pytest
import torch

import pilco
from experiments.tasks import TASKS
from pilco.costs.barrier import Barrier
from pilco.learning.environment import pose
from pilco.learning.episodes import Recording
from pilco.learning.excitation import GentleExcitation
from pilco.models.inference import inferred
from pilco.search.limits import inferred_limits
from pilco.testing import check_cost

BEYOND = pilco.SaturatingCost([3], 1)


def posed(name, **keywords):
    task, env = TASKS[name], TASKS[name].make_env()
    return env, pose(
        env, task.cost, task.angles, task.horizon, env.reset(seed=0)[0][None], **keywords
    )


def test_the_barrier_has_exact_moments_and_derivatives(normal):
    walls = Barrier([[1, 0], [-2, 0], [0.5, 1]], [0.2, 0.2, 0.4])
    check_cost(walls, pilco.Gaussian([0.1, 0.3, 0], 0.2 * np.eye(3)))
    for point in normal(5, 3):
        gradient, curvature = walls.quadratised(point, 1, None)
        assert torch.allclose(gradient, torch.func.grad(walls.at)(point, 1))
        assert torch.allclose(
            curvature, torch.autograd.functional.hessian(lambda x: walls.at(x, 1), point)
        )


@pytest.mark.parametrize(("name", "room"), [("furuta", 2.35), ("cartpole-rig", 1.5)])
def test_a_gentle_first_episode_meets_no_stop_and_still_excites(name, room):
    env, problem = posed(name, structure=pilco.Structure(limits=[(0, -room, room)]))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        excite = GentleExcitation(problem.structure.limits, problem.low, problem.high, rng)
        act = problem.interface.hold(excite, problem.low, problem.high)
        played = Recording().play(env, act, TASKS[name].horizon, seed)
        assert played.ending == "truncated"
        assert abs(played.actions[0]) <= 0.1 * problem.high.item() < np.std(played.actions) / 3


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("furuta", [0, -2.35, 2.35]),
        ("cartpole-rig", [0, -1.5, 1.5]),
        ("cartpole-balance", [3, np.radians(150), np.radians(210)]),
    ],
)
def test_a_stop_is_told_from_a_fall(name, limit):
    env, problem = posed(name, repeat=1)
    for seed in range(5):
        push = problem.high.numpy() * (-1) ** seed * (0.5 + seed / 10)
        episodes = [Recording().play(env, lambda _, u=push: u, problem.horizon, seed).episode(1)]
        found = inferred_limits(
            inferred(problem.structure, episodes), episodes, problem.scores(episodes)
        )
        assert episodes[0].ending == "terminated"
        assert np.ravel(found) == pytest.approx(limit, rel=0.25)


@pytest.mark.parametrize(
    "algorithm", [pilco.PILCO(starts=1, bumps=5), pilco.MPC(lookahead=5)], ids=["policy", "planner"]
)
@pytest.mark.parametrize("declared", [False, True])
def test_the_plan_keeps_away_from_a_stop(learn, slider, algorithm, declared, tmp_path):
    structure = pilco.Structure(limits=[(0, None, 1.0)] if declared else None)
    first = None if declared else (lambda seen: [0.6 + 0.4 * np.sin(1e4 * seen[0])])
    settings = {"structure": structure, "first_policy": first, "model": pilco.GP(linear=True)}
    run = learn(
        slider(ends=lambda x: x > 1),
        BEYOND,
        algorithm=algorithm,
        horizon=12,
        trials=2,
        out=tmp_path,
        **settings,
    )
    assert [each.ending for each in run.episodes] == [None if declared else "terminated", None]
    assert 0.5 < run.episodes[1].observations[-1] < 1
    assert pilco.load(tmp_path).policy.act([0.5]) == run.policy.act([0.5])


def test_an_ending_at_the_goal_is_no_limit(learn, slider):
    run = learn(slider(ends=lambda x: x > 0.4), first_policy=lambda _: [0.7])
    assert (run.episodes[0].ending, run.structure.limits) == ("terminated", ())


@pytest.mark.parametrize(
    ("limits", "message"), [([(0, 1, -1)], "low < high"), ([(0, 1, 2)], "starts at")]
)
def test_impossible_limits_are_refused(learn, limits, message):
    with pytest.raises(ValueError, match=message):
        learn(structure=pilco.Structure(limits=limits))
