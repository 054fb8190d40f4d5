"""Several methods against experience, each a mean over seeds with its interval."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from experiments.results.statistics import by_seed, mean_with_interval, summarise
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


def plot_curve(ax: Axes, rows: pd.DataFrame, metric: str, name: str, **look: Any) -> None:
    """One method, from the columns seed, experience and the metric. The band is a 95% interval."""
    values = by_seed(rows, metric)
    curve, seeds = AXES[metric][1] * mean_with_interval(values, metric), values.shape[1]
    label = _with_seeds(name, seeds)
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
    lines, legend = list(ax.lines), {"fontsize": "small", "title_fontsize": "small"} | legend
    box = ax.legend(lines, [""] * len(lines), title="Means, 95% intervals", **legend)
    for text, line in zip(box.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def plot_ranking(ax: Axes, table: pd.DataFrame, experience: float) -> None:
    """Each method's success rate at one experience. A line marks the first method's."""
    summary = summarise(table.assign(failed=False), "success", [experience])
    mean, low, high = 100 * summary[["mean", "low", "high"]].to_numpy().T
    ax.axvline(mean[0], color="0.75", linewidth=0.8, zorder=0)
    ax.hlines(summary.index, low, high, color=PALETTE[0])
    ax.plot(mean, summary.index, "o", color=PALETTE[0])
    names = map(_with_seeds, summary["method"], summary["seeds"])
    ax.set_yticks(summary.index, list(names), parse_math=False)
    ax.set(xlim=(-4, 104), ylim=(len(summary) - 0.5, -0.5), xlabel=AXES["success"][0])
    ax.set_title(f"After {experience:g} s")


def _with_seeds(name: str, seeds: int) -> str:
    return f"{name} ({seeds} seed{'s' * (seeds != 1)})"
