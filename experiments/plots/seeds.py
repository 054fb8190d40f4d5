"""One number for each seed, with a row for each method."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from experiments.style import PALETTE

SPREAD = 0.25  # of a row's height, to each side, so that equal seeds do not hide each other


def plot_seeds(ax: Axes, rows: Mapping[str, pd.Series]) -> None:
    """A small dot for each seed and a large one for their mean. The first row is at the top."""
    for place, values in enumerate(rows.values()):
        heights = place + SPREAD * np.linspace(-1, 1, len(values) + 2)[1:-1]
        ax.plot(values, heights, ".", color=PALETTE[1], alpha=0.6, markersize=4, markeredgewidth=0)
        ax.plot(values.mean(), place, "o", color=PALETTE[0], zorder=3)
    names = [with_seeds(name, len(values)) for name, values in rows.items()]
    ax.set_yticks(range(len(rows)), names, parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)


def with_seeds(name: str, seeds: int) -> str:
    return f"{name} ({seeds} seed{'s' * (seeds != 1)})"
