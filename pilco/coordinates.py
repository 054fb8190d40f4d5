"""Observations, states and the encodings of angles.

An *observation* is what the plant reports. The *state* is the same, except that each (cos, sin)
pair is replaced by its angle, and that a *memory* may follow: the last move of each entry whose
velocity is hidden, then the earlier actions that still matter, latest first.
The *augmented* observation is followed by the sine and cosine of each declared angle; costs read
it. The *encoded* state is that without the raw angles, then the memory; policies and
models read it.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

TURN = 2.2 * math.pi  # the range of a wrapped angle, with room for noise


def wrap(angle: Tensor, low: float = -math.pi) -> Tensor:
    """The same angle within the turn that begins at `low`."""
    return torch.remainder(angle - low, 2 * math.pi) + low


def gathered(angles: Tensor) -> Tensor:
    """Angles (n, ...) within half a turn of their circular mean, on the turn where most lie."""
    middle = torch.atan2(angles.sin().mean(0), angles.cos().mean(0))
    usual = angles.median(0).values
    middle = usual + wrap(middle - usual)
    return middle + wrap(angles - middle)


@dataclass(frozen=True)
class Coordinates:
    size: int  # of an observation
    angles: tuple[int, ...] = ()  # entries of the observation that are in radians
    circles: tuple[tuple[int, int], ...] = ()  # pairs of entries that are a cosine and its sine
    hidden: tuple[int, ...] = ()  # entries whose velocities are not observed

    @property
    def kept(self) -> list[int]:
        """The entry of the observation behind each of the plant's entries of the state."""
        return [i for i in range(self.size) if all(i != sine for _, sine in self.circles)]

    @property
    def turning(self) -> list[int]:
        """The entries of the state that are angles: the declared ones, then those of circles."""
        return [self.kept.index(i) for i in (*self.angles, *(cos for cos, _ in self.circles))]

    @property
    def moved(self) -> list[int]:
        """The entries of the state whose last moves it remembers."""
        return [self.kept.index(i) for i in self.hidden]

    def earlier_actions(self, delay: float | None) -> int:
        """How many the state remembers. To give a velocity, a move needs the action behind it."""
        return math.ceil(delay or 0) + bool(self.hidden)

    @property
    def encoded(self) -> list[int]:
        """The entries of the augmented observation with which the encoded state begins."""
        return [i for i in range(self.size + 2 * len(self.angles)) if i not in self.angles]

    @property
    def waves(self) -> tuple[tuple[int, int], ...]:
        """Where the sine and cosine of each of `turning` are in the encoded state."""
        declared = [(self.size + 2 * k, self.size + 2 * k + 1) for k in range(len(self.angles))]
        pairs = declared + [(sin, cos) for cos, sin in self.circles]
        return tuple((self.encoded.index(sin), self.encoded.index(cos)) for sin, cos in pairs)

    def states(self, observations: Tensor) -> Tensor:
        """From observations (..., size) to the plant's entries of the state (..., kept)."""
        states = observations.clone()
        for cos, sin in self.circles:
            states[..., cos] = torch.atan2(observations[..., sin], observations[..., cos])
        return states[..., self.kept]

    def sources(self) -> list[int]:
        """Where each entry of the augmented observation is among the plant's entries of the
        state, followed by the sine and cosine of each of `turning`."""
        kept, declared = len(self.kept), 2 * len(self.angles)
        places = {entry: k for k, entry in enumerate(self.kept)}
        for k, (cos, sin) in enumerate(self.circles):
            places[sin], places[cos] = kept + declared + 2 * k, kept + declared + 2 * k + 1
        return [places[i] for i in range(self.size)] + list(range(kept, kept + declared))

    def augment(self, states: Tensor) -> Tensor:
        """From states (..., state) to augmented observations (..., size + 2 × angles)."""
        angles = states[..., self.turning]
        waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)
        return torch.cat([states[..., : len(self.kept)], waves], -1)[..., self.sources()]

    def encode(self, states: Tensor) -> Tensor:
        """From states (..., state) to what policies and models read. Any further entries, such as
        actions, stay at the end."""
        turning, order = _encoding(self, states.shape[-1], states.device)
        angles = states.index_select(-1, turning)
        return torch.cat([states, angles.sin(), angles.cos()], -1).index_select(-1, order)

    def remembered(self, states: Tensor, actions: Tensor, changes: Tensor) -> Tensor:
        """The memory (..., state - kept) after a step that changed the plant's entries so."""
        earlier = states[..., len(self.kept) + len(self.hidden) :]
        shifted = torch.cat([actions, earlier], -1)[..., : earlier.shape[-1]]
        return torch.cat([changes[..., self.moved], shifted], -1)


@cache
def _encoding(coordinates: Coordinates, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where the angles are, and where each encoded entry is in (entries, sines, cosines)."""
    turning, kept, sources = coordinates.turning, len(coordinates.kept), coordinates.sources()
    waves = [width + k + half for k in range(len(turning)) for half in (0, len(turning))]
    places = [*range(kept), *waves]
    order = [places[sources[i]] for i in coordinates.encoded] + list(range(kept, width))
    both = torch.tensor(turning + order, device=device)
    return both[: len(turning)], both[len(turning) :]
