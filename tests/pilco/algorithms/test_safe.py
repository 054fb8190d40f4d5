from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
import pytest
import torch

import pilco
from experiments.cli.display import trial_line
from experiments.tasks import TASKS

CARS = replace(TASKS["cars"], succeeded=None)
QUICK = pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=5)


@dataclass(frozen=True)
class Scripted(pilco.SafePILCO):
    """The real gate, on risks that the test dictates for new policies and for the last one."""

    risks: tuple = ()

    def predicted_risk(self, situation, policy):
        return self.risks[len(situation.earlier)][policy is situation.previous]


class Recorder(gym.Wrapper):
    def __init__(self, env, actions):
        super().__init__(env)
        self.actions = actions

    def step(self, action):
        self.actions.append(action.item())
        return super().step(action)


def test_a_rejected_policy_never_reaches_the_environment(tmp_path):
    actions, risks = [], ((0.9, 0.9), (0.01, 0.01), (0.9, 0.02), (0.9, 0.9), (0.051, 0.051))
    algorithm = Scripted(CARS.constraints, search=QUICK, risks=risks)
    task = replace(CARS, make_env=lambda: Recorder(CARS.make_env(), actions))
    task.learn(algorithm=algorithm, first_policy=CARS.safe_controller, trials=5, out=tmp_path)

    run = pilco.load(tmp_path)
    accepted = run.trials[1].policy
    assert [trial.policy is None for trial in run.trials] == [True, False, False, True, True]
    assert run.trials[2].policy.vector().equal(accepted.vector())
    first = CARS.safe_controller
    expected = [
        np.ravel(act(seen))[0]
        for act, episode in zip(
            [first, first, accepted, accepted, first], run.episodes, strict=True
        )
        for seen in episode.observations[:-1].numpy()
    ]
    assert actions == pytest.approx(expected)
    assert "so the first controller runs" in trial_line(run, 0)
    run.trials[2].details.setdefault("rejected_risk", 0.9)  # unless it also had the lowest cost
    assert "so the last accepted policy runs" in trial_line(run, 2)
    with pytest.raises(ValueError, match="no policy is predicted to be safe"):
        _ = run.policy


def test_the_cars_learn_to_cross_safely():
    search = pilco.PILCO(starts=2, evaluations=40, bumps=10)
    algorithm = pilco.SafePILCO(CARS.constraints, search=search)
    run = TASKS["cars"].learn(algorithm=algorithm, first_policy=CARS.safe_controller, trials=2)
    last = run.trials[-1]
    assert last.success_rate >= 0.9
    assert last.details["violations"] == 0
    assert last.details["unsafe_rate"] <= 0.05 >= last.details["risk"]


def test_it_refuses_to_start_at_random_but_takes_earlier_data(tmp_path):
    algorithm = pilco.SafePILCO(CARS.constraints, search=QUICK)
    with pytest.raises(ValueError, match="first_policy or earlier episodes"):
        CARS.learn(algorithm=algorithm, first_policy=None, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()

    steps = torch.arange(26.0)[:, None] / 2
    crash = pilco.Episode(
        torch.cat([steps - 6, 1 + 0 * steps, steps - 5, 1 + 0 * steps], 1), [0] * 25
    )
    (trial,) = CARS.learn(algorithm=algorithm, episodes=[crash], trials=1).trials
    assert trial.details["violations"] == 1
    assert trial.policy is None
    with pytest.raises(ValueError, match="no first_policy"):
        CARS.learn(algorithm=algorithm, episodes=[crash], first_policy=None, trials=2)


def test_a_fully_tamed_policy_follows_the_feedback_of_the_first_episodes(tmp_path, normal):
    def first(seen):
        return 0.01 - 0.02 * seen[:, 1] + 0.01 * seen[:, 2]

    seen, others = 1 + normal(81, 4), normal(10, 4)
    algorithm = Scripted(CARS.constraints, search=QUICK, risks=[(0, 0)])
    episode = pilco.Episode(seen, first(seen[:-1]) + 0.005 * normal(80))
    CARS.learn(algorithm=algorithm, episodes=[episode], trials=1, out=tmp_path)
    tamed = pilco.load(tmp_path).policy.tamed(0)
    assert tamed.export()["kind"] == "linear+fallback"
    assert tamed.act(others.numpy())[:, 0] == pytest.approx(first(others).numpy(), abs=0.005)
