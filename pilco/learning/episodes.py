"""The one loop that runs a controller on an environment, for learning and for testing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pilco.data import Ending, Episode
from pilco.learning.spaces import Spaces
from pilco.learning.straying import Lost
from pilco.policies import Controller
from pilco.policies.interface import flattened


@dataclass
class Recording:
    """All that has happened in an episode, at each step of the environment.

    It is filled in as the episode goes, so it keeps the good steps if an error ends it.
    """

    observations: list[NDArray[np.float64]] = field(default_factory=list)
    actions: list[NDArray[np.float64]] = field(default_factory=list)
    rewards: list[SupportsFloat] = field(default_factory=list)
    infos: list[dict[str, Any]] = field(default_factory=list)
    ending: Ending | None = "interrupted"
    plant_steps: int = 0

    def play(
        self, env: gym.Env, act: Controller, steps: int, seed: int, lost: Lost | None = None
    ) -> Recording:
        """Follow the controller for that many steps, or until the episode ends or is `lost`."""
        spaces = Spaces(env)
        self.observations.append(spaces.observed(env.reset(seed=seed)[0], "after a reset"))
        with self._counting(env):
            for step in range(1, steps + 1):
                action = spaces.action(act(self.observations[-1].copy()))
                raw, reward, terminated, truncated, info = env.step(action.copy())
                self.observations.append(spaces.observed(raw, f"after step {step}"))
                self.actions.append(flattened(action))
                self.rewards.append(reward)
                self.infos.append(_snapshot(info))
                if terminated or truncated:
                    self.ending = "terminated" if terminated else "truncated"
                    return self
                if step < steps and lost is not None and lost(step, self.observations[-1]):
                    self.ending = "abandoned"
                    return self
        self.ending = None
        return self

    def episode(self, repeat: int, rewarded: bool = False) -> Episode | None:
        """The same at every `repeat`-th step, or None if no step was taken."""
        if not self.actions:
            return None
        observations, actions = np.array(self.observations), np.array(self.actions)
        whole = len(actions) // repeat * repeat  # A step that was cut short follows other dynamics.
        return Episode(
            observations[::repeat],
            actions[:whole:repeat],
            ending=self.ending,
            between=observations[np.arange(len(observations)) % repeat > 0],
            unfinished=actions[whole] if whole < len(actions) else None,
            plant_steps=max(self.plant_steps, len(actions)),
            rewards=np.array(self.rewards, float).ravel() if rewarded else None,
        )

    @contextmanager
    def _counting(self, env: gym.Env) -> Iterator[None]:
        """Count the steps of the plant itself, beneath any wrapper that takes several at a time."""
        plant = env.unwrapped
        patched, step = "step" in vars(plant), plant.step

        def counted(action: Any) -> Any:
            self.plant_steps += 1
            return step(action)

        vars(plant)["step"] = counted
        try:
            yield
        finally:
            del vars(plant)["step"]
            if patched:
                vars(plant)["step"] = step


def _snapshot(value: Any) -> Any:
    """A copy of an `info` and the containers in it, which an environment may go on to change."""
    if isinstance(value, dict):
        return {key: _snapshot(each) for key, each in value.items()}
    return copy(value) if isinstance(value, list | np.ndarray) else value
