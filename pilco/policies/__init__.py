"""Policies, and how they meet an environment."""

from pilco.policies.base import Policy
from pilco.policies.frame import Frame
from pilco.policies.interface import Actor, Controller, Interface
from pilco.policies.maps import LinearPolicy, RBFPolicy
from pilco.policies.tracking import TrackingPolicy

POLICIES: dict[str, type[Policy]] = {
    each.kind: each for each in (RBFPolicy, LinearPolicy, TrackingPolicy)
}

__all__ = [
    "POLICIES",
    "Actor",
    "Controller",
    "Frame",
    "Interface",
    "LinearPolicy",
    "Policy",
    "RBFPolicy",
    "TrackingPolicy",
]
