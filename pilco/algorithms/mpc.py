"""Probabilistic model-predictive control (Kamthe and Deisenroth 2018)."""

import logging
import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pilco.costs import Constraint, Violation
from pilco.costs.scores import Scores
from pilco.data import Episode, transitions
from pilco.models import GP, Mechanism, Model
from pilco.models.fitting import fit
from pilco.policies import Controller
from pilco.prediction.world import World
from pilco.search.planner import Planner
from pilco.search.situation import Proposal, Situation
from pilco.utils.checks import Count, Positive, Probability, Weight, check_fields, whole
from pilco.utils.members import shortcut

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MPC:
    """There is no policy to learn: a `Planner` searches for actions at every step.

    Args:
        constraints, risk: Each plan keeps the chance of a violation in each of its steps under
            risk / horizon. The planner runs only if its simulated episodes pass the gate.
        lookahead: The steps in a plan. Default: a quarter of the horizon.
        evaluations: Of the objective, for a plan that starts from the last one.
        doubt, widening: As in `PILCO`. A plan has no feedback, so its variance grows unchecked.
    """

    constraints: Sequence[Constraint] = ()
    risk: Probability = 0.05
    lookahead: int | None = None
    evaluations: Count = 20
    doubt: Weight = 0.1
    widening: Positive = 3.0

    def __post_init__(self) -> None:
        check_fields(self)

    def default_model(self) -> Model:
        return GP(mean=Mechanism())

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        """The forecast is one episode on the model's mean."""
        log.info("Planning on the model")
        planner, problem, world = self._planner(situation), situation.problem, situation.world
        states, actions = planner.simulate(planner.world)
        rows = world.reported(torch.cat([world.coordinates.augment(states[1:]), actions], 1))[None]
        return Proposal(planner, rows, problem.cost.at(rows, problem.actions).sum().item(), {})

    def controller(self, situation: Situation) -> Controller:
        """For an episode on the plant. It takes in each transition before it plans again."""
        planner, structure = self._planner(situation), situation.world.structure
        model: Any = deepcopy(situation.world.model)
        observations, actions = list[Tensor](), list[Tensor]()

        def learn(before: Tensor, action: Tensor, after: Tensor) -> World:
            observations.append(before)
            actions.append(action)
            so_far = Episode(torch.stack([*observations, after]), torch.stack(actions))
            episodes = [*situation.episodes, so_far]
            if condition := shortcut(model, "condition", of="predict"):
                data = transitions(episodes, structure.coordinates, structure.delay or 0)
                return replace(planner.world, model=condition(data.inputs, data.changes))
            fit(model, episodes, structure, seed=sum(map(len, episodes)))
            return replace(planner.world, model=model)

        return planner.episode(learn)

    def _planner(self, situation: Situation) -> Planner:
        problem, model, data = situation.problem, situation.world.model, situation.data
        condition = shortcut(model, "condition", of="predict")
        frozen = condition(data.inputs, data.changes) if condition else deepcopy(model)
        world = replace(situation.world, model=frozen).varied(1 if self.constraints else self.doubt)
        wide = problem.cost.blended(self.widening)
        scores = Scores(wide, situation.episodes, problem.angles, problem.horizon)
        lookahead = math.ceil(problem.horizon / 4) if self.lookahead is None else self.lookahead
        return Planner(
            world,
            situation.within_limits(wide),
            problem.low,
            problem.high,
            problem.horizon,
            whole("the lookahead", lookahead, 1, problem.horizon),
            self.evaluations,
            Violation(self.constraints) if self.constraints else None,
            self.risk,
            scores.least,
            scores.unit,
            problem.interface,
        ).prepared()
