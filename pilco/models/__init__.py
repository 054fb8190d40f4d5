"""Models of how the state changes in one step."""

from pilco.models.base import Model
from pilco.models.gp import GP, Corrected, Hyperparameters, KernelGP, Posterior
from pilco.models.mechanics import Mechanism
from pilco.models.networks import DropoutNetwork, Ensemble

# The predictors that a planner can save, by the name of their class.
SAVED_PREDICTORS: dict[str, type[Posterior | Corrected]] = {
    "Posterior": Posterior,
    "Corrected": Corrected,
}

__all__ = [
    "GP",
    "Corrected",
    "DropoutNetwork",
    "Ensemble",
    "Hyperparameters",
    "KernelGP",
    "Mechanism",
    "Model",
    "Posterior",
]
