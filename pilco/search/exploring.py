"""Making a learning episode more informative than the policy alone would."""

import torch

from pilco.search.situation import Proposal, Situation

NEAR = 0.05  # of the way from the least cost of a step to the highest so far


def dithered(situation: Situation, proposal: Proposal, share: float) -> Proposal:
    """Ask for noise on the next episode's actions, if a good policy would hold the plant still.

    It is uniform, up to that share of half the action's range.
    """
    if not share or not _starts_at_goal(situation):
        return proposal
    return proposal._replace(details=proposal.details | {"planned_dither": share})


def _starts_at_goal(situation: Situation) -> bool:
    problem, scores, states = situation.problem, situation.scores, situation.world.starts.mean.cpu()
    idle = ((problem.low + problem.high) / 2).expand(len(states), -1)
    rows = torch.cat([situation.world.coordinates.augment(states), idle], 1)
    costs = problem.cost.at(rows[:, None].expand(-1, problem.horizon, -1), problem.actions)
    return bool(costs.mean() - scores.least < NEAR * (scores.steps.max() - scores.least))
