"""A model's predictions beside the part of a log that it was not fitted to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.style import PALETTE, paper
from pilco.logs import Assessment

MOST_DRAWN = 300  # steps; more would hide the band


def save_fit(result: Assessment, names: Sequence[str], step: float, path: Path) -> None:
    shown = slice(MOST_DRAWN)
    times = step * result.steps[shown]
    with paper():
        figure = Figure(figsize=(8.5, 0.6 + 1.6 * len(names)))
        axes, drifts = figure.subplots(
            len(names), 2, sharex="col", squeeze=False, width_ratios=[3, 1]
        ).T
        for i, (ax, name) in enumerate(zip(axes, names, strict=True)):
            mean, band = result.predicted[shown, i], result.band[shown, i]
            ax.plot(times, result.measured[shown, i], "k.", ms=3, zorder=3, label="Measured")
            ax.plot(times, mean, color=PALETTE[0], lw=1, label="Model")
            ax.fill_between(
                times, mean - band, mean + band, color=PALETTE[0], alpha=0.2, lw=0, label="95% band"
            )
            ax.plot(times, result.line[shown, i], "--", c=PALETTE[1], lw=0.8, label="Straight line")
            scores = f"R² {result.r2[i]:.2f}, {result.coverage[i]:.0%} inside the band"
            ax.set_title(f"{name}: {scores}", loc="left", parse_math=False)
            ax.set_ylabel("Change in a step")
            _draw_drift(drifts[i], result, i, step)
        drifts[0].set_title("From the actions alone", loc="left")
        drifts[-1].set_xlabel("Time ahead (s)")
        axes[-1].set_xlabel("Logged time (s)")
        handles = axes[0].get_legend_handles_labels()[0] + drifts[0].lines[-1:]
        figure.legend(handles=handles, loc="outside upper right", ncols=5)
        figure.savefig(path)


def _draw_drift(ax: Axes, result: Assessment, entry: int, step: float) -> None:
    model, line, still = (np.append(0, errors[:, entry]) for errors in result.drift)
    times = step * np.arange(len(model))
    ax.plot(times, model, color=PALETTE[0], lw=1)
    ax.plot(times, line, "--", c=PALETTE[1], lw=0.8)
    ax.plot(times, still, "k:", lw=0.8, label="No change")
    ax.set_ylim(bottom=0)
    ax.set_ylabel("Typical error")
