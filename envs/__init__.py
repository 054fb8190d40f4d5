"""Gymnasium environments and games, and how to draw them."""

from envs.cars import Cars
from envs.irregular import LopsidedCartPole, Reactor, WindyPendulum
from envs.links import Links
from envs.plants import PLANTS, Plant, PlantEnv, make

__all__ = [
    "PLANTS",
    "Cars",
    "Links",
    "LopsidedCartPole",
    "Plant",
    "PlantEnv",
    "Reactor",
    "WindyPendulum",
    "make",
]
