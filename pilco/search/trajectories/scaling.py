"""A situation as a system and a price, whose sizes come from the data and from random plans.

Nothing that follows then depends on the units of the state, the actions or the cost.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from pilco.costs import Cost
from pilco.data import spread
from pilco.prediction.stepper import Array, Stepper
from pilco.search.situation import Situation
from pilco.search.trajectories.ilqr import Plans
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System

MOTION, EFFORT = 0.01, 0.02  # the weights in a price, for usual changes and for full controls
BLUR = 0.1  # of each entry's range, for a cost that is smooth only over many trajectories
SWING = 0.3  # see `System`. Only encoders are fine enough for a model to learn sharp friction
MOST_GROWTH = 10.0  # Random plans may range this many times as far as the data, and be believed.


def system_for(situation: Situation) -> System:
    problem, world = situation.problem, situation.world.on("cpu")
    scale = spread(situation.data.states)
    scale[world.coordinates.turning] = 1.0
    low, high, centre = problem.low.numpy(), problem.high.numpy(), world.starts.mean.mean(0).numpy()
    swing = SWING if world.structure.hidden else 0.0
    return System(Stepper(world, problem.actions), low, high, centre, scale.numpy(), swing)


def rescaled(situation: Situation, system: System, random: Plans) -> System:
    """Gentle episodes understate how far the plant can go."""
    scale = _range(random.states).clip(system.scale, MOST_GROWTH * system.scale)
    scale[situation.world.coordinates.turning] = 1.0
    return replace(system, scale=scale)


@torch.no_grad()
def price_for(situation: Situation, cost: Cost, random: Plans) -> Price:
    changes, _, rows = random.steps
    measured = _size(situation.data.changes.numpy())
    # The memory has to come to rest too, or a plan could end at no equilibrium.
    memory = situation.data.states[:, len(measured) :].numpy()
    measured = np.append(measured, _size(np.diff(memory, axis=0, prepend=0)))
    pace = np.median(_size(changes), 0).clip(measured, MOST_GROWTH * measured)
    motion = np.where(pace > 0, MOTION / pace**2, 0.0)
    row_scale = np.where(_range(rows) > 0, _range(rows), 1.0)
    smooth = cost.blurred(torch.from_numpy(BLUR * row_scale))
    return Price(smooth, _unit(situation), row_scale, motion, EFFORT)


def _unit(situation: Situation) -> float:
    """The range of a step's cost, of which episodes far from the goal have seen only a part."""
    (least, most), scores = situation.problem.cost.bounds, situation.scores
    if 0 < most - least < math.inf:
        return most - least
    return max(scores.range, float(scores.steps.median()) - scores.least)


def _size(values: Array) -> Array:
    """The root mean square over the steps of values (..., steps, entries)."""
    return np.sqrt(np.square(values).mean(-2))


def _range(values: Array) -> Array:
    """The usual standard deviation (entries,) within a plan, of values (plans, steps, entries)."""
    return np.median(np.nan_to_num(values.std(1)), 0)
