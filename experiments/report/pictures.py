"""The pictures of a report. They come from the saved run alone, and none of the user's code."""

import logging

import numpy as np
from matplotlib.figure import Figure

from envs import Plant
from experiments.job import Job
from experiments.plots.prediction import band, plot_band, plot_diagnosis
from experiments.settings import cost_settings
from experiments.style import PALETTE
from experiments.task import Task
from experiments.tasks import TASKS
from pilco import Columns, Run, diagnose
from pilco.runs.settings import classes_by_name, restored

log = logging.getLogger(__name__)

STEPS_AHEAD = 10


def built_in_task(run: Run) -> Task | None:
    """The package's task that the run was made on. A user's task may have the same name."""
    notes, problem = run.settings["notes"], run.settings["problem"]
    if notes.get("task") not in TASKS or "file" in notes:
        return None
    task = Job(notes["task"], settings=notes.get("settings", {})).task()
    return task if cost_settings(task) == problem["cost"] else None


def entry_names(run: Run) -> list[str]:
    """Labels for Matplotlib, which would typeset a name between dollar signs."""
    if columns := run.settings["notes"].get("columns"):
        return [name.replace("$", r"\$") for name in Columns(**columns).observation]
    if (task := built_in_task(run)) is None or not isinstance(task.plant, Plant):
        angles, size = run.settings["problem"]["angles"], run.episodes[0].observations.shape[1]
        return [f"Entry {i}{' (rad)' * (i in angles)}" for i in range(size)]
    links = task.plant.links
    numbers = [f" {k + 1}" for k in range(len(links.masses))] if links.masses[1:] else [""]
    cart = [] if links.cart_mass is None else ["Position (m)", "Speed (m/s)"]
    return [*cart, *(f"Spin{k} (rad/s)" for k in numbers), *(f"Angle{k} (rad)" for k in numbers)]


def draw_predictions(run: Run) -> Figure | None:
    """The first and the last prediction that an episode followed, beside that episode."""
    followed = [
        (number, trial)
        for number, trial in enumerate(run.trials, 1)
        if trial.policy is not None and trial.episodes < len(run.episodes)
    ]
    if not followed:
        return None
    shown, names = followed[:1] + followed[1:][-1:], entry_names(run)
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
    figure.legend(axes[0].lines, entry_names(run), loc="outside upper right", ncols=6)
    return figure
