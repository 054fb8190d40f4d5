"""How much experience each plant takes, beside what the papers report."""

from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.figures.comparisons import tested
from experiments.figures.layouts import PAGE, STYLES
from experiments.results.statistics import by_seed

GOAL = 0.9  # the mean success rate that counts as learned
CAVEAT = "PILCO here assumes mechanics. The papers do not, and have other settings and criteria."
NOTE: dict[str, Any] = {"fontsize": "x-small", "va": "center", "textcoords": "offset points"}


class Published(NamedTuple):
    """A paper's seconds of experience by task, under its own settings and its own criterion."""

    label: str
    marker: str
    seconds: dict[str, list[float]]  # one figure, or the ends of a range


PUBLISHED = [
    Published(
        "PILCO in Deisenroth and Rasmussen (2011)",
        "s",
        {"cartpole": [17.5], "cart-double-pendulum": [60, 90], "unicycle": [30]},
    ),
    Published(
        "PILCO in Kamthe and Deisenroth (2018)", "^", {"cartpole": [15], "double-pendulum": [30]}
    ),
    Published(
        "GP-MPC in Kamthe and Deisenroth (2018)", "D", {"cartpole": [9], "double-pendulum": [18]}
    ),
]


def to_success(figure: Figure, table: pd.DataFrame) -> None:
    """A band for each task, with a line in it for each algorithm and one for the papers."""
    rows, line, middles = tested(table), 0, {}
    ax = figure.add_subplot(xscale="log")
    for number, (task, runs) in enumerate(rows.groupby("task", sort=False)):
        top = line
        for method, each in runs.groupby("method", sort=False):
            _measured(ax, each, STYLES[method]["color"], line := line + 1)
        papers = [paper for paper in PUBLISHED if task in paper.seconds]
        line += bool(papers)
        for paper in papers:
            seconds = paper.seconds[task]
            ax.plot(seconds, [line] * len(seconds), marker=paper.marker, color="0.4", linewidth=0.8)
        middles[task], line = (top + 1 + line) / 2, line + 1
        ax.axhspan(top, line, color="0.95" if number % 2 == 0 else "none", linewidth=0, zorder=0)

    figure.set_size_inches(PAGE, 1.3 + 0.125 * line)
    ax.set_yticks(list(middles.values()), middles)
    ends = min(2, 0.8 * ax.dataLim.x0), max(100, 2.5 * ax.dataLim.x1)
    ax.set_xticks(ticks := [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500], map(str, ticks))
    ax.set(xlim=ends, ylim=(line, 0), xlabel=f"Experience until {GOAL:.0%} success (s)")
    ax.tick_params(axis="y", length=0)
    keys = [_key(name, "o", STYLES[name]["color"]) for name in rows["method"].unique()]
    keys.append(_key("Not there when the runs ended", ">", "0.4", "white"))
    keys += [_key(paper.label, paper.marker, "0.4") for paper in PUBLISHED]
    texts: dict[str, Any] = {"title": CAVEAT, "fontsize": "small", "title_fontsize": "small"}
    figure.legend(handles=keys, loc="outside lower center", ncols=2, **texts)


def _measured(ax: Axes, rows: pd.DataFrame, color: str, line: int) -> None:
    rates = by_seed(rows, "success")
    means = rates.mean(axis=1)
    reached = means.index[means >= GOAL]
    at = reached[0] if len(reached) else means.index[-1]
    marker, face = ("o", color) if len(reached) else (">", "white")
    ax.plot(at, line, marker, color=color, markerfacecolor=face, markersize=5)
    seeds = f"{rates.shape[1]} seed{'s' * (rates.shape[1] != 1)}"
    ax.annotate(f"{means[at]:.0%} at {at:.3g} s, {seeds}", (at, line), (6, 0), **NOTE)


def _key(label: str, marker: str, color: str, face: str | None = None) -> Line2D:
    return Line2D([], [], linestyle="", color=color, marker=marker, mfc=face, label=label)
