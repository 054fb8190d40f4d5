"""The pictures that `pilco learn` leaves beside a run."""

import logging
from pathlib import Path

import numpy as np

from envs import Plant, PlantEnv, Rig, RigEnv, Unicycle, UnicycleEnv
from experiments.plots.animation import save_animation
from experiments.plots.learning import save_learning_curve
from experiments.task import Task
from pilco import Run
from pilco.learning.episodes import Recording

log = logging.getLogger(__name__)


def save_pictures(task: Task, run: Run, folder: Path, redraw: bool = True) -> list[Path]:
    """The learning curve and, if the plant can be drawn, a test episode of the last policy."""
    log.info("Drawing")
    curve, film = folder / "learning-curve.png", folder / "episode.gif"
    if redraw or not curve.exists():
        save_learning_curve(run, curve)
    if task.plant is None or (policy := run.trials[-1].policy) is None:
        return [curve]
    if redraw or not film.exists():
        env, states, act = _simulation(task.plant), [], policy.episode()

        def watched(observation: np.ndarray) -> np.ndarray:
            states.append(env.state)
            return act(observation)

        Recording().play(env, watched, task.plant.steps, run.settings["seed"])
        states = [*states[1:], env.state]
        held = run.trials[-1].prediction.numpy().repeat(run.settings["problem"]["repeat"], 1)
        save_animation(task.plant, np.array(states), held, film)
    return [curve, film]


def _simulation(plant: Plant | Rig | Unicycle) -> PlantEnv | RigEnv | UnicycleEnv:
    """The task's own environment may be wrapped, or may drive a real machine."""
    if isinstance(plant, Plant):
        return PlantEnv(plant)
    return RigEnv(plant) if isinstance(plant, Rig) else UnicycleEnv(plant)
