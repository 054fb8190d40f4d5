"""Observations, states and the encodings of angles.

An *observation* is what the plant reports. The *state* is the same, except that each (cos, sin)
pair is replaced by its angle, that redundant entries are left out, and that a *memory* may follow:
the last move of each entry whose velocity is hidden, then the earlier actions that still matter,
latest first.
The *augmented* observation is followed by the sine and cosine of each declared angle; costs read
it. The *encoded* state is that without the raw angles, then the memory; policies and
models read it.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations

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
    redundant: tuple[tuple[int, tuple[float, ...]], ...] = ()  # entries, and weights on `basis`

    @property
    def kept(self) -> list[int]:
        """The entry of the observation behind each of the plant's entries of the state."""
        derived = {*(sine for _, sine in self.circles), *dict(self.redundant)}
        return [i for i in range(self.size) if i not in derived]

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
        state, the sine and cosine of each of `turning`, and the redundant entries."""
        kept, declared = len(self.kept), 2 * len(self.angles)
        places = {entry: k for k, entry in enumerate(self.kept)}
        for k, (cos, sin) in enumerate(self.circles):
            places[sin], places[cos] = kept + declared + 2 * k, kept + declared + 2 * k + 1
        first = kept + 2 * len(self.turning)
        places |= {entry: first + k for k, (entry, _) in enumerate(self.redundant)}
        return [places[i] for i in range(self.size)] + list(range(kept, kept + declared))

    def augment(self, states: Tensor) -> Tensor:
        """From states (..., state) to augmented observations (..., size + 2 × angles)."""
        return self._extended(states[..., : len(self.kept)], encoded=False)

    def _extended(self, states: Tensor, encoded: bool) -> Tensor:
        turning, order = _layout(self, states.shape[-1], states.device, encoded)
        angles = states.index_select(-1, turning)
        parts = [states, angles.sin(), angles.cos()]
        if self.redundant:
            parts.append(self.basis(states[..., : len(self.kept)]) @ self.weights.to(states).T)
        return torch.cat(parts, -1).index_select(-1, order)

    def basis(self, states: Tensor) -> Tensor:
        """What a redundant entry is linear in: the states (..., kept), the sine and cosine of each
        of the `headings`, and 1. That covers the place of any point on a chain of links."""
        angles = states[..., self.turning] @ self.headings.to(states).T
        waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)
        return torch.cat([states, waves, torch.ones_like(states[..., :1])], -1)

    @cached_property
    def headings(self) -> Tensor:
        """Each angle, and the sum of each run of neighbours: (headings, turning)."""
        count = len(self.turning)
        runs = [[a <= i < b for i in range(count)] for a, b in combinations(range(count + 1), 2)]
        return torch.tensor(runs, dtype=torch.float64).reshape(len(runs), count)

    @cached_property
    def weights(self) -> Tensor:
        """(redundant, basis)"""
        return torch.tensor([weights for _, weights in self.redundant], dtype=torch.float64)

    def encode(self, states: Tensor) -> Tensor:
        """From states (..., state) to what policies and models read. Any further entries, such as
        actions, stay at the end."""
        return self._extended(states, encoded=True)

    def remembered(self, states: Tensor, actions: Tensor, changes: Tensor) -> Tensor:
        """The memory (..., state - kept) after a step that changed the plant's entries so."""
        earlier = states[..., len(self.kept) + len(self.hidden) :]
        shifted = torch.cat([actions, earlier], -1)[..., : earlier.shape[-1]]
        return torch.cat([changes[..., self.moved], shifted], -1)


@lru_cache(64)
def _layout(
    coordinates: Coordinates, width: int, device: torch.device, encoded: bool
) -> tuple[Tensor, Tensor]:
    """Where the angles are, and where each augmented or encoded entry is among the states of that
    width, the sines, the cosines and the redundant entries."""
    turning, kept, sources = coordinates.turning, len(coordinates.kept), coordinates.sources()
    waves = [width + k + half for k in range(len(turning)) for half in (0, len(turning))]
    redundant = [width + len(waves) + k for k in range(len(coordinates.redundant))]
    places = [*range(kept), *waves, *redundant]
    chosen = [sources[i] for i in coordinates.encoded] if encoded else sources
    order = [places[i] for i in chosen] + list(range(kept, width))
    both = torch.tensor(turning + order, device=device)
    return both[: len(turning)], both[len(turning) :]
