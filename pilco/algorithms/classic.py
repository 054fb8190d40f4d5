"""PILCO with the parts of Deisenroth and Rasmussen (2011), and nothing added."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pilco.models import GP
from pilco.policies import Policy, RBFPolicy
from pilco.prediction.propagators import MomentMatching, Propagator
from pilco.search.proposing import near_the_start
from pilco.search.rounds import Round, Search
from pilco.search.situation import Proposal, Situation
from pilco.utils.checks import Count, check_fields

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classic:
    """An exact GP, centres at the start state, and one search from the last policy.

    As published, it does not scale the policy's inputs or plan for sensor noise.
    `bumps` is the number of basis functions.
    """

    policy: type[Policy] = RBFPolicy
    bumps: Count = 10
    evaluations: Count = 200
    exploration: float = 0.0
    propagator: Propagator = MomentMatching()

    def __post_init__(self) -> None:
        check_fields(self)

    def default_model(self) -> GP:
        return GP(tolerance=None, kinematics=False, symmetry=False, relative=False, priors=False)

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        log.info("Improving the policy")
        noiseless = replace(situation.world.structure, noise=None)
        situation = replace(situation, world=replace(situation.world, structure=noiseless))
        search = Search(situation, situation.problem.cost, self.evaluations, self.propagator)
        start = situation.previous or near_the_start(situation, self.policy, self.bumps, rng)
        (policy,) = replace(search, exploration=self.exploration).run([Round()], [start])
        return Proposal.of(policy, *search.objectives(Round()))
