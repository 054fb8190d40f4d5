"""What is known of a plant, apart from its equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import torch
from pydantic import Field, FiniteFloat
from torch import Tensor
from torch.nn.functional import pad

from pilco.coordinates import Coordinates
from pilco.utils.checks import Weight, check_fields

MAX_DELAY = 3

Entry = Annotated[int, Field(ge=0)]
Entries = Annotated[tuple[Entry, ...] | None, "entries of the observation"]
Pairs = Annotated[tuple[tuple[Entry, Entry], ...] | None, "pairs of entries of the observation"]
Limit = tuple[Entry, FiniteFloat | None, FiniteFloat | None]


@dataclass(frozen=True)
class Structure:
    """Declare what you know, and the learner infers from the data whatever is left as None.

    Entries are counted in the observation, from 0.

    Args:
        angles: The entries that are in radians. They are never inferred.
        circles: Each (cosine, sine) pair of entries that stands for one angle.
        wraps: For each angle that the plant reports within one turn: (entry, where that begins).
        velocities: Each (position, velocity) pair. A circle's position is its cosine's entry.
        hidden: The positions whose velocities are not observed, as with encoders. The state keeps
            their last moves, so a policy then has a memory and runs through `episode()`.
        constants: The entries that never change within an episode, such as a target.
        targets: Those constants that only say where to go, and do not affect the dynamics.
        redundant: The entries that follow from the others, such as the place of a fingertip, each
            with its weights on `Coordinates.basis`. Declare () to have them learned as the rest.
        clipped: Each (entry, low, high) at which a reading is clipped or a joint meets a stop.
            Steps that touch one are not learned from, and plans avoid going beyond it.
        limits: Each (entry, low, high) beyond which an episode fails, as at an end stop. None
            leaves a side open. Plans keep away from them, and so does a random first episode.
        delay: By how many steps an action is late, whole or not. The state keeps the earlier
            actions that still matter, which also gives a policy a memory.
        symmetric: Whether negating the state and the action negates the change.
        one_sided: Entries that the data has seen on one side of zero only. An inferred symmetry
            leaves them as they are, so that it claims nothing about the other side.
        noise: The standard deviation of the sensor's noise on each entry.
        process_noise: That of the random part of each entry's change in a step.
        size: The number of entries, which the learner fills in.
    """

    angles: Entries = None
    circles: Pairs = None
    wraps: Annotated[tuple[tuple[Entry, float], ...] | None, "radians"] = None
    velocities: Pairs = None
    hidden: Entries = None
    constants: Entries = None
    delay: Annotated[float | None, Field(ge=0, le=MAX_DELAY)] = None
    symmetric: Annotated[bool | None, "about zero"] = None
    one_sided: Entries = None
    noise: Annotated[tuple[Weight, ...] | None, "standard deviations"] = None
    limits: Annotated[tuple[Limit, ...] | None, "of entries"] = None
    process_noise: Annotated[tuple[Weight, ...] | None, "standard deviations"] = None
    size: Annotated[int | None, Field(ge=1)] = None
    targets: Entries = None
    redundant: Annotated[tuple[tuple[Entry, tuple[FiniteFloat, ...]], ...] | None, "weights"] = None
    clipped: Annotated[tuple[Limit, ...] | None, "of entries"] = None

    def __post_init__(self) -> None:
        check_fields(self)
        angles, circles, pairs = self.angles or (), self.circles or (), self.velocities or ()
        turning, moving = [*angles, *sum(circles, ())], [*sum(pairs, ()), *(self.hidden or ())]
        for name, entries in (
            ("angles and circles", turning),
            ("limits", [entry for entry, _, _ in self.limits or ()]),
            ("clipped entries", [entry for entry, _, _ in self.clipped or ()]),
            ("velocities, hidden and targets", [*moving, *(self.targets or ())]),
            ("velocities, hidden and constants", [*moving, *(self.constants or ())]),
            ("angles and velocities", [*turning, *(velocity for _, velocity in pairs)]),
        ):
            if len(set(entries)) < len(entries):
                raise ValueError(f"the {name} name an entry twice: {entries}")
            if self.size is not None and max(entries, default=0) >= self.size:
                raise ValueError(f"the {name} name entry {max(entries)} of only {self.size}")
        for entry, low, high in (*(self.limits or ()), *(self.clipped or ())):
            if low is high is None or (low is not None and high is not None and low >= high):
                raise ValueError(f"the limits of entry {entry} need low < high, not {low}, {high}")
        if sines := {sin for _, sin in circles} & set(moving):
            raise ValueError(f"entry {min(sines)} is a sine; name a circle by its cosine's entry")
        for name, noise in (("noise", self.noise), ("process noise", self.process_noise)):
            if self.size and noise is not None and len(noise) != self.size:
                raise ValueError(f"the {name} must be {self.size} standard deviations, not {noise}")
        if self.size and (others := {entry for entry, _ in self.wraps or ()} - set(angles)):
            raise ValueError(f"entry {min(others)} wraps, so it must be among the angles")

    def filled(self, **found: object) -> Self:
        """With those values wherever nothing is known yet."""
        return replace(self, **{k: v for k, v in found.items() if getattr(self, k) is None})  # type: ignore[arg-type]

    @property
    def coordinates(self) -> Coordinates:
        if self.size is None:
            raise ValueError("the structure needs the observation's size")
        parts: Any = self.angles, self.circles, self.hidden, self.redundant
        return Coordinates(self.size, *(each or () for each in parts))

    @property
    def joints(self) -> list[tuple[int, int]]:
        """The (position, velocity) pairs as entries of the state."""
        kept = self.coordinates.kept
        return [(kept.index(q), kept.index(v)) for q, v in self.velocities or ()]

    @property
    def state_noise(self) -> Tensor:
        """The sensor's noise (kept,) on the plant's entries of the state, or zeros."""
        return self.on_state(self.noise)

    @property
    def readings(self) -> Tensor:
        """How many times (kept,), at least, a predicted change misses by the sensor's variance.

        A change is the difference of two readings, and a change of a move their second difference.
        """
        counts = [6 if i in (self.hidden or ()) else 2 for i in self.coordinates.kept]
        return torch.tensor(counts, dtype=torch.float64)

    def on_state(self, noise: Sequence[float] | None) -> Tensor:
        """From either kind of noise to that (kept,) on the plant's entries of the state."""
        noise = noise or (0.0,) * self.coordinates.size
        return torch.tensor([noise[i] for i in self.coordinates.kept], dtype=torch.float64)

    def seen_noise(self, state: int) -> Tensor:
        """The error (state,) in a state that is made of readings. A move takes two of them."""
        noise = self.state_noise
        noise = torch.cat([noise, math.sqrt(2) * noise[self.coordinates.moved]])
        return pad(noise, (0, state - len(noise)))

    def with_state_noise(self, noise: Tensor, kind: str = "noise") -> Self:
        """With an estimate (kept,) of that kind of noise, unless it is known."""
        entries = dict(zip(self.coordinates.kept, noise.tolist(), strict=True))
        entries |= {sin: entries[cos] for cos, sin in self.circles or ()}
        entries |= {entry: 0.0 for entry, _ in self.redundant or ()}
        return self.filled(**{kind: tuple(entries[i] for i in sorted(entries))})

    def mirror(self, inputs: int) -> Tensor:
        """The signs (inputs,) that a model's inputs take on in the mirror image of a transition."""
        coordinates, signs = self.coordinates, -torch.ones(inputs, dtype=torch.float64)
        signs[[cos for _, cos in coordinates.waves]] = 1
        signs[[coordinates.encoded.index(i) for i in self.one_sided or ()]] = 1
        return signs

    def describe(self, names: Sequence[str] = ()) -> str:
        """A line or two for people, with the entries' names if there are any."""

        def name(entry: int) -> str:
            return names[entry] if names else f"[{entry}]"

        wraps = {i: f" within a turn from {low / math.pi:.2g}π" for i, low in self.wraps or ()}
        facts = [f"{name(i)} is an angle{wraps.get(i, '')}" for i in self.angles or ()]
        facts += [f"{name(c)} and {name(s)} are a cosine and sine" for c, s in self.circles or ()]
        facts += [f"{name(v)} is the velocity of {name(q)}" for q, v in self.velocities or ()]
        facts += [f"the velocity of {name(i)} is not observed" for i in self.hidden or ()]
        targets = self.targets or ()
        facts += [f"{name(i)} is a target" for i in targets]
        facts += [f"{name(i)} is constant" for i in self.constants or () if i not in targets]
        facts += [f"{name(i)} follows from the other entries" for i, _ in self.redundant or ()]
        for i, *ends in self.clipped or ():
            places = " and ".join(f"{x:.3g}" for x in ends if x is not None)
            facts.append(f"{name(i)} is clipped or stopped at {places}")
        for i, low, high in self.limits or ():
            sides = [
                f"{word} {x:.3g}" for word, x in (("above", low), ("below", high)) if x is not None
            ]
            facts.append(f"{name(i)} must stay {' and '.join(sides)}")
        if self.delay is not None:
            late = f"actions act up to {self.delay:.3g} step{'s' * (self.delay != 1)} late"
            facts.append(late if self.delay else "no delay")
        if self.symmetric is not None:
            unseen = ", ".join(map(name, self.one_sided or ()))
            mirrored = "mirror symmetry" + f" apart from {unseen}" * bool(unseen)
            facts.append(mirrored if self.symmetric else "no symmetry assumed")
        if self.noise is not None:
            facts.append("sensor noise " + ", ".join(f"{sd:.2g}" for sd in self.noise))
        if any(noise := self.process_noise or ()):
            facts.append("process noise " + ", ".join(f"{sd:.2g}" for sd in noise))
        return "; ".join(facts) or "nothing is known"

    def __str__(self) -> str:
        return self.describe()
