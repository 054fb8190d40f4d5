"""Costs and constraints, on predicted trajectories and on real episodes."""

from pilco.costs.base import Cost, CostSum, FunctionCost, as_cost
from pilco.costs.constraints import Bound, Box, Constraint, HalfSpace, Violation
from pilco.costs.distances import QuadraticCost, SaturatingCost

__all__ = [
    "Bound",
    "Box",
    "Constraint",
    "Cost",
    "CostSum",
    "FunctionCost",
    "HalfSpace",
    "QuadraticCost",
    "SaturatingCost",
    "Violation",
    "as_cost",
]
