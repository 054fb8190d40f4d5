"""Several methods against experience, each a mean over seeds with its interval."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from experiments.plots.seeds import plot_seeds, with_seeds
from experiments.results.statistics import by_seed, mean_with_interval
from experiments.style import PALETTE

# For each metric: its label, and the factor that it is drawn with.
AXES = {
    "success": ("Success rate (%)", 100),
    "cost": ("Cost of an episode", 1),
    "risk": ("Predicted risk (%)", 100),
    "unsafe": ("Unsafe episodes (%)", 100),
}
# Yellow is too faint for a line. Markers tell the lines apart in grey too.
LOOKS = [
    {"color": color, "marker": marker, "linestyle": line}
    for line, (color, marker) in product(["-", "--", ":"], zip(PALETTE, "os^DvPX", strict=False))
]
LEGEND: dict[str, Any] = {"title": "Means, 95% intervals"}
LEGEND |= {"fontsize": "small", "title_fontsize": "small"}


def plot_curve(ax: Axes, rows: pd.DataFrame, metric: str, name: str, **look: Any) -> None:
    """One method, from the columns seed, experience and the metric. The band is a 95% interval."""
    values = by_seed(rows, metric)
    curve, seeds = AXES[metric][1] * mean_with_interval(values, metric), values.shape[1]
    label = with_seeds(name, seeds)
    (line,) = ax.plot(curve["mean"], label=label, markevery=0.1 if len(curve) > 15 else 1, **look)
    color = line.get_color()
    if len(curve) == 1:
        ax.vlines(curve.index, curve["low"], curve["high"], color=color, alpha=0.4)
    ax.fill_between(curve.index, curve["low"], curve["high"], color=color, alpha=0.15, linewidth=0)


def plot_curves(
    ax: Axes,
    table: pd.DataFrame,
    metric: str = "success",
    looks: Mapping[str, dict[str, Any]] | None = None,
    **legend: Any,
) -> None:
    """Each method of a table such as `read_results` gives. Other keywords go to the legend."""
    methods = table.dropna(subset=metric).groupby("method", sort=False)
    for k, (method, rows) in enumerate(methods):
        plot_curve(ax, rows, metric, method, **(looks or {}).get(method, LOOKS[k % len(LOOKS)]))
    unit = table["unit"].iloc[0] if "unit" in table else "s"
    ax.set(xlabel=f"Experience ({unit})", ylabel=AXES[metric][0])
    if metric == "success":
        ax.set_ylim(-4, 104)
    if ax.get_xscale() == "linear":
        ax.set_xlim(left=0)
        ax.locator_params("x", steps=[1, 2, 4, 5, 10], nbins=6)
    # Names are set afterwards, as Matplotlib would hide _this and typeset $this$.
    lines = list(ax.lines)
    box = ax.legend(lines, [""] * len(lines), **LEGEND | legend)
    for text, line in zip(box.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def plot_ranking(
    ax: Axes, table: pd.DataFrame, methods: Sequence[str], experience: float
) -> list[pd.Series]:
    """Each method's success rates at one experience, and their mean with its interval.

    A line marks the first method's mean. One that stopped before then has an empty row.
    The result is each method's rates, in percent.
    """
    rates = {}
    for place, method in enumerate(methods):
        rows = table[table["method"] == method]
        values = by_seed(rows, "success", [experience])
        if rows["experience"].max() < experience:
            values *= np.nan
        mean, low, high = 100 * mean_with_interval(values, "success").iloc[0]
        rates[method] = 100 * values.iloc[0]
        ax.hlines(place, low, high, color=PALETTE[0])
        if place == 0:
            ax.axvline(mean, color="0.75", linewidth=0.8, zorder=0)
    plot_seeds(ax, rates)
    ax.set(xlim=(-4, 104), xlabel=AXES["success"][0], title=f"After {experience:g} s")
    return list(rates.values())
