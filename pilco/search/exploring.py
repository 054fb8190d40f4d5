"""Making a learning episode more informative than the policy alone would."""

import torch

from pilco.search.situation import Proposal, Situation

TOPPLING = 0.04  # radians in a step


def dithered(situation: Situation, proposal: Proposal, share: float) -> Proposal:
    """Ask for noise on the next episode's actions, if a good policy would hold the plant still.

    It is uniform, up to that share of half the action's range, or less if that would topple it.
    """
    if not share or not situation.starts_at_goal:
        return proposal
    share = round(min(share, TOPPLING / _most_lean(situation)), 3)
    return proposal._replace(details=proposal.details | {"planned_dither": share})


@torch.no_grad()
def _most_lean(situation: Situation) -> float:
    """How far one action at its limit turns an angle of the envelope in one step."""
    problem, world = situation.problem, situation.world.on("cpu")
    pushes = torch.diag(problem.high - problem.low) / 2
    actions = (problem.low + problem.high) / 2 + torch.cat([pushes, -pushes])
    states = world.starts.mean.mean(0).expand(len(actions), -1)
    ahead, behind = world.change(torch.cat([states, actions], 1))[0].chunk(2)
    entries = [world.coordinates.kept.index(entry) for entry, _, _ in situation.envelope]
    return max([1e-9, *((ahead - behind)[:, entries].abs() / 2).flatten().tolist()])
