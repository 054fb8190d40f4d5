"""Laboratory pendulums: two encoders, a late and imperfect drive, friction and end stops."""

import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from envs.compiling import kernel
from envs.integrating import runge_kutta
from envs.links import Array, Links

LONGEST_SUBSTEP = 1e-3  # seconds


class Equations(NamedTuple):
    """A pendulum at the angle α, with 0 hanging, on a base that slides or turns by q.

    The kinetic energy is ½ (base + swing sin² α) q̇² + coupling cos(α − slope) q̇ α̇ + ½ pole α̇²,
    and the potential energy is load q − weight cos α.
    """

    base: float
    coupling: float
    pole: float
    weight: float
    gain: float  # the force on the base for a unit of command
    base_friction: float  # viscous
    pole_friction: float = 0.0
    swing: float = 0.0
    slope: float = 0.0
    load: float = 0.0
    dry_friction: float = 0.0
    slip_speed: float = 1.0
    cogging: float = 0.0
    cogging_frequency: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Rig(ABC):
    """What stands between a mechanism and its controller. Vary one with `dataclasses.replace`.

    The state is the base's position, the pendulum's angle, their speeds, and the command as it
    leaves the lag. Units are SI.
    """

    step: float  # seconds for which each command is held
    steps: int  # in an episode
    limit: float  # a command lies within ± this
    delay: float  # after which a command arrives; it may be any share or multiple of a step
    lag: float  # the time constant through which it then passes
    dead_zone: float  # by which it is then moved towards zero
    resolution: tuple[float, float]  # one count of each encoder
    stop: float  # the base must stay within ± this
    start_sd: float = 0.02  # of the positions and speeds, around hanging still
    gravity: float = 9.82

    def __post_init__(self) -> None:
        if min(self.delay, self.lag, self.dead_zone) < 0 or min(self.step, *self.resolution) <= 0:
            raise ValueError(
                "a rig needs a delay, lag and dead zone of 0 or more, and a positive step and "
                f"resolution, not {self}"
            )

    @abstractmethod
    def equations(self) -> Equations:
        """The mechanism and its motor."""

    @abstractmethod
    def cost(self, state: Array) -> float:
        """The saturating cost of a state."""

    @abstractmethod
    def distance(self, state: Array) -> float:
        """How far a state is from the goal, in the terms in which success is judged."""


@dataclass(frozen=True, kw_only=True)
class CartPoleRig(Rig):
    """A cart and a uniform pole on a sloping rail. The command is a force.

    The pole's angle is measured from the vertical, as by an encoder that was zeroed hanging.
    """

    step: float = 0.05
    steps: int = 80
    limit: float = 10.0
    delay: float = 0.03
    lag: float = 0.01
    dead_zone: float = 0.3
    resolution: tuple[float, float] = 1e-4, math.tau / 4096
    stop: float = 1.5
    cart_mass: float = 0.5
    pole_mass: float = 0.5
    pole_length: float = 0.5
    friction: float = 0.1  # viscous, on the cart
    dry_friction: float = 0.5  # times −tanh(v / slip_speed)
    slip_speed: float = 0.02
    cogging: float = 0.2  # times sin(cogging_frequency × x)
    cogging_frequency: float = 40.0
    slope: float = 0.03  # the rail rises towards positive x
    width: float = 0.25  # of the cost on the tip's distance from the goal

    @property
    def links(self) -> Links:
        """The same cart-pole without its flaws."""
        return Links(
            (self.pole_mass,),
            (self.pole_length,),
            self.cart_mass,
            self.friction,
            gravity=self.gravity,
        )

    def equations(self) -> Equations:
        total, moment = self.cart_mass + self.pole_mass, self.pole_mass * self.pole_length / 2
        return Equations(
            base=total,
            coupling=moment,
            pole=self.pole_mass * self.pole_length**2 / 3,
            weight=moment * self.gravity,
            gain=1.0,
            base_friction=self.friction,
            slope=self.slope,
            load=total * self.gravity * math.sin(self.slope),
            dry_friction=self.dry_friction,
            slip_speed=self.slip_speed,
            cogging=self.cogging,
            cogging_frequency=self.cogging_frequency,
        )

    def cost(self, state: Array) -> float:
        return -math.expm1(-0.5 * (self.distance(state) / self.width) ** 2)

    def distance(self, state: Array) -> float:
        """From the tip to where it is when upright over x = 0."""
        length, angle = self.pole_length, state[1]
        return math.hypot(state[0] + length * math.sin(angle), length * (1 + math.cos(angle)))


@dataclass(frozen=True, kw_only=True)
class Furuta(Rig):
    """A uniform pendulum at the tip of a uniform arm, which a DC motor turns about the vertical.

    The command is the motor's voltage.
    """

    step: float = 0.02
    steps: int = 150
    limit: float = 6.0
    delay: float = 0.01
    lag: float = 0.0
    dead_zone: float = 0.1
    resolution: tuple[float, float] = math.tau / 2048, math.tau / 2048
    stop: float = 2.35
    arm_mass: float = 0.095
    arm_length: float = 0.085
    arm_friction: float = 5e-4
    pole_mass: float = 0.024
    pole_length: float = 0.129
    pole_friction: float = 3e-5
    motor_constant: float = 0.042  # Nm per ampere, and volts per rad/s
    resistance: float = 8.4
    widths: tuple[float, float] = 1.5, 0.8  # of the cost on the arm's angle, and on sin and cos α

    def equations(self) -> Equations:
        moment = self.pole_mass * self.pole_length / 2
        inertia = self.pole_mass * self.pole_length**2 / 3
        return Equations(
            base=(self.arm_mass / 3 + self.pole_mass) * self.arm_length**2,
            swing=inertia,
            coupling=moment * self.arm_length,
            pole=inertia,
            weight=moment * self.gravity,
            gain=self.motor_constant / self.resistance,
            base_friction=self.arm_friction + self.motor_constant**2 / self.resistance,
            pole_friction=self.pole_friction,
        )

    def cost(self, state: Array) -> float:
        arm, pole = self.widths
        gaps = state[0] / arm, math.sin(state[1]) / pole, (math.cos(state[1]) + 1) / pole
        return -math.expm1(-0.5 * math.hypot(*gaps) ** 2)

    def distance(self, state: Array) -> float:
        """The pendulum's angle from upright."""
        return abs(state[1] % math.tau - math.pi)


class RigEnv(gym.Env[Array, Array]):
    """Observations are the two encoders' readings, in metres and unwrapped radians.

    The stops act as limit switches: passing one at any moment ends the episode with that step.
    The reward is minus the cost. For scoring, `info` has the true `distance` from the goal and
    the base's true `position`.
    """

    state: Array
    elapsed: int

    def __init__(self, plant: Rig) -> None:
        self.plant, self.dt = plant, plant.step
        largest = np.finfo(float).max / 2
        self.action_space = gym.spaces.Box(-plant.limit, plant.limit, (1,), np.float64)
        self.observation_space = gym.spaces.Box(-largest, largest, (2,), np.float64)
        equations = Equations(*map(float, plant.equations()))
        self._constants = equations, float(plant.lag), float(plant.dead_zone)
        self._counts = np.array(plant.resolution, float)
        self._begin(np.zeros(4))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin(self.np_random.normal(0, self.plant.start_sd, 4))
        return self._reading(), {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        plant, self.state = self.plant, self.state.copy()
        self._sent.append(float(min(max(np.asarray(action).item(), -plant.limit), plant.limit)))
        older, newer, switch = self._sent.popleft(), self._sent[0], self._switch
        furthest = max(
            _hold(self.state, older, switch, *self._constants),
            _hold(self.state, newer, plant.step - switch, *self._constants),
        )
        self.elapsed += 1
        info = {"distance": float(plant.distance(self.state)), "position": float(self.state[0])}
        stopped, over = furthest >= plant.stop, self.elapsed >= plant.steps
        return self._reading(), -plant.cost(self.state), stopped, over, info

    def _begin(self, motion: Array) -> None:
        """A delay of some steps and a remainder makes the command change within each step."""
        whole, self._switch = divmod(self.plant.delay, self.plant.step)
        self._sent = deque([0.0] * (int(whole) + 1))
        self.state, self.elapsed = np.append(motion, 0.0), 0

    def _reading(self) -> Array:
        return np.rint(self.state[:2] / self._counts) * self._counts


@kernel
def _rates(state: Array, given: tuple[Equations, float, float, float], out: Array) -> None:
    """Lagrange's equations, and the lag's."""
    rig, command, lag, dead_zone = given
    position, angle, speed, spin, lagged = state[0], state[1], state[2], state[3], state[4]
    sin, cos = math.sin(angle), math.cos(angle)
    force = (
        rig.gain * (lagged - min(max(lagged, -dead_zone), dead_zone))
        - rig.base_friction * speed
        - rig.dry_friction * math.tanh(speed / rig.slip_speed)
        + rig.cogging * math.sin(rig.cogging_frequency * position)
        - rig.load
        + rig.coupling * math.sin(angle - rig.slope) * spin**2
        - 2 * rig.swing * sin * cos * speed * spin
    )
    torque = rig.swing * sin * cos * speed**2 - rig.weight * sin - rig.pole_friction * spin
    base, coupling = rig.base + rig.swing * sin**2, rig.coupling * math.cos(angle - rig.slope)
    determinant = base * rig.pole - coupling**2
    out[0], out[1] = speed, spin
    out[2] = (rig.pole * force - coupling * torque) / determinant
    out[3] = (base * torque - coupling * force) / determinant
    out[4] = (command - lagged) / lag if lag > 0 else 0.0


@kernel
def _hold(
    state: Array, command: float, seconds: float, rig: Equations, lag: float, dead_zone: float
) -> float:
    """Advance the state in place, and return the furthest that the base was from the middle."""
    if lag == 0:
        state[4] = command
    substep = LONGEST_SUBSTEP if lag == 0 else min(LONGEST_SUBSTEP, lag / 4)
    count, work, furthest = math.ceil(seconds / substep), np.empty((3, 5)), 0.0
    for _ in range(count):
        runge_kutta(_rates, (rig, command, lag, dead_zone), state, seconds / count, work)
        furthest = max(furthest, abs(state[0]))
    return furthest
