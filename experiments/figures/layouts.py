"""The panels of each figure. A figure is one column wide, or two."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from envs import PLANTS, Cars
from experiments.discrete.plots import plot_means
from experiments.plots import concepts
from experiments.plots.curves import LOOKS, plot_curve, plot_curves, plot_ranking
from experiments.plots.episodes import plot_paths, plot_snapshots
from experiments.plots.prediction import plot_band
from experiments.style import PALETTE
from experiments.tasks import TASKS

Plot = Callable[[Axes, pd.DataFrame], None]

COLUMN, PAGE = 3.4, 6.8  # inches
# Each algorithm's name in print, and which of the looks it has in every figure.
NAMES = {
    "pilco": ("PILCO", 0),
    "classic": ("Classic PILCO", 4),
    "particles": ("Particles", 2),
    "deep": ("DeepPILCO", 1),
    "ensemble": ("Ensemble", 5),
    "mpc": ("GP-MPC", 3),
    "safe": ("SafePILCO", 2),
    "dyna-q": ("Dyna-Q", 9),
    "prioritized-sweeping": ("Prioritized sweeping", 10),
    "q-learning": ("Q-learning", 11),
    "boxes": ("BOXES", 13),
}
_LOOKS = {name: LOOKS[index] for name, index in NAMES.values()}
_BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.8}


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the algorithms in `NAMES`, in that order and under those names."""
    parts = (table[table["method"] == key].assign(method=name) for key, (name, _) in NAMES.items())
    return pd.concat(parts)


def _panels(
    figure: Figure, table: pd.DataFrame, height: float = 3.1
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    """An axis and the named rows for each task, two abreast."""
    tasks = table.groupby("task", sort=False)
    rows, columns = -(-len(tasks) // 2), min(len(tasks), 2)
    figure.set_size_inches(PAGE if columns > 1 else COLUMN, height * rows)
    for k, (task, part) in enumerate(tasks, 1):
        yield figure.add_subplot(rows, columns, k, title=task), task, _named(part)


def single(figure: Figure, table: pd.DataFrame, plot: Plot) -> None:
    plot(figure.subplots(), table)


def pair(figure: Figure, table: pd.DataFrame, left: Plot, right: Plot) -> None:
    figure.set_size_inches(PAGE, 2.3)
    for plot, ax in zip((left, right), figure.subplots(1, 2), strict=True):
        plot(ax, table)


def moment_matching(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_size_inches(COLUMN, 2.8)
    (model, output), (given, corner) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=[2, 1], height_ratios=[3, 1]
    )
    concepts.plot_moment_matching(model, given, output, table)
    corner.axis("off")
    corner.legend(*output.get_legend_handles_labels(), loc="center", fontsize="small", borderpad=0)


def balance(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_size_inches(5.2, 2.6)
    ax = figure.add_subplot(xscale="log", title="Balancing the cart-pole")
    rows = _named(table).assign(unit="s")
    plot_curves(ax, rows, "success", _LOOKS, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.xaxis.set_major_formatter("{x:g}")


def success(figure: Figure, table: pd.DataFrame) -> None:
    for ax, _, rows in _panels(figure, table, 2.5):
        plot_curves(ax, rows, "success", _LOOKS, loc="lower right", borderaxespad=0.2)


def ablations(figure: Figure, table: pd.DataFrame) -> None:
    rows = table[(table["method"] == "pilco") | ~table["method"].isin(NAMES)]
    rows = rows.sort_values("method", key=lambda names: names != "pilco", kind="stable")
    figure.set_size_inches(PAGE, 1 + 0.19 * rows["method"].nunique())
    shared = rows.groupby("method")["experience"].max().min()
    points = np.unique(rows["experience"][rows["experience"] <= shared])[-4:]
    axes = figure.subplots(1, len(points), sharey=True, squeeze=False)[0]
    for ax, experience in zip(axes, points, strict=True):
        plot_ranking(ax, rows, experience)
    figure.suptitle("cartpole: means, 95% intervals", fontsize=9)


def predictions(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_size_inches(PAGE, 3.6)
    stages, labels = table.groupby("experience"), {"angle": "Angle (rad)", "cost": "Cost of a step"}
    axes = figure.subplots(2, len(stages), sharex=True, sharey="row", squeeze=False)
    looks = {"Predicted": (PALETTE[0], "--"), "Real": (PALETTE[1], "-")}
    for column, (experience, stage) in zip(axes.T, stages, strict=True):
        for (quantity, source, count), rows in stage.groupby(["quantity", "source", "episodes"]):
            ax = column[list(labels).index(quantity)]
            plot_band(ax, rows, f"{source} ({count} episodes)", *looks[source])
        column[0].set_title(f"After {experience:g} s of experience")
        column[1].set_xlabel("Time (s)")
    for ax, label in zip(axes[:, 0], labels.values(), strict=True):
        ax.set_ylabel(label)
    title = f"cartpole, seed {table['seed'].iloc[0]}: medians and the middle 80%"
    entries = axes[0, 0].get_legend_handles_labels()
    figure.legend(*entries, title=title, loc="outside lower center", ncols=2)


def snapshots(figure: Figure, table: pd.DataFrame) -> None:
    tasks = table.groupby("task", sort=False)
    figure.set_size_inches(PAGE, 1.6 * len(tasks))
    rows = figure.subfigures(len(tasks), squeeze=False)[:, 0]
    for row, (task, episode) in zip(rows, tasks, strict=True):
        plot_snapshots(row.subplots(1, 6, sharey=True), PLANTS[task].links, episode)
        experience, seed = episode[["experience", "seed"]].iloc[0]
        row.suptitle(f"{task}, after {experience:g} s of experience (seed {seed:g})", fontsize=9)


def risk(figure: Figure, table: pd.DataFrame) -> None:
    for ax, _, rows in _panels(figure, table):
        safe = rows[rows["method"] == NAMES["safe"][0]]
        if len(safe := safe.dropna(subset="risk")):
            plot_curve(ax, safe, "risk", "SafePILCO, predicted", **LOOKS[13])
        ax.axhline(5, color="0.5", linestyle=":", linewidth=1, label="Limit")
        plot_curves(ax, rows, "unsafe", _LOOKS, **_BELOW)
        ax.set_yscale("symlog", linthresh=5, linscale=0.7)
        ax.set_yticks(ticks := [0, 2, 5, 10, 20, 50, 100], map(str, ticks))
        ax.set_ylim(-0.3, 120)


def paths(figure: Figure, table: pd.DataFrame) -> None:
    for ax, task, rows in _panels(figure, table):
        colors = {name: look["color"] for name, look in _LOOKS.items()}
        unsafe: dict[str, Any] = {"color": "0.85", "linewidth": 0, "label": "Unsafe", "zorder": 0}
        if task == "cars":
            ax.fill_between(
                [-Cars.crossing, Cars.crossing], -Cars.crossing, Cars.crossing, **unsafe
            )
            plot_paths(ax, rows, "x0", "x2", colors)
            ax.set(xlabel="Controlled car's position (m)", ylabel="Other car's position (m)")
        else:
            plot_paths(ax, rows, "time", "x0", colors)
            wall = TASKS[task].constraints[0].low.item()
            bottom = min(ax.get_ylim()[0], wall - 0.15)
            ax.axhspan(bottom, wall, **unsafe)
            ax.set(xlabel="Time (s)", ylabel="Cart's position (m)", ylim=(bottom, None))
        ax.legend(fontsize="small", **_BELOW)


def timing(figure: Figure, table: pd.DataFrame) -> None:
    labels = {"xlabel": "Training points", "ylabel": "Time for value and gradient (ms)"}
    rows = table.assign(time=1000 * table["seconds"])
    figure.set_size_inches(COLUMN, 2.9)
    ax = figure.subplots()
    plot_means(ax, rows, "points", "time", 1, xscale="log", yscale="log", **labels)
    ax.yaxis.set_major_formatter("{x:g}")
    title = f"{table['seed'].nunique()} seeds, 95% intervals"
    ax.legend(title=title, fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.45, 1))
