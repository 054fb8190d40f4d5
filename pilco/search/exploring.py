"""Making a learning episode more informative than the policy alone would."""

from pilco.search.situation import Proposal, Situation


def dithered(situation: Situation, proposal: Proposal, share: float) -> Proposal:
    """Ask for noise on the next episode's actions, if a good policy would hold the plant still.

    It is uniform, up to that share of half the action's range.
    """
    if not share or not situation.starts_at_goal:
        return proposal
    return proposal._replace(details=proposal.details | {"planned_dither": share})
