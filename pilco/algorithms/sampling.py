"""The default search, on particles in the place of moment matching."""

from dataclasses import dataclass, replace

import numpy as np

from pilco.algorithms.default import PILCO
from pilco.models import DropoutNetwork, Model
from pilco.policies import Frame, Policy
from pilco.prediction.propagators import Particles, Propagator
from pilco.search.optimisers import Adam, Optimiser
from pilco.search.rounds import Search
from pilco.utils.checks import Count


@dataclass(frozen=True)
class ParticlePILCO(PILCO):
    """A GP, particles and stochastic descent, as in MC-PILCO (Amadio and others 2022)."""

    evaluations: Count = 200
    propagator: Propagator = Particles(32, clip=5.0)
    optimiser: Optimiser = Adam()

    def raced(self, search: Search, frame: Frame, rng: np.random.Generator) -> list[Policy]:
        """Free particles and resampled ones each race a field, and get stuck in different places.

        Free ones reward passing through the goal now and then, and resampled ones keeping still.
        """
        searches = [search]
        if not getattr(self.propagator, "resample", True):
            resampled = replace(self.propagator, resample=True)  # type: ignore[type-var]
            searches.append(replace(search, propagator=resampled))
        fields = [PILCO.raced(self, each, frame, rng) for each in searches]
        return [policy for rank in zip(*fields, strict=True) for policy in rank]


@dataclass(frozen=True)
class DeepPILCO(ParticlePILCO):
    """Gal, McAllister and Rasmussen (2016): each particle keeps one dropout mask of a network,
    and the particles are refitted to a Gaussian at each step."""

    evaluations: Count = 100
    propagator: Propagator = Particles(32, resample=True)

    def default_model(self) -> Model:
        return DropoutNetwork(hidden=(64, 64))
