"""What a model predicted, beside what the plant then did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from experiments.style import PALETTE
from pilco.prediction.diagnosis import Diagnosis


def band(times: ArrayLike, samples: ArrayLike) -> pd.DataFrame:
    """The median and middle 80% of samples (count, steps). Columns: time, low, median, high."""
    low, median, high = np.nanquantile(np.asarray(samples), [0.1, 0.5, 0.9], axis=0)
    return pd.DataFrame({"time": times, "low": low, "median": median, "high": high})


def plot_band(ax: Axes, rows: pd.DataFrame, label: str, color: str, style: str = "-") -> None:
    ax.plot(rows["time"], rows["median"], style, color=color, label=label)
    ax.fill_between(rows["time"], rows["low"], rows["high"], color=color, alpha=0.2, linewidth=0)


def plot_diagnosis(axes: Sequence[Axes], diagnosis: Diagnosis) -> None:
    """On three axes, each entry's error, coverage and matched spread by steps ahead."""
    panels = {
        "RMS error (the entry's units)": diagnosis.error,
        "Inside the 95% band (%)": 100 * diagnosis.coverage,
        "Matched sd / sampled sd": diagnosis.sd_ratio,
    }
    for ax, (label, values) in zip(axes, panels.items(), strict=True):
        ax.plot(range(1, len(values) + 1), values.numpy(), "o-", markersize=2.5)
        ax.set(xlabel="Steps ahead", ylabel=label)
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes[0].set_yscale("log")
    axes[1].set_ylim(-4, 104)
    for ax, ideal in zip(axes[1:], (95, 1), strict=True):
        ax.axhline(ideal, color=PALETTE[6], linestyle=":", linewidth=0.8)
