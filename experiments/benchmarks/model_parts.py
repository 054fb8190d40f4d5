"""What each part of the plain GP is worth, by how well it predicts an episode it has not seen."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
import torch

import pilco
from experiments.task import Task
from experiments.tasks import TASKS
from pilco.data import transitions
from pilco.learning.episodes import Recording
from pilco.models.fitting import fit

PLANTS = "pendulum", "cartpole", "double-pendulum"
PARTS = "symmetry", "kinematics", "priors", "relative"


def measure(seeds: Sequence[int]) -> Iterator[str]:
    """A Markdown table of the error without each part, as a multiple of the error with all.

    A cell is the geometric mean over the seeds and the entries, with its 95% interval. Then comes
    how much lower the log density of a held-out change is, which also judges the variance.
    """
    yield f"| Plant | {' | '.join(f'`{part}=False`' for part in PARTS)} |"
    yield "|---" * (len(PARTS) + 1) + "|"
    for name in PLANTS:
        task, cells = TASKS[name], []
        pairs = [(_episode(task, 2 * seed), _episode(task, 2 * seed + 1)) for seed in seeds]
        whole = np.array([_errors(pilco.GP(), task, *pair) for pair in pairs])
        for part in PARTS:
            if part == "relative" and len(task.angles) < 2:
                cells.append("")
                continue
            without = [_errors(pilco.GP(**{part: False}), task, *pair) for pair in pairs]  # type: ignore[arg-type]
            gaps, losses = (without - whole).T
            margin = 1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5
            low, mean, high = np.exp(gaps.mean() + np.array([-margin, 0, margin]))
            cells.append(f"{mean:.2f} ({low:.2f} to {high:.2f}); {losses.mean():.2f}")
        yield f"| `{name}` | {' | '.join(cells)} |"


def _episode(task: Task, seed: int) -> pilco.Episode:
    with closing(task.make_env()) as env:
        env.action_space.seed(seed)
        played = Recording().play(env, lambda _: env.action_space.sample(), task.horizon, seed)
    episode = played.episode(repeat=1)
    assert episode is not None
    return episode


@torch.no_grad()
def _errors(model: pilco.GP, task: Task, seen: pilco.Episode, unseen: pilco.Episode) -> list[float]:
    """The log of the error, and minus the log density up to a constant."""
    structure = fit(model, [seen], pilco.Structure(tuple(task.angles), delay=0)).structure
    inputs, changes, _ = transitions([unseen], structure.coordinates)
    mean, variance = model.predict(inputs)
    squares, variance = (mean - changes).square(), variance + model.noise_sd**2
    surprises = squares / variance + variance.log()
    return [float(squares.mean(0).log().mean() / 2), float(surprises.mean() / 2)]
