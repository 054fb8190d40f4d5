"""The control step and the planning horizon, from a glimpse of the plant's own time scales."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import gymnasium as gym
import numpy as np
import torch

from pilco.data import Episode, spread
from pilco.learning.environment import LONGEST_PLAN, time_limit
from pilco.learning.episodes import Recording
from pilco.learning.spaces import Spaces
from pilco.models.clipping import unclipped
from pilco.models.inference import inferred
from pilco.structure import Structure
from pilco.utils.threads import one_blas_thread

log = logging.getLogger(__name__)

GLIMPSE, LONG_GLIMPSE = 30, 120  # steps of the environment
PHASE = 0.2  # radians: how far the fastest swing or fall may get in a control step
PLAN = 80  # control steps, which is then two and a half periods of that swing
FEWEST_ACTIONS = 10  # before random ones end an episode
USUAL_LIMIT = 1000  # steps, for an environment that does not declare its own


def outlasts_a_plan(env: gym.Env, free: bool) -> bool:
    """Whether its time limit is too long to plan for. If the user has left the learner `free` to
    choose its episodes, any more than a plan's steps are."""
    limit = time_limit(env)
    return (limit or math.inf) > PLAN if free else (limit or 0) > 2 * LONGEST_PLAN


@dataclass
class Glimpse:
    """A few steps of an environment, with a new random action at each."""

    env: gym.Env
    rewarded: bool
    recordings: list[Recording] = field(default_factory=list)

    @one_blas_thread()
    def timing(
        self,
        known: Structure,
        budget: int | None,
        rng: np.random.Generator,
        rest: Callable[[], object],
    ) -> tuple[int, int]:
        """Take the steps, and choose how many there are to be in a plan and in a control step.

        A plant that neither swings nor falls gets a plan for its whole time limit.
        """
        self._play(min(GLIMPSE, budget or GLIMPSE), rng, rest)
        if (rate := self._rate(known)) < PHASE / 2 and (budget or math.inf) >= 10 * LONG_GLIMPSE:
            self._play(LONG_GLIMPSE, rng, rest)  # A slow swing has hardly begun, and seems faster.
            rate = self._rate(known)
        episodes, limit = self.episodes(repeat=1), time_limit(self.env)
        falls = [len(each) / FEWEST_ACTIONS for each in episodes if each.ending == "terminated"]
        longest = math.ceil((limit or USUAL_LIMIT) / PLAN), (budget or math.inf) / PLAN
        repeat = max(1, int(min(PHASE / max(rate, 1e-9), *longest, *falls)))
        horizon = min(PLAN * repeat, limit or PLAN * repeat)
        log.info("Holding each action for %d steps, and planning over %d", repeat, horizon)
        return horizon, repeat

    def episodes(self, repeat: int) -> list[Episode]:
        """If actions are to be held, these steps count as experience and teach no model."""
        played = (each.episode(1, self.rewarded) for each in self.recordings)
        return [each if repeat == 1 else _unfinished(each) for each in played if each is not None]

    def _rate(self, known: Structure) -> float:
        episodes = self.episodes(repeat=1)
        return fastest_rate(episodes, inferred(known, episodes))

    def _play(self, steps: int, rng: np.random.Generator, rest: Callable[[], object]) -> None:
        spaces = Spaces(self.env)
        while left := steps - sum(len(each.actions) for each in self.recordings):
            self.recordings.append(recording := Recording())
            try:
                seed = int(rng.integers(2**31))
                recording.play(self.env, lambda _: rng.uniform(spaces.low, spaces.high), left, seed)
            finally:
                rest()


def _unfinished(episode: Episode) -> Episode:
    """The same observations, with no whole control step among them."""
    seen, acted, steps = episode.observations, episode.actions, episode.plant_steps
    return Episode(seen[:1], acted[:0], between=seen[1:], unfinished=acted[-1], plant_steps=steps)


def fastest_rate(episodes: list[Episode], structure: Structure) -> float:
    """In radians a step, by the eigenvalues of a line through the encoded states and actions.

    A motion that only dies away needs no quick control, however fast it is.
    """
    (inputs, changes, states), coordinates = unclipped(episodes, structure), structure.coordinates
    centred, scale = inputs - inputs.mean(0), spread(inputs)
    slopes = torch.linalg.pinv(centred / scale, rtol=1e-6) @ (changes - changes.mean(0))
    slopes, actions = slopes / scale[:, None], episodes[0].actions.shape[1]

    def following(state: torch.Tensor) -> torch.Tensor:
        change = coordinates.encode(state) @ slopes[:-actions]
        memory = coordinates.remembered(state, state.new_zeros(actions), change)
        return torch.cat([state[: len(change)] + change, memory])

    jacobians = torch.stack([torch.autograd.functional.jacobian(following, x) for x in states[::5]])
    factors = torch.linalg.eigvals(jacobians)
    rates = torch.where(factors.abs() > 0.5, factors, 1).log()
    return float(rates.imag.abs().maximum(rates.real).amax(1).median())
