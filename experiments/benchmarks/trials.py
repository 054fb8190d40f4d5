"""What a trial costs when one of its parts is the user's own."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gpytorch.kernels import MaternKernel

import pilco
from experiments.benchmarks import own_parts
from experiments.benchmarks.cartpole import TASK

# Each gives keywords of `learn`.
CASES: dict[str, Callable[[], dict[str, Any]]] = {
    "The default": dict,
    "A plain function as the cost": lambda: {"cost": own_parts.tip_cost},
    "Equations in PyTorch, as a model of two methods": lambda: {"model": own_parts.Equations()},
    "A quadratic polynomial, likewise": lambda: {"model": own_parts.Polynomial(2)},
    "A quartic polynomial, likewise": lambda: {"model": own_parts.Polynomial(4)},
    "`GP()`": lambda: {"model": pilco.GP()},
    "`KernelGP(MaternKernel)`": lambda: {"model": pilco.KernelGP(MaternKernel(ard_num_dims=6))},
}


def _learned(keywords: dict[str, Any], seed: int, trials: int) -> list[Any]:
    """The CPU seconds of a trial without its tests, then each trial's success."""
    task, began = replace(TASK, cost=keywords.pop("cost", TASK.cost)), time.process_time()
    run = task.learn(seed, trials=trials, evaluate=None, threads=1, **keywords)
    seconds = (time.process_time() - began) / trials
    return [seconds, *(TASK.evaluate(trial.policy, seed).success_rate for trial in run.trials)]


def measure(seeds: range, trials: int, names: Sequence[str] = ()) -> Iterator[str]:
    """A Markdown table of means over the seeds, for the default and the cases with any name."""
    _learned({"algorithm": pilco.PILCO(starts=1, evaluations=1)}, 0, 1)  # This loads the kernels.
    yield "| Part | A trial | Times the default | Success after each episode |\n|---|--:|--:|---|"
    default = 0.0
    for name, keywords in CASES.items():
        if default and names and not any(each.lower() in name.lower() for each in names):
            continue
        seconds, *success = np.mean([_learned(keywords(), seed, trials) for seed in seeds], 0)
        default, rates = default or seconds, ", ".join(f"{rate:.0%}" for rate in success)
        yield f"| {name} | {seconds:.1f} s | {seconds / default:.1f} | {rates} |"
