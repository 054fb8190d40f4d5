"""Costs from the plain data that their `settings` give."""

from typing import Any

from pilco.costs.barrier import Barrier
from pilco.costs.base import CostSum
from pilco.costs.constraints import Constraint, Violation
from pilco.costs.distances import QuadraticCost, SaturatingCost
from pilco.costs.learned import LearnedCost
from pilco.utils.packing import Absent, Packed


def restored_cost(settings: dict[str, Any]) -> Any:
    """The cost, or an `Absent` one if it was a user's code, or None if it is yet to be learned."""
    given = {name: value for name, value in settings.items() if name != "kind"}
    match settings["kind"]:
        case "SaturatingCost":
            return SaturatingCost(**given)
        case "QuadraticCost":
            return QuadraticCost(**given)
        case "CostSum":
            return CostSum([restored_cost(part) for part in given.pop("parts")], **given)
        case "LearnedCost":
            return LearnedCost(**given)
        case "UnknownCost":
            return None
        case "Barrier":
            return Barrier(**given)
        case "Violation":
            return Violation([Constraint(**each) for each in given["constraints"]])
    return Absent(settings["kind"], Packed(settings, {}))
