"""How long MPC takes over each step."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

import pilco
from experiments.benchmarks import cartpole
from pilco.policies import Controller
from pilco.utils.threads import one_blas_thread


def _step_times(act: Controller) -> list[float]:
    times = []

    def timed(observation: np.ndarray) -> ArrayLike:
        began = time.process_time()
        action = act(observation)
        times.append(time.process_time() - began)
        return action

    cartpole.episode(timed, seed=0)
    return times


def measure(runs: Sequence[pilco.Run]) -> Iterator[str]:
    """Lines of results, for one more episode after each of these runs of MPC on the cart-pole."""
    times: dict[str, list[list[float]]] = {"Testing": [], "Learning": []}
    with one_blas_thread():
        for run in runs:
            if run.settings["notes"] != {"task": "cartpole", "algorithm": "mpc"}:
                raise ValueError(f"this times mpc on cartpole, not {run.settings['notes']}")
            learning = pilco.MPC().controller(
                cartpole.situation(pilco.MPC().default_model(), run.episodes)
            )
            times["Testing"].append(_step_times(run.policy.episode()))
            times["Learning"].append(_step_times(learning))
    for name, each in times.items():
        steps = 1000 * np.array(each)
        yield (
            f"{name}: median {np.median(steps):.1f} ms; worst {steps.max():.0f} ms; "
            f"the first step's median {np.median(steps[:, 0]):.0f} ms"
        )
