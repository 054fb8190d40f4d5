"""Gaussian processes on the change of the state."""

from pilco.models.gp.corrected import Corrected
from pilco.models.gp.kernel_gp import KernelGP
from pilco.models.gp.model import GP
from pilco.models.gp.posterior import Hyperparameters, Posterior

__all__ = ["GP", "Corrected", "Hyperparameters", "KernelGP", "Posterior"]
