"""Models of how the state changes in one step."""

from pilco.models.base import Model
from pilco.models.gp import GP, Hyperparameters, KernelGP, Posterior
from pilco.models.networks import DropoutNetwork, Ensemble

# The predictors that a planner can save, by the name of their class.
SAVED_PREDICTORS = {kind.__name__: kind for kind in [Posterior]}

__all__ = [
    "GP",
    "DropoutNetwork",
    "Ensemble",
    "Hyperparameters",
    "KernelGP",
    "Model",
    "Posterior",
]
