"""Gymnasium environments and games, and how to draw them."""

from envs.cars import Cars
from envs.irregular import LopsidedCartPole, Reactor, WindyPendulum
from envs.links import Links
from envs.plants import PLANTS, Plant, PlantEnv, make
from envs.rigs import CartPoleRig, Furuta, Rig, RigEnv
from envs.unicycle import Unicycle, UnicycleEnv

__all__ = [
    "PLANTS",
    "Cars",
    "CartPoleRig",
    "Furuta",
    "Links",
    "LopsidedCartPole",
    "Plant",
    "PlantEnv",
    "Reactor",
    "Rig",
    "RigEnv",
    "Unicycle",
    "UnicycleEnv",
    "WindyPendulum",
    "make",
]
