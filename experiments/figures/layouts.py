"""What the figures share, and those that are laid out simply. One is a column wide, or a page."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.discrete.plots import plot_means
from experiments.plots import concepts
from experiments.plots.curves import LOOKS

Plot = Callable[[Axes, pd.DataFrame], None]

COLUMN, PAGE = 3.4, 6.8  # inches
# Each algorithm's name in print, and which of the looks it has in every figure.
NAMES = {
    "pilco": ("PILCO", 0),
    "tracking": ("Tracking policy", 7),
    "safe": ("SafePILCO", 2),
    "particles": ("Particles", 8),
    "mpc": ("GP-MPC", 3),
    "gp": ("PILCO, GP alone", 5),
    "deep": ("DeepPILCO", 1),
    "ensemble": ("Ensemble", 12),
    "classic": ("Classic PILCO", 4),
    "dyna-q": ("Dyna-Q", 9),
    "prioritized-sweeping": ("Prioritized sweeping", 10),
    "q-learning": ("Q-learning", 11),
    "boxes": ("BOXES", 13),
}
STYLES: dict[str, dict[str, Any]] = {name: LOOKS[index] for name, index in NAMES.values()}


class NothingToDraw(LookupError):
    """A figure's tables lack the runs that it is about."""


def named(table: pd.DataFrame, *methods: str) -> pd.DataFrame:
    """The rows of those algorithms, or of all in `NAMES`, in order and under their names."""
    keys = methods or NAMES
    rows = pd.concat(table[table["method"] == key].assign(method=NAMES[key][0]) for key in keys)
    if rows.empty:
        raise NothingToDraw(f"there are no runs of {' or '.join(keys)}")
    return rows


def panels(
    figure: Figure, table: pd.DataFrame, height: float, abreast: int = 3
) -> list[tuple[Axes, str, pd.DataFrame]]:
    """An axis and the rows for each task."""
    tasks = table.groupby("task", sort=False)
    rows, columns = -(-len(tasks) // abreast), min(len(tasks), abreast)
    figure.set_size_inches(PAGE if columns > 1 else COLUMN, height * rows)
    return [
        (figure.add_subplot(rows, columns, k, title=task), task, part)
        for k, (task, part) in enumerate(tasks, 1)
    ]


def single(figure: Figure, table: pd.DataFrame, plot: Plot, width: float = COLUMN) -> None:
    figure.set_figwidth(width)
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


def timing(figure: Figure, table: pd.DataFrame) -> None:
    labels = {"xlabel": "Training points", "ylabel": "Time for value and gradient (ms)"}
    rows = table.assign(time=1000 * table["seconds"])
    figure.set_size_inches(COLUMN, 2.9)
    ax = figure.subplots()
    plot_means(ax, rows, "points", "time", 1, xscale="log", yscale="log", **labels)
    ax.yaxis.set_major_formatter("{x:g}")
    title = f"{table['seed'].nunique()} seeds, 95% intervals"
    ax.legend(title=title, fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.45, 1))
