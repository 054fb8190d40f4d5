"""Figures of single runs and their episodes."""

import math

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from envs import PLANTS, Rig
from envs.drawing import draw_links
from envs.links import Array
from experiments.figures.layouts import PAGE, STYLES, named
from experiments.plots.animation import Frames, clock
from experiments.plots.curves import plot_curves
from experiments.plots.episodes import plot_snapshots
from experiments.plots.prediction import plot_band
from experiments.style import PALETTE
from experiments.tasks import TASKS

MARKS = 1.0  # metres between the marks on the film's rail
RIGS = {"cartpole-rig": "Cart (m)", "furuta": "Arm (rad)"}  # with the first encoder's label


def swing_up(figure: Figure, table: pd.DataFrame) -> Frames:
    """The random episode, beside the policy that was learned from it."""
    links, step = PLANTS["cartpole"].links, PLANTS["cartpole"].step
    states = table[[f"x{i}" for i in range(links.size)]].to_numpy().reshape(2, -1, links.size)
    seconds = table["experience"].iloc[0]
    figure.set_size_inches(6.4, 2.5)
    left, right = figure.subplots(1, 2)
    titles = f"All the experience: {seconds:g} s of random pushes", "The policy learned from it"
    for ax, title in zip((left, right), titles, strict=True):
        ax.axhline(0, color="0.75", linewidth=1)
        ax.set(title=title, xlim=(-0.8, 0.8), ylim=(-0.6, 0.6), aspect="equal")
        ax.set_axis_off()
    right.plot(*links.goal, "+", color="black", markersize=9)

    def seen(ax: Axes, state: Array, camera: float) -> list[Artist]:
        """Random pushes take the cart far away, so there the camera follows it."""
        marks = np.arange(-1, 2) * MARKS - camera % MARKS + MARKS / 2
        rail = ax.plot(marks, 0 * marks, "|", color="0.6", markersize=8)
        return [*rail, *draw_links(ax, links, state - camera * np.eye(links.size)[0])[::-1]]

    return (
        [*seen(left, before, before[0]), *seen(right, after, 0), clock(left, k * step)]
        for k, (before, after) in enumerate(states.swapaxes(0, 1), 1)
    )


def predictions(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_size_inches(PAGE, 3.6)
    stages, labels = table.groupby("experience"), {"angle": "Angle (rad)", "cost": "Cost of a step"}
    axes = figure.subplots(2, len(stages), sharex=True, sharey="row", squeeze=False)
    looks = {"Predicted": (PALETTE[0], "--"), "Real": (PALETTE[1], "-")}
    for column, (experience, stage) in zip(axes.T, stages, strict=True):
        for (quantity, source, count), rows in stage.groupby(["quantity", "source", "episodes"]):
            ax = column[list(labels).index(quantity)]
            plot_band(ax, rows, f"{source} ({count} episodes)", *looks[source])
        for ax in column:
            ax.lines[0].set_zorder(3)  # Dashes stay visible on a solid line.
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


def rigs(figure: Figure, table: pd.DataFrame) -> None:
    """For each rig, its success rate and what its two encoders read in test episodes."""
    tasks = table.groupby("task", sort=False)
    figure.set_size_inches(PAGE, 2.2 * len(tasks))
    for row, (task, rows) in zip(figure.subfigures(len(tasks), 1, False)[:, 0], tasks, strict=True):
        curves, base, pendulum = row.subplots(1, 3)
        plot_curves(curves, named(rows.dropna(subset="success")), "success", STYLES, loc="best")
        row.suptitle(task, fontsize=9)
        if "episode" not in rows or (seen := rows.dropna(subset="episode")).empty:
            continue
        for ax, column, label in ((base, "x0", RIGS[task]), (pendulum, "x1", "Pendulum (rad)")):
            readings = seen.pivot(index="time", columns="episode", values=column)
            ax.plot(readings, color=PALETTE[0], linewidth=0.6)
            ax.set(xlabel="Time (s)", ylabel=label)
        assert isinstance(rig := TASKS[task].plant, Rig)
        for ax, level, label in ((base, rig.stop, "End stop"), (pendulum, math.pi, "Upright")):
            for side in (-level, level):
                ax.axhline(side, color="0.5", linestyle=":", linewidth=0.8, zorder=0)
            ax.annotate(label, (0, level), (0, 2), textcoords="offset points", fontsize="x-small")
        experience, seed = seen[["experience", "seed"]].iloc[0]
        tests = f"{seen['episode'].nunique()} tests of seed {seed:g} after {experience:g} s"
        row.suptitle(f"{task}: success, and {tests}", fontsize=9)
