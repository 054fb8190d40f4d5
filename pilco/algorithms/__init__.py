"""Algorithms: choices of model, propagator and search for the one trial loop."""

from pilco.algorithms.base import Algorithm
from pilco.algorithms.classic import Classic
from pilco.algorithms.default import PILCO
from pilco.algorithms.mpc import MPC
from pilco.algorithms.safe import SafePILCO
from pilco.algorithms.sampling import DeepPILCO, ParticlePILCO
from pilco.search.situation import Proposal

__all__ = [
    "MPC",
    "PILCO",
    "Algorithm",
    "Classic",
    "DeepPILCO",
    "ParticlePILCO",
    "Proposal",
    "SafePILCO",
]
