"""Feature maps (Sutton and Barto 2018, section 9.5)."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mbrl.arrays import Floats, Ints, check_count, check_positive, finite_array
from mbrl.compiling import compile_for


class Features(Protocol):
    """A part (see `mbrl.compiling`) that maps a state of `inputs()` numbers to `size()`."""

    def inputs(self) -> int: ...
    def size(self) -> int: ...
    def encode(self, state: Floats, indices: Ints, values: Floats) -> int:
        """Writes the features that are not zero, and gives how many there are."""


def feature_vector(features: Features, state: ArrayLike) -> Floats:
    """All the features of one state."""
    indices, values = active_features(features, state)
    vector = np.zeros(features.size())
    vector[indices] = values
    return vector


def active_features(features: Features, state: ArrayLike) -> tuple[Ints, Floats]:
    """The indices and the values of those that are not zero."""
    state, size = finite_array("state", np.ravel(state), (features.inputs(),)), features.size()
    indices, values = np.empty(size, dtype=np.int64), np.empty(size)
    count = compile_for(_encode, features, state, indices, values)(features, state, indices, values)
    return indices[:count], values[:count]


def _encode(features: Features, state: Floats, indices: Ints, values: Floats) -> int:
    return features.encode(state, indices, values)


class Tiles(NamedTuple):
    low: Floats
    scale: Floats  # tiles per unit
    shape: Ints  # of one tiling
    offsets: Floats  # (tilings, inputs), in tiles

    def inputs(self) -> int:
        return len(self.low)

    def size(self) -> int:
        return len(self.offsets) * math.prod(self.shape.tolist())

    def encode(self, state: Floats, indices: Ints, values: Floats) -> int:
        for tiling in range(len(self.offsets)):
            index = tiling
            for axis in range(len(state)):
                place = (state[axis] - self.low[axis]) * self.scale[axis]
                place = min(max(place + self.offsets[tiling, axis], 0.0), self.shape[axis] - 1.0)
                index = index * self.shape[axis] + int(place)
            indices[tiling], values[tiling] = index, 1.0
        return len(self.offsets)


def tile_coding(
    low: ArrayLike, high: ArrayLike, tiles: int | ArrayLike = 8, tilings: int = 8
) -> Tiles:
    """Shifted grids with this many tiles between `low` and `high`; the outer tiles have no edge.

    Grids are shifted by 1, 3, 5, … steps along successive axes, which avoids diagonal artefacts.
    """
    low = finite_array("low", np.ravel(low), (np.size(low),))
    high = finite_array("high", np.ravel(high), low.shape)
    if not ((low < high) & (high - low < 1e30)).all():
        raise ValueError(f"low must be below high, and both bounded, not {low} and {high}")
    shape = np.array([check_count("tiles", n) for n in np.broadcast_to(tiles, low.shape)])
    steps = np.outer(np.arange(check_count("tilings", tilings)), 2 * np.arange(len(low)) + 1)
    coding = Tiles(low, shape / (high - low), shape + (tilings > 1), steps % tilings / tilings)
    if coding.size() > 10**8:
        raise ValueError(f"these tilings have {coding.size():,} tiles; the limit is 100 million")
    return coding


def aggregation(low: ArrayLike, high: ArrayLike, cells: int | ArrayLike) -> Tiles:
    """Hard state aggregation: one grid, and so one feature for each state."""
    return tile_coding(low, high, cells, tilings=1)


class Centres(NamedTuple):
    points: Floats  # (size, inputs)
    widths: Floats  # (inputs,): the unit of distance along each axis

    @staticmethod
    def checked(points: ArrayLike, widths: ArrayLike) -> "Centres":
        points = np.asarray(points, dtype=float)
        if points.ndim not in (1, 2) or points.size == 0:
            raise ValueError(f"centres must have shape (count, inputs), not {points.shape}")
        points = points.reshape(len(points), -1)
        widths = [check_positive("a width", w) for w in np.broadcast_to(widths, points.shape[1:])]
        return Centres(finite_array("centres", points, points.shape), np.array(widths))

    def measure(self, state: Floats, indices: Ints, squares: Floats) -> None:
        """Writes every centre's index and squared distance."""
        for centre in range(len(self.points)):
            total = 0.0
            for axis in range(len(state)):
                total += ((state[axis] - self.points[centre, axis]) / self.widths[axis]) ** 2
            indices[centre], squares[centre] = centre, total


class Receptive(NamedTuple):
    """Features that respond to the distance from their centres, in the way that `field` says."""

    centres: Centres
    field: "Ball | Bell | Nearest"

    def inputs(self) -> int:
        return self.centres.points.shape[1]

    def size(self) -> int:
        return len(self.centres.points)

    def encode(self, state: Floats, indices: Ints, values: Floats) -> int:
        self.centres.measure(state, indices, values)
        return self.field.respond(indices, values)


class Ball(NamedTuple):
    def respond(self, indices: Ints, values: Floats) -> int:
        count = 0
        for centre in range(len(values)):
            if values[centre] <= 1:
                indices[count], values[count] = centre, 1.0
                count += 1
        return count


class Bell(NamedTuple):
    normalised: bool

    def respond(self, indices: Ints, values: Floats) -> int:
        nearest, total = np.inf if self.normalised else 0.0, 0.0
        for square in values:
            nearest = min(nearest, square)
        for centre in range(len(values)):
            values[centre] = math.exp((nearest - values[centre]) / 2)
            total += values[centre]
        for centre in range(len(values) if self.normalised else 0):
            values[centre] /= total
        return len(values)


class Nearest(NamedTuple):
    active: int

    def respond(self, indices: Ints, values: Floats) -> int:
        """Keeps the nearest so far at the front, in order."""
        for centre in range(len(values)):
            square, place = values[centre], min(centre, self.active - 1)
            if centre > place and square >= values[place]:
                continue
            while place > 0 and values[place - 1] > square:
                indices[place], values[place] = indices[place - 1], values[place - 1]
                place -= 1
            indices[place], values[place] = centre, square
        for place in range(self.active):
            values[place] = 1.0
        return self.active


def coarse_coding(centres: ArrayLike, radius: ArrayLike) -> Receptive:
    """1 for each centre within `radius`, which may differ by axis."""
    return Receptive(Centres.checked(centres, radius), Ball())


def radial_basis(centres: ArrayLike, width: ArrayLike) -> Receptive:
    """exp(−½ ‖(state − centre) / width‖²)"""
    return Receptive(Centres.checked(centres, width), Bell(False))


def soft_aggregation(centres: ArrayLike, width: ArrayLike) -> Receptive:
    """A state's membership of each cluster: radial basis functions scaled to sum to one."""
    return Receptive(Centres.checked(centres, width), Bell(True))


def kanerva_coding(prototypes: ArrayLike, active: int, scale: ArrayLike = 1.0) -> Receptive:
    """1 for each of the `active` nearest prototypes, with distances in units of `scale`."""
    centres = Centres.checked(prototypes, scale)
    if check_count("active", active) > len(centres.points):
        raise ValueError(f"active is {active}, but there are {len(centres.points)} prototypes")
    return Receptive(centres, Nearest(int(active)))
