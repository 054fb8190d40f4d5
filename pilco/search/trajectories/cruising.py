"""Feedback about a steady motion, for a plant that none can balance at rest.

A bicycle falls sideways unless it rolls, and a unicycle unless it rolls or spins: at rest, no
action has a first-order effect on the lean.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from pilco.models.inference import CLEAR, trapezoid
from pilco.prediction.stepper import Array
from pilco.search.selecting import ARRIVED
from pilco.search.situation import Situation
from pilco.search.trajectories.ilqr import optimise, roll_out
from pilco.search.trajectories.planning import LIMITS
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System
from pilco.search.trajectories.tracking import Trackers, track

SPEEDS = [0.8**k for k in range(12)]  # shares of the fastest that a joint has moved
STEPS, ITERATIONS, STILLNESS = 3, 6, 100.0  # of the plan that gathers speed
STEADY = 0.2  # the share of the speed by which it may vary
# Without a discount, feedback strains against drifts that are only the model's error. The heavier
# ones let even a slow fall happen, and so last longer while the model is poor.
DISCOUNTS = 0.85, 0.55, 0.3


class Cruise(NamedTuple):
    """One joint moves at a steady speed, and the others are still."""

    position: int  # entries of the state
    velocity: int
    move: float  # of the position, in each step


def cruises(situation: Situation) -> list[Cruise]:
    """The two fastest that the cost allows, of the joint whose motion it heeds least.

    A model learns one motion sooner than many, so they go the way that the data mostly has.
    """
    changes, scores = situation.data.changes, situation.scores
    fastest = changes.abs().amax(0).copysign(changes.mean(0)).tolist()

    def allowed(cruise: Cruise) -> bool:
        entry = situation.world.coordinates.kept[cruise.position]
        price = scores.aside(entry, cruise.move * torch.arange(scores.horizon))
        return price < ARRIVED * scores.unit and all(entry != i for i, _, _ in situation.envelope)

    def clear(q: int, v: int) -> bool:
        _, left = trapezoid(situation.data.states[:, v], changes[:, v], changes[:, [q]])
        return bool(left < CLEAR)

    joints = [joint for joint in situation.world.structure.joints if clear(*joint)]
    options = [Cruise(q, v, share * fastest[q]) for share in SPEEDS for q, v in joints]
    options = [*filter(allowed, options)]
    return [each for each in options if each.position == options[0].position][:2]


def cruising(
    system: System, price: Price, starts: Array, cruise: Cruise, efforts: Sequence[float]
) -> list[Trackers]:
    """For each effort, LQR about the motion, which is an equilibrium in a frame that moves with it.

    A plan leads there from each of the starts (components, state), so that whatever the plant
    conserves is the same at both.
    """
    drift = cruise.move * np.eye(starts.shape[1])[cruise.position]

    def seen_moving(states: Array, actions: Array) -> tuple[Array, Array]:
        following, rows = system.stepper(states, actions)
        return following - drift, rows

    moving = replace(system, stepper=seen_moving, scale=system.scale.copy())
    limits = np.full((len(starts), 1), max(LIMITS))
    plans = roll_out(moving, starts, limits, np.zeros((len(starts), STEPS, len(system.low))))
    plans = optimise(moving, replace(price, stillness=STILLNESS), plans, ITERATIONS)
    moving.scale[cruise.velocity] = STEADY * abs(plans.states[:, -1, cruise.velocity]).max() or 1.0
    found = [each for x in DISCOUNTS for each in track(moving, price, plans, efforts, x)]
    for each in found:
        each.gains[..., cruise.position] = 0
    return [Trackers(*(steps[:, -1:] for steps in each)) for each in found]
