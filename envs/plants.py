"""The swing-up and balancing plants of the PILCO papers, as Gymnasium environments."""

import math
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from envs.links import Array, Links


@dataclass(frozen=True)
class Plant:
    """A mechanism with its actuators, sensors and episodes. Vary one with `dataclasses.replace`."""

    links: Links
    step: float  # seconds for which each action is held
    steps: int  # in an episode
    limits: tuple[float, ...]  # each action lies within ± its limit
    start_mean: tuple[float, ...]
    start_sd: float | tuple[float, ...]
    sensor_sd: float | tuple[float, ...]
    width: float  # of the saturating cost on the tip's distance from the goal, in metres
    fall: tuple[float, float] | None = None  # the cart's distance and the tilt that end an episode


class PlantEnv(gym.Env[Array, Array]):
    """Observations are the state plus sensor noise, with unwrapped angles.

    The reward is minus the saturating cost. For scoring, `info` has the tip's true `distance`
    from the goal and the cart's true `position`.
    """

    def __init__(self, plant: Plant) -> None:
        self.plant, self.dt = plant, plant.step
        limits, largest = np.array(plant.limits, float), np.finfo(float).max
        self.action_space = gym.spaces.Box(-limits, limits, dtype=np.float64)
        self.observation_space = gym.spaces.Box(
            -largest / 2, largest / 2, (plant.links.size,), np.float64
        )
        self.state, self.elapsed = np.array(plant.start_mean, float), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.elapsed = self._around(self.plant.start_mean, self.plant.start_sd), 0
        return self._around(self.state, self.plant.sensor_sd), {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        plant, links, limits = self.plant, self.plant.links, np.array(self.plant.limits)
        action = np.reshape(action, limits.shape).clip(-limits, limits)
        self.state = links.advance([self.state], [action], plant.step)[0]
        self.elapsed += 1
        joints = links.joints(self.state)
        distance = math.dist(joints[-1], links.goal)
        fallen = plant.fall is not None and bool(
            abs(self.state[0]) > plant.fall[0]
            or -math.cos(self.state[-1] - links.hanging) < math.cos(plant.fall[1])
        )
        reward = math.expm1(-0.5 * (distance / plant.width) ** 2)
        observation = self._around(self.state, plant.sensor_sd)
        info = {"distance": distance, "position": float(joints[0, 0])}
        return observation, reward, fallen, self.elapsed >= plant.steps, info

    def _around(self, mean: ArrayLike, sd: ArrayLike) -> Array:
        return np.add(mean, np.multiply(sd, self.np_random.standard_normal(self.plant.links.size)))


_CARTPOLE = Plant(
    Links((0.5,), (0.5,), cart_mass=0.5, friction=0.1),
    step=0.1,
    steps=40,
    limits=(10,),
    start_mean=(0, 0, 0, 0),
    start_sd=0.1,
    sensor_sd=0.01,
    width=0.25,
)
_DOUBLE_PENDULUM = Plant(
    Links((0.5, 0.5), (0.5, 0.5), hanging=math.pi),
    step=0.1,
    steps=30,
    limits=(2, 2),
    start_mean=(0, 0, math.pi, math.pi),
    start_sd=(0.1, 0.1, 0.01, 0.01),
    sensor_sd=0.01,
    width=0.5,
)
PLANTS = {
    "pendulum": Plant(
        Links((1.0,), (1.0,), friction=0.01),
        step=0.1,
        steps=40,
        limits=(2.5,),
        start_mean=(0, 0),
        start_sd=0.1,
        sensor_sd=(0.1, 0.01),
        width=0.5,
    ),
    "cartpole": _CARTPOLE,
    "cartpole-balance": replace(
        _CARTPOLE,
        step=0.05,
        steps=80,
        start_mean=(0, 0, 0, math.pi),
        start_sd=0.05,
        fall=(2.4, math.radians(30)),
    ),
    "double-pendulum": _DOUBLE_PENDULUM,
    "pendubot": replace(_DOUBLE_PENDULUM, step=0.05, steps=60, limits=(3.5,), width=0.25),
    "acrobot": replace(
        _DOUBLE_PENDULUM,
        links=replace(_DOUBLE_PENDULUM.links, elbow=True),
        step=0.04,
        steps=100,
        limits=(3.5,),
    ),
    "cart-double-pendulum": Plant(
        Links((0.5, 0.5), (0.6, 0.6), cart_mass=0.5, friction=0.1, hanging=math.pi),
        step=0.05,
        steps=100,
        limits=(20,),
        start_mean=(0, 0, 0, 0, math.pi, math.pi),
        start_sd=(0.1, 0.1, 0.1, 0.1, 0.01, 0.01),
        sensor_sd=0.01,
        width=0.5,
    ),
}


def make(name: str) -> PlantEnv:
    if name not in PLANTS:
        raise ValueError(f"there is no plant {name!r}; choose from {', '.join(PLANTS)}")
    return PlantEnv(PLANTS[name])
