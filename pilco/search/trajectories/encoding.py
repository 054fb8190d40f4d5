"""Trackers as policies hold them: on the encoded state, scaled by a frame."""

from dataclasses import replace

import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.policies import Frame
from pilco.policies.frame import SQUASHING_SLOPE
from pilco.search.trajectories.tracking import Trackers


def encoded_trackers(team: Trackers, coordinates: Coordinates, frame: Frame) -> tuple[Tensor, ...]:
    """The trackers as a `TrackingPolicy` holds them.

    The error in an angle becomes its sine, which is linear in the encoded state and knows no turns.
    """
    states, controls, gains = (torch.from_numpy(each.swapaxes(0, 1).copy()) for each in team)
    encoded, directions = coordinates.encode(states), torch.eye(states.shape[-1]).to(states)
    # A central difference over one radian is exact, once it is brought to unit length.
    ahead, behind = (coordinates.encode(states[..., None, :] + s * directions) for s in (1, -1))
    tangents = torch.nn.functional.normalize(ahead - behind, dim=-1)
    return (encoded - frame.origin) / frame.scale, controls, gains @ tangents * frame.scale


def regulating_frame(tracker: Trackers, coordinates: Coordinates, frame: Frame) -> Frame:
    """The frame that falls back on the tracker's last law. Imitating it would blur its gains."""
    reference, control, gains = (x[-1, 0] for x in encoded_trackers(tracker, coordinates, frame))
    fallback = torch.cat([gains, (control - gains @ reference)[:, None]], 1)
    return replace(frame, fallback=fallback / SQUASHING_SLOPE)
