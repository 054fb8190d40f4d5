"""Plants that lack what the benchmarks have in common: symmetry, ideal forces, or joints."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from envs.links import Array

GRAVITY = 9.82
SUBSTEPS = 5


class Irregular(gym.Env[Array, Array]):
    """Differential equations with one action. The sensors report `zero + units × state`.

    The reward is minus the true `distance` from the goal, which `info` has too.
    """

    dt: float
    steps: int
    limits: tuple[float, float]
    start_mean: tuple[float, ...]
    start_sd: float
    sensor_sd: float | tuple[float, ...]  # in the units of the state
    zero: Array | float = 0.0
    units: Array | float = 1.0

    def __init__(self) -> None:
        self.action_space = gym.spaces.Box(*self.limits, (1,), np.float64)
        self.observation_space = gym.spaces.Box(-1e9, 1e9, (len(self.start_mean),), np.float64)
        self.state, self.elapsed = np.array(self.start_mean, float), 0

    def rates(self, state: list[float], action: float) -> list[float]:
        raise NotImplementedError

    def distance(self) -> float:
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.elapsed = self.np_random.normal(self.start_mean, self.start_sd), 0
        return self._observe(), {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        held = np.clip(action, *self.limits).item()
        for _ in range(SUBSTEPS):  # of the classic Runge-Kutta rule
            probe = start = self.state
            for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)):
                move = self.dt / SUBSTEPS * np.array(self.rates(probe.tolist(), held))
                self.state, probe = self.state + weight * move, start + reach * move
        self.elapsed += 1
        distance = self.distance()
        return self._observe(), -distance, False, self.elapsed >= self.steps, {"distance": distance}

    def _observe(self) -> Array:
        return self.zero + self.units * self.np_random.normal(self.state, self.sensor_sd)


class LopsidedCartPole(Irregular):
    """A cart-pole on a sloping rail, with a motor that pushes harder than it pulls.

    The sensors give the pole's revolutions a minute, the cart's centimetres from the rail's end,
    the pole's angle (clockwise, and 1 when it hangs) and the cart's inches a second.
    """

    dt, steps, limits = 0.1, 40, (-9.0, 12.0)
    start_mean, start_sd, sensor_sd = (0.0, 0.0, 0.0, 0.0), 0.1, 0.01
    zero, units = np.array([0, 150, 1, 0]), np.array([-30 / math.pi, 100, -1, 1 / 0.0254])
    cart, pole, length, friction, slope = 0.6, 0.4, 0.5, 0.2, 0.1

    def rates(self, state: list[float], action: float) -> list[float]:
        spin, _, angle, speed = state
        mass, moment = self.cart + self.pole, self.pole * self.length / 2
        inertia, coupling = self.pole * self.length**2 / 3, moment * math.cos(angle - self.slope)
        force = action - self.friction * speed - mass * GRAVITY * math.sin(self.slope)
        force += moment * spin**2 * math.sin(angle - self.slope)
        torque, determinant = -moment * GRAVITY * math.sin(angle), mass * inertia - coupling**2
        turn, push = mass * torque - coupling * force, inertia * force - coupling * torque
        return [turn / determinant, speed, spin, push / determinant]

    def distance(self) -> float:
        """Of the tip from where it is when upright at the start, with the rail taken as level."""
        _, position, angle, _ = self.state
        across, up = position + self.length * math.sin(angle), -self.length * math.cos(angle)
        return math.hypot(across, up - self.length)


class WindyPendulum(Irregular):
    """The benchmark's pendulum in a side wind, with a motor that cogs and that fades at speed.

    The state is the angular speed and the angle, which is 0 when it hangs. Each of those three
    forces reaches about a third of the motor's torque, and none is a term of `pilco.Mechanism`.
    """

    dt, steps, limits = 0.1, 40, (-4.0, 4.0)
    start_mean, start_sd, sensor_sd = (0.0, 0.0), 0.1, (0.1, 0.01)
    wind, drag, cogging, fading = 3.0, 0.03, 1.2, 6.0

    def rates(self, state: list[float], action: float) -> list[float]:
        spin, angle = state
        airflow = self.wind * math.cos(angle) - spin
        torque = action / (1 + (spin / self.fading) ** 2) + self.drag * airflow * abs(airflow)
        torque += self.cogging * math.sin(3 * angle + 0.5) - GRAVITY / 2 * math.sin(angle)
        return [3 * torque, spin]

    def distance(self) -> float:
        return 2 * abs(math.cos(self.state[1] / 2))


class Reactor(Irregular):
    """An exothermic stirred tank, in the dimensionless form of Uppal, Ray and Poore (1974).

    The state is the conversion and the temperature, and the action is the coolant's temperature.
    It starts at the cold steady state. The goal is the unstable one between that and ignition.
    """

    dt, steps, limits = 0.3, 40, (-2.0, 2.0)
    start_mean, start_sd, sensor_sd = (0.144, 0.886), 0.02, (0.002, 0.01)
    damkohler, activation, heat, cooling, goal = 0.072, 20.0, 8.0, 0.3, 2.752

    def rates(self, state: list[float], action: float) -> list[float]:
        conversion, temperature = state
        arrhenius = math.exp(temperature / (1 + temperature / self.activation))
        reaction = self.damkohler * (1 - conversion) * arrhenius
        warming = self.heat * reaction - temperature + self.cooling * (action - temperature)
        return [reaction - conversion, warming]

    def distance(self) -> float:
        return abs(self.state[1] - self.goal)
