"""How each kind of plant looks in a film."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from envs.drawing import draw_links, draw_scene
from envs.links import Array, Links
from envs.plants import Plant
from envs.rigs import CartPoleRig, Furuta, Rig
from envs.unicycle import AHEAD, LEFT, PITCH, ROLL, YAW, Unicycle

# From (x, y, z) to the page, for a camera that is 35° to the right of the x axis and 20° above it.
CAMERA = np.array([[0.574, 0.819, 0.0], [-0.280, 0.196, 0.940]]).T
TURN = np.linspace(0, 2 * np.pi, 49)[:, None]


class View(Protocol):
    def scene(self, ax: Axes, states: Array) -> None:
        """Draw what stands still, on axes that hold all the states (steps, size)."""

    def pose(self, ax: Axes, state: Array) -> list[Artist]:
        """Draw the plant, from the back to the front."""

    def tips(self, rows: Array) -> Array:
        """The tip on the page (..., 2), for rows (..., entries) that begin with an observation."""


def view_of(plant: Plant | Rig | Unicycle) -> View:
    match plant:
        case Plant():
            return ChainView(plant.links, list(range(plant.links.size)))
        case CartPoleRig():
            return ChainView(plant.links, [0, 0, 1, 1], plant.stop)
        case Furuta():
            return FurutaView(plant)
        case Unicycle():
            return UnicycleView(plant)
    raise ValueError(f"there is no drawing of a {type(plant).__name__}")


@dataclass(frozen=True)
class ChainView:
    links: Links
    entries: list[int]  # that make up the links' state, whose speeds do not matter here
    stop: float | None = None

    def scene(self, ax: Axes, states: Array) -> None:
        draw_scene(ax, self.links, states[:, self.entries])
        if self.stop is not None:
            ax.plot([-self.stop, self.stop], [0, 0], "|", color="black", markersize=12)

    def pose(self, ax: Axes, state: Array) -> list[Artist]:
        return draw_links(ax, self.links, state[self.entries])[::-1]

    def tips(self, rows: Array) -> Array:
        return self.links.joints(rows[..., self.entries])[..., -1, :]


@dataclass(frozen=True)
class FurutaView:
    plant: Furuta

    def scene(self, ax: Axes, states: Array) -> None:
        plant = self.plant
        sweep = np.linspace([-plant.stop, 0], [plant.stop, 0])
        ax.plot(*(self._joints(sweep)[:, 1] @ CAMERA).T, "|-", color="0.75", markevery=[0, -1])
        ax.plot([0, 0], [0, -plant.pole_length], color="0.6", linewidth=8, solid_capstyle="butt")
        _frame(ax, self.tips(np.array([0, np.pi])), self.tips(np.hstack([7 * TURN, 5 * TURN])))

    def pose(self, ax: Axes, state: Array) -> list[Artist]:
        return [*ax.plot(*(self._joints(state) @ CAMERA).T, "o-", color="0.2", linewidth=2.5)]

    def tips(self, rows: Array) -> Array:
        return self._joints(rows)[..., -1, :] @ CAMERA

    def _joints(self, rows: Array) -> Array:
        """The motor, the arm's tip and the pendulum's: (..., 3, 3)."""
        outwards, sideways, up = _turned(rows[..., 0])
        arm, angle = self.plant.arm_length * outwards, rows[..., 1:2]
        pole = self.plant.pole_length * (np.sin(angle) * sideways - np.cos(angle) * up)
        return np.stack([0 * arm, arm, arm + pole], -2)


@dataclass(frozen=True)
class UnicycleView:
    plant: Unicycle

    def scene(self, ax: Axes, states: Array) -> None:
        """The ground has the circle of one metre round the origin, and the wheel's track."""
        ground, track = _turned(TURN[:, 0])[0] @ CAMERA, self._parts(states)[0] @ CAMERA
        ax.fill(*ground.T, color="0.93")
        ax.plot(*track.T, color="0.6", linewidth=0.8)
        ax.plot(0, 0, "+", color="0.6")
        goal = self.tips(0 * states[0])
        _frame(ax, goal, np.vstack([ground, track, self.tips(states), 1.15 * goal]))

    def pose(self, ax: Axes, state: Array) -> list[Artist]:
        contact, hub, top, heading, axle, forward = self._parts(state)
        wheel = hub + np.cos(TURN) * (hub - contact) + np.sin(TURN) * self.plant.radius * heading
        table = top + self.plant.radius * (np.cos(TURN) * forward + np.sin(TURN) * axle)
        return [
            *ax.plot(*(wheel @ CAMERA).T, color="0.2", linewidth=2),
            *ax.plot(*(np.stack([hub, top]) @ CAMERA).T, "o-", color="0.2", linewidth=2.5),
            *ax.fill(*(table @ CAMERA).T, facecolor="0.6", edgecolor="0.2"),
        ]

    def tips(self, rows: Array) -> Array:
        return self._parts(rows)[2] @ CAMERA

    def _parts(self, rows: Array) -> tuple[Array, ...]:
        """The contact point, the hub and the turntable's centre; then the directions of travel,
        of the axle and of the frame's forward axis. Each is (..., 3)."""
        heading, left, up = _turned(rows[..., YAW])
        roll, pitch = rows[..., [ROLL]], rows[..., [PITCH]]
        axle = np.cos(roll) * left + np.sin(roll) * up
        spoke = np.cos(roll) * up - np.sin(roll) * left
        contact = -rows[..., [AHEAD]] * heading - rows[..., [LEFT]] * left
        hub = contact + self.plant.radius * spoke
        top = hub + self.plant.table_height * (np.cos(pitch) * spoke + np.sin(pitch) * heading)
        return contact, hub, top, heading, axle, np.cos(pitch) * heading - np.sin(pitch) * spoke


def _turned(angles: Array) -> tuple[Array, Array, Array]:
    """The x, y and z axes (..., 3) after turns about the vertical."""
    cos, sin, zero = np.cos(angles), np.sin(angles), 0 * angles
    axes = np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]])
    x, y, z = np.moveaxis(axes, 1, -1)
    return x, y, z


def _frame(ax: Axes, goal: Array, points: Array) -> None:
    """Mark the goal, and make room for the points (n, 2)."""
    ax.plot(*goal, "+", color="black", markersize=9)
    ax.update_datalim(points)
    ax.margins(0.1)
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()
