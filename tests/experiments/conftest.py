from dataclasses import dataclass

import pytest
import torch
from typer.testing import CliRunner

import pilco
from experiments.cli import app
from experiments.tasks import TASKS
from pilco.search.objective import Objective
from pilco.search.proposing import frame_for


class Still:
    def fit(self, inputs, changes):
        self.size = changes.shape[1]

    def predict(self, inputs):
        change = torch.zeros_like(inputs[:, : self.size])
        return change, change + 1e-3


@dataclass(frozen=True)
class Guess:
    """An algorithm that takes no time: a random linear policy."""

    def default_model(self):
        return Still()

    def improve(self, situation, rng):
        problem, particles = situation.problem, pilco.Particles(8, compiled=False)
        policy = pilco.LinearPolicy.fresh(frame_for(situation), situation.data.inputs, rng)
        forecast = Objective(situation.world, problem.cost, problem.horizon, particles)
        return pilco.Proposal.of(policy, forecast, risk=0.01)


@pytest.fixture
def still():
    return Still()


@pytest.fixture
def saved_run():
    """Saves a run of a built-in task whose trials have the given success rates."""

    def save(folder, rates, task="pendulum", seed=0, notes=None):
        scores = (pilco.Evaluation(rate, 10 * (1 - rate), 0.1) for rate in rates)
        return TASKS[task].learn(
            seed,
            algorithm=Guess(),
            trials=len(rates),
            evaluate=lambda _: next(scores),
            notes=notes or {"task": task},
            out=folder,
        )

    return save


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `pilco` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
