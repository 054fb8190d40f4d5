"""The default search, on particles in the place of moment matching."""

from dataclasses import dataclass, replace

import numpy as np

from pilco.algorithms.default import PILCO
from pilco.costs import Cost
from pilco.models import DropoutNetwork, Model
from pilco.policies import Policy
from pilco.propagators import Particles, Propagator
from pilco.search import Adam, Optimiser
from pilco.situation import Situation


@dataclass(frozen=True)
class ParticlePILCO(PILCO):
    """A GP, particles and stochastic descent, as in MC-PILCO (Amadio and others 2022)."""

    evaluations: int = 200
    propagator: Propagator = Particles(32, clip=5.0)
    optimiser: Optimiser = Adam()

    def explore(self, situation: Situation, cost: Cost, rng: np.random.Generator) -> list[Policy]:
        """Free particles and resampled ones each race a field, and get stuck in different places.

        Free ones reward passing through the goal now and then, and resampled ones keeping still.
        """
        ways = [self.propagator]
        if isinstance(self.propagator, Particles) and not self.propagator.resample:
            ways.append(replace(self.propagator, resample=True))
        fields = [
            PILCO.explore(replace(self, propagator=way), situation, cost, rng) for way in ways
        ]
        return [policy for rank in zip(*fields, strict=True) for policy in rank]


@dataclass(frozen=True)
class DeepPILCO(ParticlePILCO):
    """Gal, McAllister and Rasmussen (2016): each particle keeps one dropout mask of a network,
    and the particles are refitted to a Gaussian at each step."""

    propagator: Propagator = Particles(32, resample=True)

    def default_model(self) -> Model:
        return DropoutNetwork()
