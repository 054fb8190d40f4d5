"""Stages: the maps that angle encoding, policies, squashing and dynamics are built from."""

from pilco.stages.affine import Affine
from pilco.stages.base import Moments, Stage
from pilco.stages.expansion import Expansion
from pilco.stages.flow import Flow
from pilco.stages.formula import Formula
from pilco.stages.matern import Matern
from pilco.stages.perceptron import Perceptron
from pilco.stages.pointwise import Linearised, Opaque, SigmaPoints
from pilco.stages.sines import Sines

__all__ = [
    "Affine",
    "Expansion",
    "Flow",
    "Formula",
    "Linearised",
    "Matern",
    "Moments",
    "Opaque",
    "Perceptron",
    "SigmaPoints",
    "Sines",
    "Stage",
]
