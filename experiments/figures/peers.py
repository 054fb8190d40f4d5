"""Steps and time beside soft actor-critic, on other people's environments."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from experiments.benchmarks.sac import our_curve, sac_curve
from experiments.environments import TARGETS
from experiments.figures.layouts import PAGE
from experiments.style import PALETTE

COMPARED = "Pendulum-v1", "InvertedPendulum-v5", "Reacher-v5"
SAC_SEEDS = 1  # It takes up to a quarter of an hour on each environment.
COLUMNS = ["environment", "method", "seed", "steps", "seconds", "return"]


def beside_sac(seeds: Sequence[int]) -> pd.DataFrame:
    """This needs the extras mujoco, dm_control and sac."""
    ours = [(name, "PILCO", s, *p) for name in TARGETS for s in seeds for p in our_curve(name, s)]
    theirs = [
        (name, "SAC", seed, *point)
        for name in COMPARED
        for seed in seeds[:SAC_SEEDS]
        for point in sac_curve(name, seed)
    ]
    return pd.DataFrame(ours + theirs, columns=COLUMNS)


def steps_and_time(figure: Figure, table: pd.DataFrame) -> None:
    """A line for each seed, with the target dotted."""
    figure.set_size_inches(PAGE, 3.8)
    grid = figure.subplots(2, len(COMPARED), sharey="col")
    for name, column in zip(COMPARED, grid.T, strict=True):
        column[0].set_title(name)
        for ax, x, label in zip(
            column, ("steps", "seconds"), ("Steps", "CPU seconds"), strict=True
        ):
            ax.axhline(TARGETS[name].total_reward, color="0.5", linestyle=":", label="Target")
            runs = table[table["environment"] == name].groupby(["method", "seed"])
            for (method, _), rows in runs:
                ours = method == "PILCO"
                look = {"color": PALETTE[not ours], "marker": "o" * ours, "alpha": 0.8}
                ax.plot(rows[x], rows["return"], label=method, markersize=2.5, **look)
            ax.set(xscale="log", xlabel=label)
    for ax in grid[:, 0]:
        ax.set_ylabel("Mean return")
    lines = {line.get_label(): line for line in grid[0, 0].lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
