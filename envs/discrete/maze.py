"""Mazes, from text maps."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envs.discrete.tabular import Outcomes, TabularEnv

# Steps in (row, column): up, right, down, left, and then the diagonals.
COMPASS = ((-1, 0), (0, 1), (1, 0), (0, -1))
KING = (*COMPASS, (-1, 1), (1, 1), (1, -1), (-1, -1))

LONGEST_MAP = 25_000_000  # characters
MOST_ROWS = 1_000_000
_MOST_PADDING = 1_000_000  # floor cells added to short rows, beyond one for each character
_CAPITALS = str.maketrans("sg", "SG")  # `upper` would also turn ß into two starts


def parse_map(text: str) -> NDArray[np.str_]:
    """The cells of a map: `#` wall, `.` or a space floor, `S` start and `G` goal."""
    if len(text) > LONGEST_MAP:
        raise ValueError(f"the map has over {LONGEST_MAP:,} characters, which is the limit")
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if lines.count("\n") > MOST_ROWS:
        raise ValueError(f"the map has over {MOST_ROWS:,} rows, which is the limit")
    trimmed = "\n".join(row.rstrip() for row in lines.translate(_CAPITALS).split("\n"))
    rows = textwrap.dedent(trimmed).strip("\n").split("\n")
    for number, row in enumerate(rows, 1):
        if unknown := set(row) - set("#. SG"):
            column = min(map(row.index, unknown))
            raise ValueError(
                f"map row {number}, column {column + 1}: {row[column]!r} is not "
                "# (wall), . (floor), S (start) or G (goal)"
            )
    width = max(map(len, rows))
    # Editors strip trailing spaces, so a short row is only a slip in a map drawn with dots.
    dotted = any("." in row for row in rows)
    for number, row in enumerate(rows, 1):
        if dotted and " " in row:
            raise ValueError(f"map row {number} has a space, but the floor is drawn with dots")
        if dotted and len(row) != width:
            raise ValueError(f"map row {number} has {len(row)} cells, but the longest has {width}")
    if "S" not in trimmed:
        raise ValueError("the map has no start, S")
    if len(rows) * width > 2 * len(text) + _MOST_PADDING:
        raise ValueError(
            f"most of the map's {len(rows):,} rows are far shorter than its longest, "
            f"which has {width:,} cells; draw the floor with dots"
        )
    padded = np.array([row.ljust(width).replace(" ", ".") for row in rows])
    return padded.view("U1").reshape(len(rows), width)


class Maze(TabularEnv):
    """A grid whose state is row · width + column. A move into a wall or off the edge stays put.

    Each step earns `step_reward`; one that enters a goal also earns `goal_reward` and ends the
    episode. With probability `slip` a move is turned a right angle, to either side.
    `wind` pushes the agent up by so many cells, for each column that it leaves.
    """

    def __init__(
        self,
        text: str,
        *,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        slip: float = 0.0,
        moves: Sequence[tuple[int, int]] = COMPASS,
        wind: Sequence[int] | None = None,
    ) -> None:
        if not 0 <= slip <= 1:
            raise ValueError(f"slip must be between 0 and 1, not {slip}")
        self.cells, self.moves = parse_map(text), tuple(moves)
        if wind is not None and len(wind) != self.cells.shape[1]:
            raise ValueError(f"wind needs {self.cells.shape[1]} columns, not {len(wind)}")
        turns = [[(r, c), (c, -r), (-c, r)] if slip else [(r, c)] for r, c in moves]
        probability = np.array([1 - slip, slip / 2, slip / 2] if slip else [1.0])
        next_state = np.stack(
            [np.stack([self._arrivals(move, wind) for move in row], axis=1) for row in turns],
            axis=1,
        )
        cells = self.cells.ravel()
        over = (cells == "G") | (cells == "#")
        next_state[over] = np.flatnonzero(over)[:, None, None]
        terminated = over[next_state]
        reward = np.where(terminated, step_reward + goal_reward, float(step_reward))
        reward[over] = 0.0
        start = (cells == "S") / (cells == "S").sum()
        super().__init__(Outcomes(probability, next_state, reward, terminated), start)

    @classmethod
    def from_file(cls, path: str | Path, **options: Any) -> "Maze":
        try:
            with open(path, encoding="utf-8") as file:
                return cls(file.read(LONGEST_MAP + 1), **options)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None

    def _arrivals(self, move: tuple[int, int], wind: Sequence[int] | None) -> NDArray[np.int32]:
        """Where this move leads from each state."""
        height, width = self.cells.shape
        here = np.arange(height * width, dtype=np.int32)
        row, column = divmod(here, width)
        row = row + move[0] - (0 if wind is None else np.asarray(wind, dtype=np.int32)[column])
        there = row.clip(0, height - 1) * width + (column + move[1]).clip(0, width - 1)
        return np.where(self.cells.ravel()[there] == "#", here, there)


class ChangingMaze(Maze):
    """A maze that becomes another after so many steps in all. A seeded reset starts it afresh."""

    table_holds = True  # for the maze as it stands

    def __init__(self, before: str, after: str, at: int) -> None:
        super().__init__(before)
        self.stages, self.at, self.steps = (Maze(before), Maze(after)), at, 0
        if self.stages[1].cells.shape != self.cells.shape:
            raise ValueError(f"the maps differ in size: {[m.cells.shape for m in self.stages]}")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            self.steps = 0
            self._become(self.stages[0])
        return super().reset(seed=seed)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        # The wall waits for an agent that stands where it will be.
        due = self.steps >= self.at and self.cells is not self.stages[1].cells
        if due and self.stages[1].cells.flat[self.state] != "#":
            self._become(self.stages[1])
        self.steps += 1
        return super().step(action)

    def _become(self, maze: Maze) -> None:
        self.cells, self.outcomes = maze.cells, maze.outcomes
        self.initial_state_distrib = maze.initial_state_distrib
        vars(self).pop("P", None)


def random_map(size: int, seed: int | None = None, walls: float = 0.2) -> str:
    """A square of scattered walls, with a path from the top left to the bottom right."""
    generator = np.random.default_rng(seed)
    cells = np.where(generator.random((size, size)) < walls, "#", ".")
    downs = generator.permutation(np.arange(2 * size - 2) % 2)
    cells[downs.cumsum(), (1 - downs).cumsum()] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return "\n".join(map("".join, cells.tolist()))


def corridor_map(size: int, seed: int | None = None) -> str:
    """Winding corridors through `size` × `size` places, with one way between any two of them.

    They are dug by a random depth-first search. The map has 2 · size − 1 cells a side.
    """
    generator, side = np.random.default_rng(seed), 2 * size - 1
    cells, trail = np.full((side, side), "#"), [(0, 0)]
    cells[0, 0] = "S"
    while trail:
        row, column = trail[-1]
        ahead = [(row + 2 * down, column + 2 * right) for down, right in COMPASS]
        undug = [at for at in ahead if min(at) >= 0 and max(at) < side and cells[at] == "#"]
        if undug:
            trail.append(at := undug[generator.integers(len(undug))])
            cells[at] = cells[(row + at[0]) // 2, (column + at[1]) // 2] = "."
        else:
            trail.pop()
    cells[-1, -1] = "G"
    return "\n".join(map("".join, cells.tolist()))
