"""A run's parts as plain data, and from plain data again. No code is stored or run."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch

from pilco import algorithms, models, policies
from pilco.costs import Constraint
from pilco.costs.restoring import restored_cost
from pilco.gaussian import Gaussian
from pilco.policies import Interface
from pilco.prediction import propagators
from pilco.search import optimisers, planner
from pilco.search.problem import Problem
from pilco.structure import Structure


def classes_by_name(own: Iterable[type] = ()) -> dict[str, type]:
    """The classes that a saved run may name: the package's parts, and the user's own."""
    modules = algorithms, models, policies, propagators, optimisers, planner
    members = [each for module in modules for each in vars(module).values()]
    parts = [each for each in members if isinstance(each, type) and is_dataclass(each)]
    return {kind.__name__: kind for kind in (*parts, *own)}


def describe(part: Any) -> Any:
    """Settings as plain data. Of an object that is no dataclass, only the class is recorded."""
    if isinstance(part, type):
        return part.__name__
    if hasattr(part, "settings") and callable(part.settings):
        return part.settings()
    if is_dataclass(part):
        given = [each.name for each in fields(part) if each.init]
        return {"kind": type(part).__name__} | {n: describe(getattr(part, n)) for n in given}
    if isinstance(part, list | tuple):
        return [describe(each) for each in part]
    if isinstance(part, torch.Tensor | np.ndarray | np.generic):
        return part.tolist()
    if isinstance(part, str | float | int | None):
        return part
    return getattr(part, "__name__", type(part).__name__)


def plain(settings: Any) -> Any:
    """The settings as they will be once they have been saved and read."""
    return json.loads(json.dumps(settings))


def restored(described: Any, classes: Mapping[str, type]) -> Any:
    """The model or algorithm that `describe` gave this for."""
    name = described if isinstance(described, str) else described["kind"]
    if name not in classes:
        raise ValueError(f"{name} is code that was not saved; give it to pilco.load in `classes`")
    if isinstance(described, str):
        return classes[name]()
    known = {each.name for each in fields(classes[name]) if each.init} & described.keys()
    return classes[name](**{key: _value(described[key], classes) for key in known})


def _value(described: Any, classes: Mapping[str, type]) -> Any:
    if isinstance(described, dict):
        return restored(described, classes) if "kind" in described else Constraint(**described)
    if isinstance(described, list):
        return tuple(_value(each, classes) for each in described)
    if isinstance(described, str) and described[:1].isupper():
        if described not in classes:
            raise ValueError(f"{described} is code that was not saved, so give the whole part")
        return classes[described]
    return described


def restored_problem(settings: Mapping[str, Any], cost: Any = None) -> Problem:
    """The problem that gave these settings, or the same with another cost."""
    start = settings["start"]
    return Problem(
        restored_cost(settings["cost"]) if cost is None else cost,
        start["samples"] if "samples" in start else Gaussian(**start),
        **{name: settings[name] for name in ("low", "high", "horizon", "step", "repeat")},
        structure=Structure(**settings["structure"]),
        interface=Interface(**settings.get("interface", {})),
        lifetime=settings.get("lifetime"),
    )


def difference(saved: Any, given: Any) -> str:
    """The first setting that differs, with both values."""
    if isinstance(saved, dict) and isinstance(given, dict):
        # Settings come and go with the package's versions, and they are what has a "kind".
        for key in [key for key in saved if key in given or "kind" not in saved]:
            if changed := difference(saved[key], given.get(key)):
                return f" {key}{changed}"
        return ""
    return "" if saved == given else f": it has {saved!s:.60}, not {given!s:.60}"
