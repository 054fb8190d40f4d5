"""Trackers in simulated episodes, each with its own start, model and sensor noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from pilco.prediction.stepper import Array, Stepper
from pilco.prediction.world import World
from pilco.search.selecting import weighed
from pilco.search.trajectories.ilqr import Plans, roll_out
from pilco.search.trajectories.price import Price
from pilco.search.trajectories.system import System
from pilco.search.trajectories.tracking import Trackers, track

EPISODES, FEWEST_EPISODES = 32, 8  # from the whole start, and from each of its components
SWINGS = 1.0, 1.4, 2.0  # multiples of the system's


class Performance(NamedTuple):
    """The episodes of one tracker."""

    seen: Array  # (episodes, steps, state): the states, with the sensor's noise
    wanted: Array  # (episodes, steps, actions): its controls there, before the limits
    scores: Array  # (episodes,)


@dataclass(frozen=True)
class Rehearsal:
    """All trackers meet the same random numbers, so they are compared fairly."""

    world: World
    system: System
    price: Price
    horizon: int
    seed: int
    worst: float = np.inf  # the most that a step's price counts
    disturbance: float = 0.0  # the standard deviation of noise on the controls

    def __call__(self, trackers: Trackers, components: np.ndarray) -> Iterator[Performance]:
        """Each tracker starts from the component of the world's starts that is named for it."""
        world, rng, actions = self.world, np.random.default_rng(self.seed), len(self.system.low)
        count, size = max(FEWEST_EPISODES, EPISODES // len(world.starts.mean)), world.starts.size
        starts = world.starts.at(torch.from_numpy(rng.standard_normal((count, size)))).numpy()
        errors = rng.normal(0, world.structure.seen_noise(size), (count, self.horizon, size))
        kicks = rng.normal(0, self.disturbance, (count, self.horizon, actions))
        drawn = world.drawn(count, torch.Generator().manual_seed(self.seed))
        system = replace(self.system, stepper=Stepper(drawn, actions, rng))
        first_draws = rng.bit_generator.state

        lanes = zip(components, *trackers.lasting(self.horizon), strict=True)
        for component, references, controls, gains in lanes:
            rng.bit_generator.state = first_draws
            feedback = references - errors, gains[None]
            runs = roll_out(system, starts[:, component], np.ones(1), controls + kicks, feedback)
            seen = runs.states[:, :-1] + errors
            wanted = controls + (gains @ (seen - references)[..., None])[..., 0]
            scores = weighed(torch.from_numpy(self.price(*runs.steps)), self.worst)
            yield Performance(seen, wanted, scores.numpy())


def retuned(rehearsal: Rehearsal, plans: Plans, efforts: Sequence[float]) -> Trackers:
    """For each component's plan, the best in rehearsal of the trackers for several swings.

    Dry friction acts as a viscous one that falls with the size of the motion. Feedback for too
    small a swing is unstable, and feedback for too large a one hunts round the goal.
    """
    system, components = rehearsal.system, np.arange(len(plans.rows))
    systems = [replace(system, swing=factor * system.swing) for factor in SWINGS]
    options = [one for each in systems for one in track(each, rehearsal.price, plans, efforts)]
    scores = [[one.scores.mean() for one in rehearsal(each, components)] for each in options]
    best = np.argmin(scores, 0)
    return Trackers(*(np.stack(each)[best, components] for each in zip(*options, strict=True)))
