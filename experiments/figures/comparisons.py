"""Figures that compare algorithms by their success rates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.algorithms import ALGORITHMS
from experiments.figures.layouts import NAMES, PAGE, STYLES, NothingToDraw, named, panels
from experiments.plots.curves import plot_curves, plot_ranking
from experiments.tasks import TASKS
from pilco import GP

MAIN = "pilco", "gp", "classic"
SMALL_LEGEND: dict[str, Any] = {"title": None, "fontsize": "x-small", "handlelength": 1.2}
SMALL_LEGEND |= {"loc": "lower right", "frameon": True, "edgecolor": "none", "borderaxespad": 0.9}
ROW = 0.22  # inches for each method of a ranking


def tested(table: pd.DataFrame) -> pd.DataFrame:
    """The main algorithms' rows, on the tasks that have a test and count experience in seconds."""
    rows = table[table["success"].notna() & (table["unit"] == "s")]
    return named(rows, *MAIN).sort_values(
        "task", key=lambda tasks: tasks.map(list(TASKS).index), kind="stable"
    )


def success(figure: Figure, table: pd.DataFrame) -> None:
    for ax, _, rows in panels(figure, tested(table), 2.0):
        plot_curves(ax, rows, "success", STYLES, **SMALL_LEGEND)


def balance(figure: Figure, table: pd.DataFrame) -> None:
    figure.set_size_inches(5.2, 2.6)
    ax = figure.add_subplot(xscale="log", title="Balancing the cart-pole")
    rows = named(table).assign(unit="s")
    plot_curves(ax, rows, "success", STYLES, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.xaxis.set_major_formatter("{x:g}")


def variants(figure: Figure, table: pd.DataFrame) -> None:
    """After one episode, two, four and so on."""
    rows = named(table)
    methods = list(rows["method"].unique())
    doubling = rows["experience"][np.log2(rows["trial"]) % 1 == 0]
    points = np.unique([*doubling, rows["experience"].max()])[:4]
    figure.set_size_inches(PAGE, 0.8 + ROW * len(methods))
    axes = figure.subplots(1, len(points), sharey=True, squeeze=False)[0]
    for ax, experience in zip(axes, points, strict=True):
        plot_ranking(ax, rows, methods, experience)


def ablations(figure: Figure, table: pd.DataFrame) -> None:
    """Each family is compared at the most experience that all of its members have."""
    if not (families := list(_families(table))):
        raise NothingToDraw("there are no runs of an ablation")
    heights = [len(methods) for _, methods, _ in families]
    figure.set_size_inches(PAGE, 0.4 + sum(0.45 + ROW * height for height in heights))
    axes = figure.subplots(len(families), height_ratios=heights, squeeze=False)[:, 0]
    for ax, (task, methods, rows) in zip(axes, families, strict=True):
        experience = rows.groupby("method")["experience"].max().min()
        for place, rates in enumerate(plot_ranking(ax, rows, methods, experience)):
            note = f"{rates.mean():.1f}%, worst {rates.min():.0f}%"
            ax.text(106, place, note, va="center", fontsize="small")
        ax.set_title(f"{task}, after {experience:g} s of experience")
    for ax in axes[:-1]:
        ax.set_xlabel("")


def _families(table: pd.DataFrame) -> Iterator[tuple[str, list[str], pd.DataFrame]]:
    """For each task, `pilco` and then `gp` with the algorithms that change one part of them."""
    for task, rows in table.dropna(subset="success").groupby("task", sort=False):
        present = list(rows["method"].unique())
        changed = [name for name in present if name not in NAMES]
        for base in ("pilco", "gp"):
            if members := [name for name in changed if _base(name) == base]:
                bases = [base, "gp"] if base == "pilco" else [base]
                methods = [name for name in bases if name in present] + members
                yield task, methods, rows[rows["method"].isin(methods)]


def _base(algorithm: str) -> str:
    parts = ALGORITHMS[algorithm](TASKS["cartpole"]) if algorithm in ALGORITHMS else {}
    model = parts.get("model")
    return "gp" if isinstance(model, GP) and model.mean is None else "pilco"
