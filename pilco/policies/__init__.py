"""Policies, and how they meet an environment."""

from pilco.policies.base import Policy
from pilco.policies.frame import Frame
from pilco.policies.interface import Actor, Controller, Interface
from pilco.policies.maps import POLICIES, LinearPolicy, RBFPolicy

__all__ = [
    "POLICIES",
    "Actor",
    "Controller",
    "Frame",
    "Interface",
    "LinearPolicy",
    "Policy",
    "RBFPolicy",
]
