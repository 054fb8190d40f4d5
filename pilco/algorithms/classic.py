"""PILCO with the parts of Deisenroth and Rasmussen (2011), and nothing added."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from pilco.models import GP
from pilco.policies import Policy, RBFPolicy
from pilco.prediction.propagators import MomentMatching, Propagator
from pilco.search.proposing import near_the_start
from pilco.search.rounds import Round, Search
from pilco.search.situation import Proposal, Situation
from pilco.utils.checks import Count, check_fields

log = logging.getLogger(__name__)

WAVE_LENGTHSCALE = 0.7  # of a first policy, on sines and cosines; on its other inputs it is one


@dataclass(frozen=True)
class Classic:
    """An exact GP, centres at the start state, and one search from the last policy.

    As published, it does not scale the policy's inputs or plan for sensor noise.
    `bumps` is the number of basis functions. The default
    `evaluations` are about as many as the toolbox's 150 line searches take.
    """

    policy: type[Policy] = RBFPolicy
    bumps: Count = 50
    evaluations: Count = 350
    exploration: float = 0.0
    propagator: Propagator = MomentMatching()

    def __post_init__(self) -> None:
        check_fields(self)

    def default_model(self) -> GP:
        return GP(tolerance=None, kinematics=False, symmetry=False, relative=False, priors="curb")

    def improve(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        log.info("Improving the policy")
        noiseless = replace(situation.world.structure, noise=None)
        situation = replace(situation, world=replace(situation.world, structure=noiseless))
        search = Search(situation, situation.problem.cost, self.evaluations, self.propagator)
        start = situation.previous or self._first_policy(situation, rng)
        (policy,) = replace(search, exploration=self.exploration).run([Round()], [start])
        return Proposal.of(policy, *search.objectives(Round()))

    def _first_policy(self, situation: Situation, rng: np.random.Generator) -> Policy:
        policy = near_the_start(situation, self.policy, self.bumps, rng)
        if "log_lengthscales" not in policy.parameters:
            return policy
        logs = torch.zeros_like(policy.parameters["log_lengthscales"])
        for pair in situation.world.coordinates.waves:
            logs[:, list(pair)] = math.log(WAVE_LENGTHSCALE)
        return replace(policy, log_lengthscales=logs)  # type: ignore[call-arg]
