"""Plans from many random starts, grown from a short horizon to the whole."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.interpolate import make_interp_spline

from pilco.policies import Policy
from pilco.prediction.propagators import MeanOnly
from pilco.prediction.stepper import Array
from pilco.prediction.world import World
from pilco.search.trajectories.ilqr import Plans, optimise, roll_out
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System
from pilco.search.trajectories.tracking import track

LIMITS = 0.95, 0.8, 0.6  # shares of the action's range that plans may use, in turn
KNOTS, KNOT_SD = 8, 0.7  # of a random control sequence, before tanh
CATCHING_EFFORT = 3.0


class Growth(NamedTuple):
    """One round of iterative LQR."""

    widening: float  # the power of the search's widening: 1 is the widest cost, 0 the true one
    extension: float  # the share of the whole horizon that is added first
    stillness: float  # as in `Price`: it makes a plan stop at the goal, and not fly through it
    iterations: float  # a share of the search's
    survivors: float  # the share of the plans that go on


SCHEDULE = (
    Growth(widening=1.0, extension=0.0, stillness=1, iterations=0.5, survivors=0.75),
    Growth(widening=1.0, extension=0.0, stillness=1, iterations=0.5, survivors=1.0),
    Growth(widening=0.5, extension=0.05, stillness=10, iterations=0.4, survivors=0.66),
    Growth(widening=0.0, extension=0.05, stillness=100, iterations=0.4, survivors=1.0),
    Growth(widening=0.0, extension=0.05, stillness=100, iterations=0.4, survivors=1.0),
)


def random_plans(
    system: System, starts: Array, tries: int, steps: int, rng: np.random.Generator
) -> Plans:
    """Smooth random controls, `tries` times from each of the starts (components, state) in turn."""
    knots = np.tanh(rng.normal(0, KNOT_SD, (len(starts) * tries, KNOTS, len(system.low))))
    line = make_interp_spline(np.linspace(0, 1, KNOTS), knots, k=1, axis=1)
    limits = np.tile(np.resize(LIMITS, tries), len(starts))[:, None]
    controls = limits[..., None] * line(np.linspace(0, 1, steps))
    return roll_out(system, starts.repeat(tries, 0), limits, controls)


@torch.no_grad()
def resumed(system: System, world: World, last: Policy, field: Plans) -> Plans:
    """The plans, with each component's first replaced by what the last tracker would now do.

    The model is best along that path, so a plan which stays near it gains from every episode.
    """
    actions = MeanOnly()(world, last, field.controls.shape[1])[..., -len(system.low) :].numpy()
    shares = np.nan_to_num(2 * (actions - system.low) / (system.high - system.low) - 1)
    controls, limits = field.controls.copy(), field.limits.copy()
    first = slice(None, None, len(controls) // len(shares))
    controls[first] = shares
    limits[first, 0] = abs(shares).max((1, 2)).clip(min(LIMITS), max(LIMITS))
    return roll_out(system, field.states[:, 0], limits, controls)


def grown(
    system: System,
    price: Price,
    plans: Plans,
    components: int,
    horizon: int,
    widening: float,
    iterations: int,
) -> Plans:
    """The more promising of the plans, optimised and then continued to the whole horizon.

    Each of the start's components keeps as many as the others.
    """
    for growth in SCHEDULE:
        cost = price.cost.widened(widening**growth.widening)
        eased = replace(price, cost=cost, stillness=growth.stillness)
        more = min(round(growth.extension * horizon), horizon - plans.controls.shape[1])
        controls = np.pad(plans.controls, ((0, 0), (0, more), (0, 0)))
        plans = roll_out(system, plans.states[:, 0], plans.limits, controls)
        plans = optimise(system, eased, plans, math.ceil(growth.iterations * iterations))
        plans = _promising(eased, plans, components, growth.survivors)
    return _caught(system, price, plans, horizon)


def staying(system: System, price: Price, starts: Array, horizon: int) -> Plans:
    """For each of the starts (components, state), the plan to hold the nearest equilibrium."""
    idle = np.zeros((len(starts), 1, len(system.low)))
    limits = np.full((len(starts), 1), max(LIMITS))
    return _caught(system, price, roll_out(system, starts, limits, idle), horizon)


def caught_sooner(system: System, price: Price, plans: Plans) -> Plans:
    """Each plan, or if that is cheaper its part up to its cheapest step, continued by LQR.

    A plan may come to the goal, linger, and then slip away.
    """
    prices, better = price(*plans.steps), Plans(*map(np.copy, plans))
    for k, last in enumerate(prices.argmin(1)):
        states, controls, rows, limits = plans.take([k])
        part = Plans(states[:, : last + 2], controls[:, : last + 1], rows[:, : last + 1], limits)
        other = _caught(system, price, part, prices.shape[1])
        if price(*other.steps).sum() < prices[k].sum() - 1:
            for old, new in zip(better, other, strict=True):
                old[k] = new[0]
    return better


def _caught(system: System, price: Price, plans: Plans, horizon: int) -> Plans:
    """The plans, continued by LQR at the equilibria where they end."""
    (trackers,) = track(system, price, plans, [CATCHING_EFFORT])
    references, controls, gains = trackers.lasting(horizon)
    return roll_out(system, plans.states[:, 0], plans.limits, controls, (references, gains))


def _promising(price: Price, plans: Plans, components: int, share: float) -> Plans:
    """That share of each component's plans. The later half of a plan tells where it leads."""
    prices = price(*plans.steps)
    totals = prices[:, prices.shape[1] // 2 :].sum(1).reshape(components, -1)
    order = totals.argsort(axis=1, stable=True)[:, : math.ceil(share * totals.shape[1])]
    return plans.take((order + totals.shape[1] * np.arange(components)[:, None]).ravel())
