"""The gate sees the plant as it reports itself, and stands before every algorithm."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

import pilco
from experiments.job import Job
from experiments.tasks import TASKS
from pilco.search.proposing import frame_for


@dataclass(frozen=True)
class Constant:
    """A user's algorithm, which always proposes the same action."""

    constraints: tuple
    action: float = math.pi / 2  # before squashing

    def default_model(self):
        return pilco.GP()

    def improve(self, situation, rng):
        policy = pilco.LinearPolicy.fresh(frame_for(situation), situation.data.inputs, rng)
        policy = replace(policy, weights=0 * policy.weights, bias=policy.bias + self.action)
        return pilco.Proposal.of(policy, situation.forecast)


def wiggle(seen):
    return np.sin(1e4 * seen)


@pytest.mark.parametrize("turns", [0, -1, 3])
@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("repeat", [1, 2])
def test_the_gate_is_blind_to_turns_units_and_repeat(slider, learn, turns, unit, repeat):
    start, angles = 3.5 + 2 * math.pi * turns, [0] * (unit == 1)

    def admitted(room):
        env = slider(0.05, start, report=lambda x: np.array([unit * x]))
        algorithm = Constant((pilco.Bound(0, high=unit * (start + room)),))
        run = learn(env, algorithm=algorithm, angles=angles, repeat=repeat, first_policy=wiggle)
        return run.trials[0].policy is not None

    assert [admitted(0.4), admitted(0.7)] == [False, True]  # It travels 0.5.


def test_the_gate_sees_an_angle_wrap_where_the_plant_wraps_it(slider, learn):
    env = slider(0.05, 3.1, report=lambda x: np.array([(x + math.pi) % (2 * math.pi) - math.pi]))
    algorithm = Constant((pilco.Bound(0, low=0),))
    run = learn(env, algorithm=algorithm, angles=[0], first_policy=lambda _: [0.5])
    assert run.structure.wraps == ((0, -math.pi),)
    assert run.trials[0].details["rejected_risk"] > 0.9


def test_the_gate_sees_the_steps_within_a_held_action(learn):
    thin_wall = Constant((pilco.Bound(0, 1.1, 1.3, inside=False),))
    run = learn(algorithm=thin_wall, first_policy=wiggle, horizon=20, repeat=5)
    assert run.trials[0].policy is None


def test_the_gate_never_rests_on_an_inferred_symmetry(learn):
    algorithm = Constant((pilco.Bound(0, high=99),))
    run = learn(algorithm=algorithm, model=pilco.GP(), first_policy=wiggle, horizon=40)
    assert run.structure.symmetric is False
    assert run.model.structure.symmetric is False


def test_a_planner_that_cannot_keep_its_constraint_does_not_run(slider, learn):
    def run(high):
        env = slider(action_space=type(slider().action_space)(0.5, 1, (1,), np.float64))
        algorithm = pilco.MPC([pilco.Bound(0, high=high)], evaluations=2)
        return learn(env, algorithm=algorithm, first_policy=lambda _: [0.6], horizon=4, trials=2)

    hopeless, fine = run(0.3), run(5)
    assert [trial.policy for trial in hopeless.trials] == [None, None]
    assert (hopeless.episodes[1].actions == 0.6).all()
    assert fine.trials[0].details["risk"] < 0.05


@pytest.mark.parametrize("risk", [5, 1, 0, -1, math.nan])
@pytest.mark.parametrize("kind", [pilco.MPC, pilco.SafePILCO])
def test_a_risk_is_a_probability(kind, risk):
    with pytest.raises(ValueError, match="risk cannot be"):
        kind([pilco.Bound(0, high=1)], risk=risk)


def test_a_task_heeds_its_constraints_unless_told_otherwise():
    class Stop(Exception):
        pass

    def stop(seen):
        raise Stop

    assert isinstance(Job("cars").parts()["algorithm"], pilco.SafePILCO)
    assert isinstance(Job("cars", "pilco").parts()["algorithm"], pilco.PILCO)
    with pytest.raises(Stop) as stopped:
        replace(TASKS["cartpole-wall"], safe_controller=stop).learn()
    assert stopped.value.run.settings["algorithm"]["kind"] == "SafePILCO"
