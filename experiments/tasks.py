"""The benchmark tasks, and how to find a user's."""

import importlib.util
import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation

import pilco
from envs import (
    PLANTS,
    Cars,
    CartPoleRig,
    Furuta,
    LopsidedCartPole,
    Plant,
    PlantEnv,
    Reactor,
    Unicycle,
    WindyPendulum,
)
from envs.irregular import Irregular
from experiments.environments import is_environment, reward_task
from experiments.machines import rig_task, unicycle_task
from experiments.task import Outcome, Task, held


def swing_up(plant: Plant, radius: float, trials: int) -> Task:
    """Success is a tip within `radius` metres of the goal throughout the last second."""
    links = plant.links
    variance = np.broadcast_to(plant.start_sd, links.size) ** 2
    return Task(
        partial(PlantEnv, plant),
        pilco.SaturatingCost(links.goal, plant.width, links.tip_features()),
        plant.steps,
        links.angles,
        trials,
        partial(held, radius, round(1 / plant.step)),
        {"start": pilco.Gaussian(plant.start_mean, np.diag(variance))},
        plant=plant,
    )


def _in_millimetres(task: Task) -> Task:
    """The cart-pole as a sensor might report it: mm, mm/s, degrees a second, radians."""
    assert isinstance(task.plant, Plant)
    links, units = task.plant.links, np.array([1000, 1000, 180 / math.pi, 1])
    features, start = links.tip_features() / np.append(units, [1, 1]), task.options["start"]
    return replace(
        task,
        make_env=lambda: TransformObservation(task.make_env(), lambda seen: units * seen, None),
        cost=pilco.SaturatingCost(1000 * links.goal, 1000 * task.plant.width, 1000 * features),
        options={
            "start": pilco.Gaussian(
                units * start.mean.numpy(), np.outer(units, units) * start.cov.numpy()
            )
        },
        plant=None,
    )


def _noise(observation: np.ndarray, low: float, high: float) -> float:
    """Uniform noise that the noisy observation decides, so that a resumed run repeats it."""
    return np.random.default_rng(list(observation.tobytes())).uniform(low, high)


def _with_walls(task: Task, low: float, high: float = math.inf) -> Task:
    def centring(seen: np.ndarray) -> float:
        return -20 * seen[0] - 5 * seen[1] + _noise(seen, -5, 5)

    return replace(
        task,
        constraints=[pilco.Bound(0, low, high)],
        unsafe=lambda outcome: not all(low < info["position"] < high for info in outcome.infos),
        safe_controller=centring,
    )


def _crashed(outcome: Outcome) -> bool:
    return any(info["unsafe"] for info in outcome.infos)


def _irregular(
    env: type[Irregular], cost: pilco.Cost, angles: list[int], radius: float, trials: int
) -> Task:
    """Success is to stay within `radius` of the goal for the last ten steps."""
    return Task(env, cost, env.steps, angles, trials, partial(held, radius, 10))


def _lopsided_cost() -> pilco.Cost:
    """The cart-pole's cost, in terms of this plant's sensors."""
    length, (_, middle, hanging, _) = LopsidedCartPole.length, LopsidedCartPole.zero
    cos, sin = length * math.cos(hanging), length * math.sin(hanging)
    tip = [[0, 0.01, 0, 0, -cos, sin], [0, 0, 0, 0, -sin, -cos]]
    return pilco.SaturatingCost([0.01 * middle, length], 0.25, tip)


TASKS = {
    "cartpole": swing_up(PLANTS["cartpole"], 0.1, trials=4),
    "pendulum": swing_up(PLANTS["pendulum"], 0.2, trials=3),
    "double-pendulum": swing_up(PLANTS["double-pendulum"], 0.2, trials=3),
    "pendubot": swing_up(PLANTS["pendubot"], 0.2, trials=3),
    "acrobot": swing_up(PLANTS["acrobot"], 0.2, trials=6),
    "cart-double-pendulum": replace(
        swing_up(PLANTS["cart-double-pendulum"], 0.24, trials=3), policy=pilco.TrackingPolicy
    ),
    "cartpole-balance": replace(
        swing_up(PLANTS["cartpole-balance"], 0.1, trials=4),
        succeeded=lambda outcome: not outcome.terminated,
        policy=pilco.LinearPolicy,
    ),
    "cartpole-wall": _with_walls(swing_up(PLANTS["cartpole"], 0.1, trials=8), -0.7),
    "cartpole-track": _with_walls(swing_up(PLANTS["cartpole"], 0.1, trials=6), -0.4, 0.4),
    "cartpole-rig": rig_task(CartPoleRig(), 0.1, trials=3),
    "furuta": rig_task(Furuta(), 0.2, trials=3),
    "unicycle": unicycle_task(Unicycle(), 1.0, steps=400),
    "cars": Task(
        Cars,
        pilco.SaturatingCost(target=[4], width=3, features=[[1, 0, 0, 0]]),
        Cars.steps,
        trials=8,
        succeeded=lambda outcome: outcome.infos[-1]["position"] > 1 and not _crashed(outcome),
        options={"start": pilco.Gaussian(Cars.start_mean, Cars.start_sd**2 * np.eye(4))},
        constraints=[pilco.Box([0, 2], -Cars.crossing, Cars.crossing, inside=False)],
        unsafe=_crashed,
        safe_controller=partial(_noise, low=-0.2, high=-0.05),
    ),
    "cartpole-mm": _in_millimetres(swing_up(PLANTS["cartpole"], 0.1, trials=4)),
    "cartpole-lopsided": _irregular(LopsidedCartPole, _lopsided_cost(), [2], 0.1, trials=4),
    "pendulum-windy": _irregular(
        WindyPendulum,
        pilco.SaturatingCost([0, -1], 0.5, [[0, 0, 1, 0], [0, 0, 0, 1]]),
        [1],
        0.2,
        trials=4,
    ),
    "reactor": _irregular(
        Reactor, pilco.SaturatingCost([Reactor.goal], 0.7, [[0, 1]]), [], 0.1, trials=4
    ),
    "Pendulum-v1": Task(
        partial(gym.make, "Pendulum-v1"),
        pilco.SaturatingCost(target=[1, 0, 0], width=[1, 1, 8]),
        horizon=100,
        trials=3,
        succeeded=lambda outcome: outcome.total_reward > -400,
        options={"repeat": 2},
        test_horizon=200,
    ),
    "MountainCarContinuous-v0": Task(
        partial(gym.make, "MountainCarContinuous-v0"),
        pilco.SaturatingCost(target=[0.55], width=0.4, features=[[1, 0]]),
        horizon=250,
        trials=6,
        succeeded=lambda outcome: outcome.terminated,
        options={"repeat": 5},
        test_horizon=999,
    ),
}


def from_file(reference: str) -> Any:
    """The object that `file.py:name` refers to. This runs the file."""
    file, _, name = reference.rpartition(":")
    spec = importlib.util.spec_from_file_location(f"pilco_user_{Path(file).stem}", file)
    if spec is None or spec.loader is None or not Path(file).is_file():
        raise ValueError(f"{reference!r} is not of the form file.py:name, with a file that exists")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise ValueError(f"{file} defines no {name!r}")
    return getattr(module, name)


def find_task(name: str, rewarded: bool = False) -> Task:
    """A built-in task by name, a user's as `file.py:name`, or an environment by its Gymnasium ID.

    Two built-in tasks are such environments with a cost of ours. `rewarded` leaves that cost out.
    """
    if is_environment(name) and (rewarded or name not in TASKS):
        return reward_task(name)
    if ":" not in name and name not in TASKS:
        names = ", ".join(TASKS)
        raise ValueError(f"there is no task {name!r}; use file.py:name, a Gymnasium ID or {names}")
    task = TASKS.get(name) or from_file(name)
    if not isinstance(task, Task):
        raise ValueError(f"{name} must be an experiments.task.Task, not {type(task).__name__}")
    return task
