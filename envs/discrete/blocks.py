"""A world of blocks that stand on one another."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray


class Blocks(gym.Env[Any, Any]):
    """Put block 0 on block 1, starting from random towers. Each move costs 1.

    The state lists what each block stands on: another block, or `table`, which is the number of
    blocks. Action block · (table + 1) + place moves a block; one that is not `legal` does nothing.
    """

    def __init__(self, blocks: int = 4) -> None:
        if blocks < 2:
            raise ValueError(f"need at least 2 blocks, not {blocks}")
        self.table, self.state = blocks, np.full(blocks, blocks)
        self.observation_space = gym.spaces.MultiDiscrete([blocks + 1] * blocks)
        self.action_space = gym.spaces.Discrete(blocks * (blocks + 1))

    def move(self, action: int) -> tuple[int, int]:
        """The block, and the place that it goes to."""
        return divmod(action, self.table + 1)

    def legal(self, state: NDArray[np.int64], action: int) -> bool:
        (block, place), covered = self.move(action), state.tolist()
        free = place == self.table or place not in covered
        return free and block not in covered and place not in (block, covered[block])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int64], dict[str, Any]]:
        super().reset(seed=seed)
        while True:
            below = self.table
            for block in self.np_random.permutation(self.table):
                self.state[block] = below if self.np_random.random() < 0.7 else self.table
                below = block
            if self.state[0] != 1:
                return self.state.copy(), {}

    def step(self, action: int) -> tuple[NDArray[np.int64], float, bool, bool, dict[str, Any]]:
        if not 0 <= action < self.table * (self.table + 1):
            raise ValueError(f"action {action} is not in {self.action_space}")
        if self.legal(self.state, action):
            block, place = self.move(action)
            self.state[block] = place
        return self.state.copy(), -1.0, bool(self.state[0] == 1), False, {}
