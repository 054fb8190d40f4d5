"""Pictures of the discrete experiments. Each function draws on a Matplotlib axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from envs.discrete import gridworld
from experiments.discrete import matches, structure_results, textbook
from experiments.discrete.grids import Grid, plot_grid
from experiments.plots.seeds import plot_seeds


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


def plot_steps(ax: Axes, table: pd.DataFrame) -> None:
    plot_seeds(ax, {method: rows["steps"] for method, rows in table.groupby("method", sort=False)})
    ax.set(xscale="log", xlabel="Steps to within 2% of the optimum")


def plot_mates(ax: Axes, table: pd.DataFrame) -> None:
    tests = {"random": "random king", "10 × 10": "on 10 × 10", "best": "best defence"}
    rates = {
        f"{method}: {label}": 100 * rows[test]
        for method, rows in table.groupby("method", sort=False)
        for test, label in tests.items()
        if rows[test].notna().any()
    }
    plot_seeds(ax, rates)
    ax.set(xlim=(-4, 104), xlabel="Games that end in mate (%)")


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
    "machines": (structure_results.machines, plot_steps),
    "found-structure": (structure_results.causal, plot_steps),
    "king-rook": (structure_results.king_rook, plot_mates),
}
