"""The robotic unicycle of Deisenroth and Rasmussen (2011), by Kane's equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from envs.compiling import kernel
from envs.integrating import runge_kutta, solve
from envs.links import Array

ROLL_RATE, YAW_RATE, WHEEL_RATE, PITCH_RATE, TABLE_RATE, AHEAD, LEFT, ROLL, YAW, PITCH = range(10)
SPEEDS, SIZE = 5, 10
LYING = 1.55  # A roll beyond this counts as a fall, because yaw and pitch are undefined at π/2.

Vector = tuple[float, float, float]
Body = tuple[float, float, Vector]  # mass, height above the axle, principal moments
Constants = tuple[tuple[Body, Body, Body], float, float]  # bodies, radius, gravity


@dataclass(frozen=True)
class Unicycle:
    """A wheel that rolls without slip, a frame that pitches about its axle, and a turntable that
    spins about the frame's upright axis. Vary it with `dataclasses.replace`. Units are SI.

    The state is the rates of roll, yaw, wheel, pitch and turntable; how far the origin lies ahead
    and to the left of the contact point; and roll, yaw and pitch. Positive angles lean to the
    right, turn to the left and lean forwards. The wheel's rate is over the ground, and the
    turntable's is relative to the frame. The actions are the torques that the frame puts on the
    turntable and on the wheel.
    """

    radius: float = 0.225
    wheel_mass: float = 1.0
    wheel_inertia: tuple[float, float] = 0.0484, 0.0242  # about the axle, and across it
    frame_mass: float = 23.5
    frame_height: float = 0.54  # of its centre above the axle
    frame_inertia: Vector = 0.4608, 0.8292, 0.4248  # about its forward, left and upright axes
    table_mass: float = 10.0
    table_height: float = 0.81
    table_inertia: tuple[float, float] = 0.2, 1.3  # about its axis, and across it
    gravity: float = 9.82
    step: float = 0.15  # seconds for which each action is held
    steps: int = 67  # in an episode
    limits: tuple[float, float] = 10.0, 50.0
    start_sd: float | tuple[float, ...] = (0.02,) * 5 + (0.1,) * 2 + (0.02,) * 3
    sensor_sd: float | tuple[float, ...] = (0.01,) * 5 + (0.003,) * 5
    # Of the saturating cost on the turntable's three distances from its goal, and on the yaw.
    widths: tuple[float, ...] = math.sqrt(2), math.sqrt(2), math.sqrt(1 / 8), 4 * math.pi

    def gaps(self, ahead: Any, left: Any, roll: Sequence[Any], pitch: Sequence[Any]) -> Any:
        """How far the turntable is ahead of, left of and above its goal, upright over the origin.

        `roll` and `pitch` are each a sine and a cosine. Numbers, arrays and tensors all serve.
        """
        reach = self.radius + self.table_height * pitch[1]
        top = self.radius + self.table_height
        return self.table_height * pitch[0] - ahead, -reach * roll[0] - left, reach * roll[1] - top

    def cost(self, state: Array) -> float:
        roll, pitch = ((math.sin(state[i]), math.cos(state[i])) for i in (ROLL, PITCH))
        gaps = *self.gaps(state[AHEAD], state[LEFT], roll, pitch), state[YAW]
        return -math.expm1(-0.5 * sum((g / w) ** 2 for g, w in zip(gaps, self.widths, strict=True)))

    def advance(self, state: ArrayLike, action: ArrayLike, seconds: float) -> Array:
        """The state (10,) after holding an action (2,)."""
        state, action = np.array(state, float), np.array(action, float)
        if state.shape != (SIZE,) or action.shape != (2,):
            raise ValueError(f"cannot advance a state {state.shape} by an action {action.shape}")
        _integrate(state, action, seconds, self._constants)
        return state

    @cached_property
    def _constants(self) -> Constants:
        """By their symmetry, the wheel and the turntable share the frame's principal axes."""
        (axle, spoke), (spin, tumble) = self.wheel_inertia, self.table_inertia
        table = (
            (self.wheel_mass, 0.0, spoke, axle, spoke),
            (self.frame_mass, self.frame_height, *self.frame_inertia),
            (self.table_mass, self.table_height, tumble, tumble, spin),
        )
        wheel, frame, top = ((m, h, (x, y, z)) for m, h, x, y, z in np.array(table, float).tolist())
        return (wheel, frame, top), float(self.radius), float(self.gravity)


class UnicycleEnv(gym.Env[Array, Array]):
    """Observations are the state plus sensor noise. An episode ends once roll or pitch is past π/2.

    The reward is minus the cost. For scoring, `info` has the contact point's true `distance` from
    the origin.
    """

    def __init__(self, plant: Unicycle) -> None:
        self.plant, self.dt = plant, plant.step
        self._limits, largest = np.array(plant.limits, float), np.finfo(float).max / 2
        self.action_space = gym.spaces.Box(-self._limits, self._limits, dtype=np.float64)
        self.observation_space = gym.spaces.Box(-largest, largest, (SIZE,), np.float64)
        self.state, self.elapsed = np.zeros(SIZE), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.elapsed = self._noise(self.plant.start_sd), 0
        return self.state + self._noise(self.plant.sensor_sd), {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        plant, action = self.plant, np.reshape(action, 2).clip(-self._limits, self._limits)
        self.state = state = plant.advance(self.state, action, plant.step)
        self.elapsed += 1
        fallen = bool(max(abs(state[ROLL]), abs(state[PITCH])) > math.pi / 2)
        observation = state + self._noise(plant.sensor_sd)
        info = {"distance": math.hypot(state[AHEAD], state[LEFT])}
        return observation, -plant.cost(state), fallen, self.elapsed >= plant.steps, info

    def _noise(self, sd: ArrayLike) -> Array:
        return np.multiply(sd, self.np_random.standard_normal(SIZE))


# Vectors are tuples, which cost no allocation, along the frame's forward, left and upright axes.
ZERO, AXLE, UPRIGHT = (0.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@kernel
def _add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def _scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def _times(moments: Vector, a: Vector) -> Vector:
    return moments[0] * a[0], moments[1] * a[1], moments[2] * a[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _rates(state: Array, given: tuple[Array, Constants, Array], out: Array) -> None:
    """Kane's equations (Kane and Levinson 1985), with the five rates as generalised speeds.

    For each speed i, the motors' torques balance the sum over the bodies of
    vᵢ · m (a − g) + ωᵢ · (I α + ω × I ω), where vᵢ and ωᵢ are the body's partial velocities.
    A *bias* is the part of an acceleration that remains when no speed is changing.
    """
    action, (bodies, radius, gravity), system = given
    roll, pitch = state[ROLL], state[PITCH]
    heading = math.cos(pitch), 0.0, math.sin(pitch)
    spoke = -math.sin(pitch), 0.0, math.cos(pitch)  # from the contact point towards the hub
    vertical = _add(_scale(math.sin(roll), AXLE), _scale(math.cos(roll), spoke))
    partial_spins = (
        (heading, vertical, AXLE, ZERO, ZERO),
        (heading, vertical, ZERO, AXLE, ZERO),
        (heading, vertical, ZERO, AXLE, UPRIGHT),
    )

    # Each rotation turns the axes of those that follow it.
    yawing, rolling = _scale(state[YAW_RATE], vertical), _scale(state[ROLL_RATE], heading)
    plane = _add(yawing, rolling), _cross(yawing, rolling)  # the wheel's plane
    wheel = _turning(plane, state[WHEEL_RATE], AXLE)
    frame = _turning(plane, state[PITCH_RATE], AXLE)
    table = _turning(frame, state[TABLE_RATE], UPRIGHT)

    # Without slip, the wheel turns about its contact point.
    hub = _scale(radius, spoke)
    hub_bias = _add(_cross(wheel[1], hub), _cross(wheel[0], _cross(plane[0], hub)))
    mast_bias = _add(_cross(frame[1], UPRIGHT), _cross(frame[0], _cross(frame[0], UPRIGHT)))

    system[:] = 0.0
    system[TABLE_RATE, SPEEDS] = action[0]
    system[WHEEL_RATE, SPEEDS], system[PITCH_RATE, SPEEDS] = action[1], -action[1]
    for body, (spin, spin_bias) in enumerate((wheel, frame, table)):
        (mass, height, moments), spins = bodies[body], partial_spins[body]
        bias = _add(hub_bias, _scale(height, mast_bias))
        force = _scale(mass, _add(bias, _scale(gravity, vertical)))
        torque = _add(_times(moments, spin_bias), _cross(spin, _times(moments, spin)))
        for i in range(SPEEDS):
            velocity = _partial_velocity(partial_spins, i, hub, height)
            system[i, SPEEDS] -= _dot(velocity, force) + _dot(spins[i], torque)
            for j in range(SPEEDS):
                other = _partial_velocity(partial_spins, j, hub, height)
                system[i, j] += mass * _dot(velocity, other) + _dot(
                    spins[i], _times(moments, spins[j])
                )
    solve(system, out)

    out[AHEAD] = state[YAW_RATE] * state[LEFT] - radius * state[WHEEL_RATE]
    out[LEFT] = -state[YAW_RATE] * state[AHEAD]
    out[ROLL], out[YAW], out[PITCH] = state[ROLL_RATE], state[YAW_RATE], state[PITCH_RATE]


@kernel
def _turning(carrier: tuple[Vector, Vector], rate: float, axis: Vector) -> tuple[Vector, Vector]:
    """The angular velocity and its bias, of a body that turns about an axis of its carrier."""
    (spin, bias), relative = carrier, _scale(rate, axis)
    return _add(spin, relative), _add(bias, _cross(spin, relative))


@kernel
def _partial_velocity(partial_spins: Any, speed: int, hub: Vector, height: float) -> Vector:
    """Of a point on the frame's upright axis: the wheel moves the hub, and the frame the rest."""
    wheel, frame = partial_spins[0][speed], partial_spins[1][speed]
    return _add(_cross(wheel, hub), _scale(height, _cross(frame, UPRIGHT)))


@kernel
def _integrate(state: Array, action: Array, seconds: float, constants: Constants) -> None:
    """Each step lasts 10 ms at most, and rolls, yaws or pitches by 0.02 rad at most."""
    system, work, left = np.empty((SPEEDS, SPEEDS + 1)), np.empty((3, SIZE)), seconds
    while left > 0:
        if abs(state[ROLL]) > LYING:
            state[ROLL] = math.copysign(math.pi - LYING, state[ROLL])
            return
        speed = 2.0
        for i in (ROLL_RATE, YAW_RATE, PITCH_RATE):
            if speed < abs(state[i]) < math.inf:
                speed = min(abs(state[i]), 1e5)
        step = min(left, 0.02 / speed)
        left -= step
        runge_kutta(_rates, (action, constants, system), state, step, work)
