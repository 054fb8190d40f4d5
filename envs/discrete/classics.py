"""The examples of Sutton and Barto's Reinforcement Learning (2018) that Gymnasium lacks."""

from typing import Any

import numpy as np

from envs.discrete.maze import COMPASS, KING, ChangingMaze, Maze, parse_map
from envs.discrete.tabular import Outcomes, TabularEnv


def gridworld() -> Maze:
    """Example 3.5: two cells of a 5 × 5 grid pay and teleport, and edges cost 1. It never ends."""
    env = Maze("SSSSS\n" * 5)
    _, next_state, reward, _ = env.outcomes
    reward[next_state == np.arange(25)[:, None, None]] = -1.0
    next_state[1], reward[1] = 21, 10.0
    next_state[3], reward[3] = 13, 5.0
    return env


def corner_gridworld() -> Maze:
    """Example 4.1: a 4 × 4 grid that ends in two corners, where each step costs 1."""
    return Maze("GSSS\nSSSS\nSSSS\nSSSG", step_reward=-1, goal_reward=0)


def windy_gridworld(kings_moves: bool = False) -> Maze:
    """Example 6.5."""
    return Maze(
        "..........\n" * 3 + "S......G..\n" + "..........\n" * 3,
        step_reward=-1,
        goal_reward=0,
        moves=KING if kings_moves else COMPASS,
        wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0),
    )


def dyna_maze(rows: int = 1, columns: int = 1) -> Maze:
    """Example 8.1. Example 8.4 splits each cell into `rows` × `columns`."""
    cells = parse_map(
        """
        .......#G
        ..#....#.
        S.#....#.
        ..#......
        .....#...
        .........
        """
    )
    cells = cells.repeat(rows, axis=0).repeat(columns, axis=1)
    return Maze("\n".join(map("".join, cells)).replace("S", "s", 1).replace("S", "."))


def _barrier(row: str) -> str:
    return f"........G\n.........\n.........\n{row}\n.........\n...S....."


def blocking_maze(at: int = 1000) -> ChangingMaze:
    """Example 8.2: the short way closes and a long one opens."""
    return ChangingMaze(_barrier("########."), _barrier(".########"), at)


def shortcut_maze(at: int = 3000) -> ChangingMaze:
    """Example 8.3: a short way opens beside the long one."""
    return ChangingMaze(_barrier(".########"), _barrier(".#######."), at)


def four_rooms(slip: float = 1 / 3) -> Maze:
    """The rooms of Sutton, Precup and Singh (1999), with the goal in the eastern doorway."""
    return Maze(
        """
        #############
        #S....#.....#
        #.....#.....#
        #...........#
        #.....#.....#
        #.....#.....#
        ##.####.....#
        #.....###G###
        #.....#.....#
        #.....#.....#
        #...........#
        #.....#.....#
        #############
        """,
        slip=slip,
    )


def gambler(heads: float = 0.4, goal: int = 100) -> TabularEnv:
    """Example 4.3. The state is the capital, and action a stakes a + 1."""
    capital, stake = np.ogrid[: goal + 1, 1 : goal // 2 + 1]
    allowed = stake <= np.minimum(capital, goal - capital)
    next_state = capital[..., None] + (stake * allowed)[..., None] * np.array([1, -1])
    reward = 1.0 * (allowed[..., None] & (next_state == goal))
    outcomes = Outcomes(np.array([heads, 1 - heads]), next_state, reward, next_state % goal == 0)
    start = allowed[:, 0] / (goal - 1)
    return TabularEnv(outcomes, start, allowed | (stake == 1))


def random_walk(states: int = 5, left_reward: float = 0.0) -> TabularEnv:
    """Example 6.2, or with 19 states and −1 on the left, Example 7.1.

    States 0 and `states` + 1 are the ends. Action 0 goes left and action 1 right.
    """
    state = np.arange(states + 2)[:, None, None]
    inside = (state >= 1) & (state <= states)
    next_state = state + inside * np.array([[-1], [1]])
    left, right = next_state == 0, next_state == states + 1
    reward = inside * (float(left_reward) * left + right)
    return TabularEnv(Outcomes(np.ones(1), next_state, reward, left | right), (states + 1) // 2)


class MaximisationBias(TabularEnv):
    """Example 6.7. From state 0, action 1 (right) ends with nothing and action 0 (left) leads to
    state 1, where every action ends with a reward of mean −0.1 and standard deviation 1."""

    table_holds = True  # with the mean rewards

    def __init__(self, actions: int = 10) -> None:
        next_state, reward = np.full((3, actions, 1), 2), np.zeros((3, actions, 1))
        next_state[0, 0], reward[1] = 1, -0.1
        allowed = np.ones((3, actions), dtype=bool)
        allowed[0, 2:] = False
        super().__init__(Outcomes(np.ones(1), next_state, reward, next_state == 2), 0, allowed)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        noise = self.np_random.normal() if self.state == 1 else 0.0
        state, reward, terminated, truncated, info = super().step(action)
        return state, reward + noise, terminated, truncated, info
