"""Environments whose states are the cells of a grid, and pictures of their values."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray

from envs.discrete import Maze


class Grid(NamedTuple):
    """How to draw an environment whose state is row · width + column."""

    cells: NDArray[np.str_]  # '#' wall, 'H' hole, 'S' start, 'G' goal
    moves: tuple[tuple[int, int], ...]  # of each action, in (row, column)


def grid_of(env: Any) -> Grid | None:
    """The grid of a maze, of Gymnasium's FrozenLake or of its CliffWalking."""
    base = env.unwrapped
    if isinstance(base, Maze):
        return Grid(base.cells, base.moves)
    if isinstance(base, FrozenLakeEnv):
        return Grid(np.asarray(base.desc).astype(str), ((0, -1), (1, 0), (0, 1), (-1, 0)))
    if isinstance(base, CliffWalkingEnv):
        cells = np.array([list("." * 12)] * 3 + [list("S" + "H" * 10 + "G")])
        return Grid(cells, ((-1, 0), (0, 1), (1, 0), (0, -1)))
    return None


def plot_grid(ax: Axes, grid: Grid, q: NDArray[np.float64]) -> None:
    """State values as colours, and an arrow for each best action of `q` (S, A).

    Grids of up to 30 cells show the numbers too, and those of over 2,500 only the colours.
    """
    cells = grid.cells
    q = np.reshape(q, (*cells.shape, -1))
    blank = np.isin(cells, ["#", "H", "G"])
    values = np.ma.array(q.max(axis=2), mask=blank)
    ax.imshow(np.isin(cells, ["#", "H"]), cmap="gray_r", vmin=0, vmax=1.3)
    image = ax.imshow(values, cmap=colormaps["viridis"].with_extremes(bad="none"))
    ax.figure.colorbar(image, ax=ax, label="Value", shrink=0.8)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    if cells.size > 2500:
        return
    ink = np.where(np.ma.filled(image.norm(values), 1) > 0.55, "black", "white")
    numbered = cells.size <= 30
    best = np.isclose(q, q.max(axis=2, keepdims=True), rtol=1e-9, atol=0)
    # A learner that values all actions alike has learned nothing there.
    best &= ~blank[..., None] & (np.isfinite(q) & (q != 0)).any(axis=2, keepdims=True)
    row, column, action = np.nonzero(best)
    down, right = np.array(grid.moves)[action].T * (0.26 if numbered else 0.42)
    units: dict[str, Any] = {"angles": "xy", "units": "xy", "scale_units": "xy", "scale": 1}
    heads: dict[str, Any] = {"headwidth": 3.5, "headlength": 3, "headaxislength": 3}
    if len(row):
        colors, width = ink[row, column].tolist(), 0.035 if numbered else 0.06
        ax.quiver(
            column, row + 0.14 * numbered, right, down, color=colors, width=width, **units, **heads
        )
    one_start = (cells == "S").sum() == 1
    for (r, c), cell in np.ndenumerate(cells):
        text = partial(ax.text, color=ink[r, c], ha="center", va="center")
        if cell == "G":
            text(c, r, "G", weight="bold")
        if cell == "S" and one_start:
            text(c - 0.3, r + 0.3, "S", fontsize="x-small", weight="bold")
        if numbered and not blank[r, c]:
            text(c, r - 0.3, f"{values[r, c]:.3g}", fontsize="small")
