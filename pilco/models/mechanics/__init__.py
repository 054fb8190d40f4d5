"""Differential equations with unknown parameters, as the prior mean of a GP."""

from pilco.models.mechanics.equations import Equations
from pilco.models.mechanics.mean import Identified, Mean
from pilco.models.mechanics.mechanism import Mechanism
from pilco.models.mechanics.motion import Motion

__all__ = ["Equations", "Identified", "Mean", "Mechanism", "Motion"]
