"""Environments with Discrete spaces."""

from envs.discrete.blocks import Blocks
from envs.discrete.classics import (
    MaximisationBias,
    blocking_maze,
    corner_gridworld,
    dyna_maze,
    four_rooms,
    gambler,
    gridworld,
    random_walk,
    shortcut_maze,
    windy_gridworld,
)
from envs.discrete.discretize import Discretize, boxes_cartpole
from envs.discrete.maze import ChangingMaze, Maze, corridor_map, random_map
from envs.discrete.tabular import Outcomes, TabularEnv
from envs.discrete.tiger import tiger

__all__ = [
    "Blocks",
    "ChangingMaze",
    "Discretize",
    "MaximisationBias",
    "Maze",
    "Outcomes",
    "TabularEnv",
    "blocking_maze",
    "boxes_cartpole",
    "corner_gridworld",
    "corridor_map",
    "dyna_maze",
    "four_rooms",
    "gambler",
    "gridworld",
    "random_map",
    "random_walk",
    "shortcut_maze",
    "tiger",
    "windy_gridworld",
]
