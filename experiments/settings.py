"""Settings by name, such as plant.masses, and how they change a task or a learner."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import gymnasium as gym
import numpy as np

from envs import Plant, PlantEnv, Rig, RigEnv, Unicycle, UnicycleEnv
from experiments.machines import machine_cost
from experiments.task import Task
from experiments.tasks import swing_up
from pilco import Cost

Settings = Mapping[str, Any]

GROUPS = "plant", "env", "algorithm", "model"
LINKS = "masses", "lengths", "cart_mass", "friction", "gravity"
PLANT = *LINKS, "limits", "start_sd", "sensor_sd", "width"
MAY_BE_ZERO = "friction", "gravity", "_sd", "delay", "lag", "dead_zone", "cogging", "slope"


class Noisy(gym.ObservationWrapper[Any, Any, Any]):
    """Adds Gaussian noise to each observation. The seed of `reset` decides it."""

    def __init__(self, env: gym.Env, sd: Any) -> None:
        super().__init__(env)
        self.sd = np.reshape(sd, env.observation_space.shape or ())

    def observation(self, observation: Any) -> Any:
        return self.np_random.normal(observation, self.sd)


def vary_task(task: Task, settings: Settings) -> Task:
    """The task under its share of the settings: `plant.NAME`, `env.NAME` and `noise`."""
    for name in settings:
        if name != "noise" and not name.startswith(tuple(f"{group}." for group in GROUPS)):
            forms = ", ".join(f"{group}.NAME" for group in GROUPS)
            raise ValueError(f"there is no setting {name!r}; use {forms} or noise")
    if changes := _group(settings, "plant"):
        task = _vary_plant(task, changes)
    if changes := _group(settings, "env"):
        task = replace(task, make_env=partial(task.make_env, **changes))
        try:
            task.make_env().close()
        except TypeError as error:
            raise ValueError(f"the environment cannot be made with {changes}: {error}") from None
    if "noise" in settings:
        make_env = task.make_env
        with make_env() as env:
            size = gym.spaces.flatdim(env.observation_space)
        sd = _quantities("noise", settings["noise"], size, may_be_zero=True)
        task = replace(task, make_env=lambda: Noisy(make_env(), sd))
    return task


def vary_parts(parts: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Keywords of `pilco.learn` under the settings `algorithm.NAME` and `model.NAME`."""
    parts = dict(parts)
    if changes := _group(settings, "algorithm"):
        parts["algorithm"] = _vary_fields("algorithm", parts["algorithm"], changes)
    if changes := _group(settings, "model"):
        model = parts["model"] if "model" in parts else parts["algorithm"].default_model()
        parts["model"] = _vary_fields("model", model, changes)
    return parts


def cost_settings(task: Task) -> dict[str, Any] | None:
    """The cost as a run records it, unless it is a plain function."""
    return task.cost.settings() if isinstance(task.cost, Cost) else None


def _group(settings: Settings, group: str) -> dict[str, Any]:
    prefix = f"{group}."
    return {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}


def _quantities(name: str, value: Any, size: int, may_be_zero: bool) -> tuple[float, ...]:
    """One number stands for all the entries."""
    numbers = value if isinstance(value, list | tuple) else [value] * size
    if len(numbers) != size or not all(
        type(x) in (int, float) and (0 < x < np.inf or may_be_zero and x == 0) for x in numbers
    ):
        kind = "a number, 0 or more" if may_be_zero else "a positive number"
        raise ValueError(f"{name} must be {kind}, or a list of {size}, not {value!r}")
    return tuple(map(float, numbers))


def _vary_plant(task: Task, changes: dict[str, Any]) -> Task:
    """The goal moves with the links' lengths, and the learner is told of a new start."""
    plant, env = task.plant, getattr(task.make_env, "func", None)
    if isinstance(plant, Rig | Unicycle) and env in (RigEnv, UnicycleEnv):
        return _vary_machine(task, plant, env, changes)
    if not isinstance(plant, Plant) or env is not PlantEnv:
        raise ValueError("plant settings need one of this package's plants; try env.NAME or noise")
    links, values = plant.links, dict[str, Any]()
    known = [name for name in PLANT if name != "cart_mass" or links.cart_mass is not None]
    for name, value in changes.items():
        if name not in known:
            raise ValueError(f"the plant has no setting {name!r}; choose from {', '.join(known)}")
        old = getattr(links if name in LINKS else plant, name)
        size = links.size if name.endswith("_sd") else np.size(old)
        numbers = _quantities(f"plant.{name}", value, size, name.endswith(MAY_BE_ZERO))
        values[name] = numbers if size > 1 or isinstance(old, tuple) else numbers[0]
    links = replace(links, **{name: values.pop(name) for name in LINKS if name in values})
    before, after = (swing_up(p, 0, 1) for p in (plant, replace(plant, links=links, **values)))
    if changes.keys() & {"lengths", "width"}:
        if cost_settings(task) != cost_settings(before):
            raise ValueError("the task has a cost of its own, so its lengths and width are fixed")
        task = replace(task, cost=after.cost)
    if "start_sd" in changes:
        task = replace(task, options=task.options | after.options)
    return replace(task, make_env=after.make_env, plant=after.plant)


def _vary_machine(task: Task, plant: Rig | Unicycle, env: Any, changes: dict[str, Any]) -> Task:
    """Any of a rig's or the unicycle's quantities but its timing. The goal moves with them."""
    known = [f.name for f in fields(plant) if f.name not in ("step", "steps")]
    values = dict[str, Any]()
    for name, value in changes.items():
        if name not in known:
            raise ValueError(f"the plant has no setting {name!r}; choose from {', '.join(known)}")
        old = getattr(plant, name)
        numbers = _quantities(f"plant.{name}", value, np.size(old), name.endswith(MAY_BE_ZERO))
        values[name] = numbers if isinstance(old, tuple) else numbers[0]
    varied = replace(plant, **values)
    if (usual := machine_cost(plant).settings()) != machine_cost(varied).settings():
        if cost_settings(task) != usual:
            raise ValueError("the task has a cost of its own, so its lengths and width are fixed")
        task = replace(task, cost=machine_cost(varied))
    return replace(task, make_env=partial(env, varied), plant=varied)


def _vary_fields(group: str, part: Any, changes: dict[str, Any]) -> Any:
    given = {f.name: f.type for f in fields(part) if f.init} if is_dataclass(part) else {}
    known = [name for name in given if isinstance(getattr(part, name), int | float | str | None)]
    for name, value in changes.items():
        if name not in known:
            choice = f"choose from {', '.join(known)}" if known else "it has none"
            raise ValueError(f"{type(part).__name__} has no setting {name!r}; {choice}")
        old = getattr(part, name)
        kinds = (int, float) if isinstance(old, float) else (type(old),)
        if old is not None and type(value) not in kinds and not _admits(given[name], value):
            raise ValueError(f"{group}.{name} must be a value like {old!r}, not {value!r}")
    return replace(part, **changes)


def _admits(annotation: Any, value: Any) -> bool:
    """Whether an annotation such as `bool | Literal["actions"]` names the value or its type."""
    if get_origin(annotation) is Annotated:
        return _admits(get_args(annotation)[0], value)
    if get_origin(annotation) is Literal:
        return value in get_args(annotation)
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    return annotation is type(value) or any(_admits(each, value) for each in choices)
