"""Making a target part of the observation, so that one policy serves them all."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pilco.learning.spaces import Spaces


class WithTarget(gym.ObservationWrapper[Any, Any, Any]):
    """Each reset draws a target between the given ones (n, k), which ends the observation."""

    def __init__(self, env: gym.Env, targets: ArrayLike) -> None:
        super().__init__(env)
        self.targets, self.inner = np.array(targets, float), Spaces(env)
        if self.targets.ndim == 1:
            self.targets = self.targets[:, None]
        if self.targets.ndim != 2 or not self.targets.size or not np.isfinite(self.targets).all():
            raise ValueError(f"the targets must be finite numbers, or rows of them, not {targets}")
        self.entries = tuple(range(self.inner.size, self.inner.size + self.targets.shape[1]))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (self.entries[-1] + 1,), float)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # Sparse weights reach the corners of the targets' hull, however many there are.
        count = len(self.targets)
        weights = np.random.default_rng(seed).dirichlet(np.full(count, min(1, 2 / count)))
        self.target = weights @ self.targets
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> NDArray[np.float64]:
        return np.concatenate([self.inner.interface.observation(observation), self.target])
