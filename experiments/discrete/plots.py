"""Pictures of the discrete experiments. Each function draws on a Matplotlib axis."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray

from envs.discrete import Maze, gridworld
from experiments.discrete import matches, textbook


def plot_means(
    ax: Axes, table: pd.DataFrame, x: str, y: str, smooth: int = 1, **axis_settings: Any
) -> None:
    """For each method, the mean of `y` over seeds with a 95% interval of ±1.96 standard errors.

    Each seed's curve is averaged over its last `smooth` points. Other keywords set the axis.
    """
    for method, rows in table.groupby("method", sort=False):
        curves = rows.pivot(index=x, columns="seed", values=y)
        # A mean over only the seeds that got this far would flatter.
        curves = curves.dropna().rolling(smooth, min_periods=1).mean()
        mean, margin = curves.mean(axis=1), 1.96 * curves.sem(axis=1)
        (line,) = ax.plot(mean, label=method, marker="o" if len(mean) < 12 else None)
        ax.fill_between(
            mean.index, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, linewidth=0
        )
    seeds = table["seed"].nunique()
    ax.set(**{"xlabel": x, "ylabel": y} | axis_settings)
    sizes = sorted(set(table[x]))
    if ax.get_xscale() == "log" and len(sizes) < 12:  # a few chosen ones, each worth naming
        ax.set_xticks(sizes, map(str, sizes))
        ax.set_xticks([], minor=True)
    ax.legend(title=f"{seeds} seeds, 95% intervals" if seeds > 1 else "1 seed", fontsize="small")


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


def plot_gridworld(ax: Axes, table: pd.DataFrame) -> None:
    env = gridworld()
    plot_grid(ax, Grid(env.cells, env.moves), table.pivot(index="state", columns="action").values)


def _means(x: str, y: str, xlabel: str, ylabel: str, **more: Any) -> Callable[..., None]:
    return partial(plot_means, x=x, y=y, xlabel=xlabel, ylabel=ylabel, **more)


_GOALS = _means("step", "goals", "Time (steps)", "Goals reached")


def plot_walk(ax: Axes, table: pd.DataFrame) -> None:
    labels = {"xlabel": "Step size α", "ylabel": "RMS error, first 10 episodes"}
    plot_means(ax, table, "alpha", "error", 1, ylim=(0.22, 0.6), **labels)
    title = ax.legend_.get_title().get_text() if ax.legend_ else None
    ax.legend(title=title, fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))


# For each figure: the function that makes its table, and the one that draws the table on an axis.
FIGURES: dict[str, tuple[Callable[..., pd.DataFrame], Callable[[Axes, pd.DataFrame], None]]] = {
    "dyna-planning": (
        textbook.dyna_planning,
        _means("episode", "length", "Episode", "Episode length (steps)", yscale="log"),
    ),
    "blocking-maze": (textbook.blocking_maze, _GOALS),
    "shortcut-maze": (textbook.shortcut_maze, _GOALS),
    "prioritized-sweeping": (
        textbook.sweeping_updates,
        _means(
            "states",
            "updates",
            "Maze size (states)",
            "Updates to a near-optimal path",
            xscale="log",
            yscale="log",
        ),
    ),
    "cliff-walking": (
        textbook.cliff_walking,
        _means("episode", "return", "Episode", "Return (mean of 10)", smooth=10, ylim=(-130, -10)),
    ),
    "maximisation-bias": (
        textbook.maximisation_bias,
        _means("episode", "left", "Episode", "Goes left (%)", ylim=(0, 100)),
    ),
    "n-step-walk": (textbook.n_step_walk, plot_walk),
    "lambda-walk": (textbook.lambda_walk, plot_walk),
    "gridworld": (textbook.gridworld_solution, plot_gridworld),
    "uct-strength": (
        matches.uct_strength,
        _means(
            "simulations", "score", "Simulations a move", "Score against UCT with 300", xscale="log"
        ),
    ),
}
