"""Choosing among the policies that a search has found."""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pilco.gaussian import as_tensor
from pilco.policies import Policy
from pilco.search.rounds import Round, Search
from pilco.search.situation import Proposal, Situation

log = logging.getLogger(__name__)

SMALL, TINY = 0.03, 0.01  # shortfalls in cost
NARROW = 0.15  # the share by which one predicted shortfall may exceed another
LATE, LATE_WEIGHT = 0.3, 5.0  # the share of the horizon that is late, and how much that counts
ARRIVED = 0.25  # the share of the way from the start's cost to the least that may be left


def emphasis(horizon: int) -> Tensor:
    """The weight (horizon,) of each step in a rehearsal.

    By the plain sum, a policy that is a step quicker would be allowed to fail 3% of the time.
    """
    weights = torch.ones(horizon, dtype=torch.float64)
    weights[-math.ceil(LATE * horizon) :] = LATE_WEIGHT
    return weights


def weighed(costs: Tensor, worst: float) -> Tensor:
    """The score of each simulated episode, from its costs (..., steps).

    It runs on past a limit where a real one ends, so all its steps from there cost the `worst`.
    """
    failed = (costs >= worst).cummax(-1).values
    return costs.where(~failed, worst) @ emphasis(costs.shape[-1]).to(costs)


def rehearsed(search: Search, round: Round, policies: Iterable[Policy | None]) -> list[Policy]:
    """The policies in the order of their cost in simulated episodes, best first.

    Particles catch a policy that has found a flaw in the Gaussian approximation.
    """
    log.info("Rehearsing on the model")
    field = list(dict.fromkeys(policy for policy in policies if policy is not None))
    (rehearsal,) = replace(search, exploration=0.0).objectives(round)
    steps = search.situation.problem.lifetime or rehearsal.horizon
    particles = search.situation.particles(128 if steps > rehearsal.horizon else 256)

    @torch.no_grad()
    def score(policy: Policy) -> Tensor:
        rows = particles(rehearsal.world, policy, steps)
        costs = rehearsal.cost.at(rows, len(policy.frame.low))
        return weighed(costs, search.situation.worst).mean()

    scores = search.situation.each(score, field)
    return [field[i] for i in torch.stack(scores).nan_to_num(math.inf).argsort(stable=True)]


@torch.no_grad()
def reaches_goal(situation: Situation, policy: Policy) -> bool:
    """Whether simulated episodes end near the goal, even with all of the model's variance."""
    problem, least = situation.problem, situation.scores.least
    rows = situation.particles(64, 4)(situation.shaken, policy, problem.lifetime or problem.horizon)
    late, staying = -math.ceil(LATE * problem.horizon), rows[:, :1].expand_as(rows)
    end, start = (problem.cost.at(x, problem.actions)[:, late:].mean() for x in (rows, staying))
    way = situation.scores.unit if situation.starts_at_goal else start - least
    return bool(end - least < ARRIVED * way)


def unless_proven(situation: Situation, best: Policy) -> Proposal:
    """The best policy, unless the last one has met the goal on the plant and little is to gain.

    A policy that holds the plant still yields data that says little. The model then promises tiny
    gains for policies that fail. Nor is a narrow preference worth much if the model misses some
    forces, and the last policy did better on the plant than the new one is promised to.
    """
    proposal, shortfall = Proposal.of(best, situation.forecast), situation.scores.shortfall
    if (driver := _last_driver(situation)) is None:
        return proposal
    real, promised = shortfall(situation.scores.totals[-1]), shortfall(proposal.predicted_cost)
    outdone = any(situation.world.structure.process_noise or ()) and real < promised
    if not (outdone or max(real, promised) < SMALL):
        return proposal
    kept = Proposal.of(driver, situation.forecast)
    if outdone and shortfall(kept.predicted_cost) < (1 + NARROW) * promised:
        return kept
    return kept if min(real, shortfall(kept.predicted_cost) - promised) < TINY else proposal


def _last_driver(situation: Situation) -> Policy | None:
    """The previous policy, if it drove the whole of the last episode."""
    policy, last, problem = situation.previous, situation.episodes[-1], situation.problem
    if policy is None or len(last) < problem.horizon:
        return None
    act, seen = policy.episode(), last.observations[:-1].numpy().repeat(problem.repeat, 0)
    actions = as_tensor(np.array([np.ravel(act(each)) for each in seen])[:: problem.repeat])
    departure = (actions - last.actions).abs().mean(0)
    return policy if (departure < 0.01 * (problem.high - problem.low)).all() else None
