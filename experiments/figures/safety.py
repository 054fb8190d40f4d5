"""Figures of the tasks with constraints."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from envs import Cars
from experiments.figures.layouts import COLUMN, PAGE, STYLES, named, panels
from experiments.plots.curves import LOOKS, plot_curves
from experiments.plots.episodes import plot_paths
from experiments.tasks import TASKS
from pilco import SafePILCO

UNSAFE: dict[str, Any] = {"color": "0.85", "linewidth": 0, "zorder": 0}
HOLLOW: dict[str, Any] = {"linestyle": "", "markerfacecolor": "none", "markeredgewidth": 0.8}
BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.8}


def risk(figure: Figure, table: pd.DataFrame) -> None:
    """A mark for each policy that the gate admitted."""
    admitted = named(table.dropna(subset=["risk", "unsafe"]), "safe")
    figure.set_size_inches(COLUMN, 3.4)
    ax, limit = figure.subplots(), 100 * SafePILCO.risk
    for look, (task, rows) in zip(LOOKS, admitted.groupby("task", sort=False), strict=False):
        over = f"{(rows['unsafe'] > SafePILCO.risk).sum()} of {len(rows)} over the limit"
        marks: dict[str, Any] = look | HOLLOW
        ax.plot(100 * rows["risk"], 100 * rows["unsafe"], label=f"{task}: {over}", **marks)
    ax.plot([0, limit], [0, limit], color="0.6", linewidth=0.8, label="As predicted", zorder=0)
    ax.axhline(limit, color="0.4", linestyle=":", linewidth=1, label="The limit")
    ax.set_yscale("symlog", linthresh=limit, linscale=1.5)
    ax.set_yticks(ticks := [0, 1, 2, 3, 4, 5, 10, 20, 50, 100], map(str, ticks))
    ax.set(xlim=(0, 1.04 * limit), xlabel="Predicted risk (%)")
    ax.set(ylim=(-0.3, 120), ylabel="Unsafe test episodes (%)")
    figure.legend(loc="outside lower center", fontsize="small")


def learning(figure: Figure, table: pd.DataFrame) -> None:
    tasks = named(table).groupby("task", sort=False)
    figure.set_size_inches(PAGE if len(tasks) > 1 else COLUMN, 4.2)
    axes = figure.subplots(2, len(tasks), sharex="col", sharey=True, squeeze=False)
    for (above, below), (task, rows) in zip(axes.T, tasks, strict=True):
        plot_curves(above, rows, "success", STYLES)
        plot_curves(below, rows, "unsafe", STYLES, **BELOW)
        above.set(title=task, xlabel="")
        above.legend_.remove()
    for ax in axes[:, 1:].flat:
        ax.set_ylabel("")


def paths(figure: Figure, table: pd.DataFrame) -> None:
    colors = {name: look["color"] for name, look in STYLES.items()}
    for ax, task, rows in panels(figure, named(table), 2.7):
        if task == "cars":
            ends = -Cars.crossing, Cars.crossing
            ax.fill_between(ends, *ends, label="Unsafe", **UNSAFE)
            plot_paths(ax, rows, "x0", "x2", colors)
            ax.set(xlabel="Controlled car (m)", ylabel="Other car (m)")
        else:
            plot_paths(ax, rows, "time", "x0", colors)
            (bound,), reach = TASKS[task].constraints, max(0.85, 1.1 * rows["x0"].abs().max())
            ax.axhspan(-reach, bound.low.item(), label="Unsafe", **UNSAFE)
            ax.axhspan(min(bound.high.item(), reach), reach, **UNSAFE)
            ax.set(xlabel="Time (s)", ylabel="Cart (m)", ylim=(-reach, reach))
        ax.legend(fontsize="x-small", **BELOW)
