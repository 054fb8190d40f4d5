"""Episodes from a table with the columns time, and x0, x1, ... for the observation."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.axes import Axes

from envs.drawing import draw_links, draw_scene
from envs.links import Links
from experiments.style import PALETTE


def plot_snapshots(axes: Sequence[Axes], links: Links, episode: pd.DataFrame) -> None:
    """A pose on each axis, with the tip's path so far. The last ends the episode, and the others
    are spread over the time until the tip first comes near the goal."""
    states = episode[[f"x{i}" for i in range(links.size)]].to_numpy()
    tips = links.joints(states)[:, -1]
    near = np.hypot(*(tips - links.goal).T) < 0.2 * sum(links.lengths)
    arrival = near.argmax() if near.any() else 0.8 * len(states)
    steps = [*np.linspace(0, arrival, len(axes) - 1).round().astype(int), len(states) - 1]
    for ax, step in zip(axes, steps, strict=True):
        draw_scene(ax, links, states)
        ax.plot(*tips[: step + 1].T, color=PALETTE[1], linewidth=0.8)
        setp(draw_links(ax, links, states[step])[0], linewidth=1.6, markersize=2.5)
        ax.set_title(f"{episode['time'].iloc[step]:g} s", fontsize=8, pad=5)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:g}")
        ax.label_outer()


def plot_paths(ax: Axes, table: pd.DataFrame, x: str, y: str, colors: Mapping[str, str]) -> None:
    """One column against another, with a line for each method and episode."""
    for (method, seed), rows in table.groupby(["method", "seed"], sort=False):
        xs, ys = (rows.pivot(index="time", columns="episode").get(name) for name in (x, y))
        lines = ax.plot(ys.index if xs is None else xs, ys, color=colors[method], linewidth=0.6)
        lines[0].set_label(f"{method} ({len(lines)} episodes of seed {seed})")
