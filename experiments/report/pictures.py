"""The pictures of a report. They come from the saved run alone, and none of the user's code."""

import logging

import numpy as np
from matplotlib.figure import Figure

from experiments.plots.prediction import band, plot_band, plot_diagnosis
from experiments.report.entries import labels
from experiments.style import PALETTE
from pilco import Run, diagnose
from pilco.runs.settings import classes_by_name, restored

log = logging.getLogger(__name__)

STEPS_AHEAD = 10


def draw_predictions(run: Run) -> Figure | None:
    """The first and the last prediction that an episode followed, beside that episode."""
    followed = [
        (number, trial)
        for number, trial in enumerate(run.trials, 1)
        if trial.policy is not None and trial.episodes < len(run.episodes)
    ]
    if not followed:
        return None
    shown, names = followed[:1] + followed[1:][-1:], labels(run)
    figure = Figure(figsize=(8, 0.7 + 1.25 * len(names)))
    axes = figure.subplots(len(names), len(shown), sharex=True, squeeze=False)
    step = run.settings["problem"]["step"]
    for column, (number, trial) in zip(axes.T, shown, strict=True):
        times = (step or 1) * np.arange(1, trial.prediction.shape[1] + 1)
        seen = run.episodes[trial.episodes].observations[1:].numpy()
        for i, ax in enumerate(column):
            predicted = band(times, trial.prediction[..., i])
            plot_band(ax, predicted, "Predicted, with its middle 80%", PALETTE[0], "--")
            ax.plot(times[: len(seen)], seen[: len(times), i], color=PALETTE[1], label="Observed")
        column[0].set_title(f"Trial {number}")
        column[-1].set_xlabel(f"Time ({'s' if step else 'control steps'})")
    for ax, name in zip(axes[:, 0], names, strict=True):
        ax.set_ylabel(name)
    figure.align_ylabels()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def draw_diagnosis(run: Run) -> Figure | None:
    """A model like the run's, fitted to all episodes but the last and scored on that one."""
    *training, held_out = run.episodes
    try:
        model = restored(run.settings["model"], classes_by_name())
    except ValueError:  # It is the user's code.
        return None
    if not training or not len(held_out):
        return None
    log.info("Scoring the model")
    angles, steps = run.settings["problem"]["angles"], min(STEPS_AHEAD, len(held_out))
    diagnosis = diagnose(model, training, [held_out], angles, steps)
    figure = Figure(figsize=(8, 2.7))
    axes = figure.subplots(1, 3)
    plot_diagnosis(axes, diagnosis)
    figure.legend(axes[0].lines, labels(run), loc="outside upper right", ncols=6)
    return figure
