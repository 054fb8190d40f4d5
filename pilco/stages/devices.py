"""Stages are built on the processor, and copied to the device of their input."""

from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor

from pilco.stages import Affine, Expansion, Flow, Perceptron, Sines, Stage

S = TypeVar("S", bound=Stage)


def moved(stage: S, device: torch.device) -> S:
    if device.type == "cpu" or not isinstance(
        stage, Affine | Expansion | Flow | Perceptron | Sines
    ):
        return stage

    def move(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(move, value))
        return value.to(device) if isinstance(value, Tensor) else value

    return replace(stage, **{name: move(value) for name, value in vars(stage).items()})  # type: ignore
