"""Stages are built on the processor, and copied to the device of their input."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from pilco.stages import Affine, Expansion, Flow, Matern, Perceptron, Sines, Stage

BUILT_IN = Affine, Expansion, Flow, Matern, Perceptron, Sines

S = TypeVar("S", bound=Stage)
T = TypeVar("T")


def moved(stage: S, device: torch.device) -> S:
    if device.type == "cpu" or not isinstance(stage, BUILT_IN):
        return stage
    return mapped(stage, lambda tensor: tensor.to(device))


def mapped(value: T, function: Callable[[Tensor], Tensor]) -> T:
    """Nested tuples and dataclasses, with the function applied to each tensor of real numbers."""
    new: Any = value
    if isinstance(value, Tensor) and value.is_floating_point():
        new = function(value)
    elif isinstance(value, tuple):
        new = tuple(mapped(each, function) for each in value)
    elif is_dataclass(new):
        new = replace(new, **{name: mapped(each, function) for name, each in vars(new).items()})  # type: ignore[type-var]
    return new  # type: ignore[no-any-return]
