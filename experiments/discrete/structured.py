"""Learners that need to know something of an environment, fitted to those that the command has."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import TaxiEnv

import mbrl
from envs.discrete import Discretize, Maze
from envs.games import KingRook, KingRookRelations
from experiments.discrete import hierarchies
from experiments.discrete.grids import grid_of


def taxi_variables(env: Any) -> Callable[[int], dict[str, int]]:
    names = "row", "column", "passenger", "destination"
    return lambda state: dict(zip(names, env.unwrapped.decode(state), strict=True))


def variables_of(env: Any) -> Callable[[int], Any] | None:
    """How to split the state, unless it comes split already."""
    if not isinstance(env.observation_space, gym.spaces.Discrete):
        return None
    if isinstance(env.unwrapped, TaxiEnv):
        return taxi_variables(env)
    if grid := grid_of(env):
        return partial(np.unravel_index, shape=grid.cells.shape)
    while isinstance(env, gym.Wrapper) and not isinstance(env, Discretize):
        env = env.env
    if isinstance(env, Discretize):
        return partial(np.unravel_index, shape=[len(cuts) + 1 for cuts in env.cuts])
    return lambda state: [state]


def _for(name: str, where: str, makers: dict[type, Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def make(env: Any) -> Any:
        for kind, maker in makers.items():
            if isinstance(env.unwrapped, kind):
                return maker(env.unwrapped)
        raise ValueError(
            f"the command has {name} only for {where}; use mbrl from Python for others"
        )

    return make


# Each learner, and what makes its second argument from the environment.
STRUCTURED: dict[str, tuple[Callable[..., mbrl.History], Callable[[Any], Any]]] = {
    "options": (
        mbrl.learn_with_options,
        _for("options", "mazes", {Maze: hierarchies.doorway_options}),
    ),
    "maxq": (
        mbrl.maxq,
        _for("a hierarchy of tasks", "Taxi", {TaxiEnv: hierarchies.taxi_hierarchy}),
    ),
    "hamq": (
        mbrl.hamq,
        _for(
            "a machine",
            "mazes and Taxi",
            {Maze: hierarchies.corridor_machine, TaxiEnv: hierarchies.taxi_machine},
        ),
    ),
    "hexq": (mbrl.hexq, variables_of),
    "causal": (mbrl.causal_planning, variables_of),
    "relational": (
        mbrl.relational_q_learning,
        _for("relations", "king-rook", {KingRook: lambda game: KingRookRelations(game.size)}),
    ),
}
