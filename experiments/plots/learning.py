"""How one run's policies got better."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.style import PALETTE, paper
from pilco import Run


def _against_experience(ax: Axes, run: Run) -> list[float]:
    experience = [run.experience(trial) for trial in run.trials]
    ax.set(xlabel=f"Experience ({run.experience_unit})", xlim=(0, 1.05 * experience[-1]))
    return experience


def plot_costs(ax: Axes, run: Run) -> None:
    experience = _against_experience(ax, run)
    real = np.array([trial.real_cost for trial in run.trials], float)
    ax.plot(experience, [trial.predicted_cost for trial in run.trials], "o--", label="Predicted")
    ax.plot(experience, real, "s-", label="Real")
    ax.update_datalim([(0, 0)])
    ax.set_ylabel("Cost of an episode")
    ax.legend()


def plot_success(ax: Axes, run: Run) -> None:
    rates = np.array([trial.success_rate for trial in run.trials], float)
    ax.plot(_against_experience(ax, run), 100 * rates, "o-", color=PALETTE[2])
    ax.set(ylabel="Success rate (%)", ylim=(-4, 104))


def plot_returns(ax: Axes, run: Run) -> None:
    ax.plot(_against_experience(ax, run), [trial.details["return"] for trial in run.trials], "o-")
    ax.set_ylabel("Mean return")


def save_learning_curve(run: Run, path: Path) -> None:
    tested = any(trial.success_rate is not None for trial in run.trials)
    plots = [plot_costs, plot_success] if tested else [plot_costs]
    if all("return" in trial.details for trial in run.trials):
        plots = [plot_returns]
    with paper():
        figure = Figure(figsize=(3.4 * len(plots), 2.5))
        for plot, ax in zip(plots, figure.subplots(1, len(plots), squeeze=False)[0], strict=True):
            plot(ax, run)
        figure.savefig(path)
