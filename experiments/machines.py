"""The tasks on the laboratory rigs and on the unicycle."""

import math
from copy import copy
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

import pilco
from envs import CartPoleRig, Furuta, Rig, RigEnv, Unicycle, UnicycleEnv
from envs.unicycle import AHEAD, LEFT, PITCH, ROLL, SIZE, YAW
from experiments.task import Outcome, Task, held
from pilco.stages.pointwise import axes


def rig_task(plant: Rig, radius: float, trials: int) -> Task:
    """Success is to meet no stop, and to be within `radius` of the goal for the last second.

    The learner is told that the second reading is an angle, and nothing else of the rig.
    """
    succeeded = partial(_lasted, radius, round(1 / plant.step))
    env = partial(RigEnv, plant)
    return Task(env, machine_cost(plant), plant.steps, [1], trials, succeeded, plant=plant)


def unicycle_task(plant: Unicycle, radius: float, steps: int) -> Task:
    """Success is to last the episode, and to end within `radius` metres of the origin.

    The model is a GP alone, because a rolling wheel does not obey a mechanism's equations.
    """
    return Task(
        partial(UnicycleEnv, plant),
        machine_cost(plant),
        plant.steps,
        angles=[ROLL, PITCH],
        trials=None,
        succeeded=partial(_lasted, radius, 1),
        options={"steps": steps},
        policy=pilco.LinearPolicy,
        plant=plant,
        make_model=pilco.GP,
    )


def machine_cost(plant: Rig | Unicycle) -> pilco.Cost:
    """The plant's own cost, on the augmented observation."""
    match plant:
        case CartPoleRig(pole_length=length):
            tip = [[1, 0, length, 0], [0, 0, 0, -length]]
            return pilco.SaturatingCost([0, length], plant.width, tip)
        case Furuta(widths=(arm, pole)):
            return pilco.SaturatingCost([0, 0, -1], [arm, pole, pole], torch.eye(4)[[0, 2, 3]])
        case Unicycle():
            return UnicycleCost(plant)
    raise ValueError(f"there is no cost for a {type(plant).__name__}")


def _lasted(radius: float, steps: int, outcome: Outcome) -> bool:
    return not outcome.terminated and held(radius, steps, outcome)


class UnicycleCost(pilco.Cost):
    """The saturating cost of the yaw and of the turntable's place, which holds products of sines.

    For its moments, sigma points give a Gaussian over those four gaps, and the rest is exact.
    """

    bounds = 0.0, 1.0

    def __init__(self, plant: Unicycle) -> None:
        self.plant, self.saturating = plant, pilco.SaturatingCost([0] * 4, plant.widths)

    def at(self, points: Tensor, actions: int, first: int = 0) -> Tensor:
        return self.saturating.at(self._gaps(points), 0)

    def mean(self, x: pilco.Gaussian, actions: int, first: int = 0) -> Tensor:
        return self.saturating.mean(self._spread(x), 0)

    def variance(self, x: pilco.Gaussian, actions: int, first: int = 0) -> Tensor:
        return self.saturating.variance(self._spread(x), 0)

    def widened(self, factor: float) -> Self:
        wide = copy(self)
        wide.saturating = self.saturating.widened(factor)
        return wide

    def settings(self) -> dict[str, Any]:
        heights = [self.plant.radius, self.plant.table_height]
        return super().settings() | {"heights": heights, "width": self.saturating.width.tolist()}

    def _gaps(self, points: Tensor) -> Tensor:
        entries = points.unbind(-1)
        roll, pitch = entries[SIZE : SIZE + 2], entries[SIZE + 2 : SIZE + 4]
        place = self.plant.gaps(entries[AHEAD], entries[LEFT], roll, pitch)
        return torch.stack([*place, entries[YAW]], -1)

    def _spread(self, x: pilco.Gaussian) -> pilco.Gaussian:
        return pilco.Gaussian.fit(self._gaps(x.at(math.sqrt(x.size) * axes(x))))
