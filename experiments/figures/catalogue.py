"""Each figure by name: the tables behind it, and how it is laid out."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from envs import PLANTS
from experiments.discrete import plots as discrete
from experiments.figures import (
    comparisons,
    concepts,
    examples,
    experience,
    layouts,
    learned,
    peers,
    safety,
)
from experiments.figures.balance import discrete_balance
from experiments.figures.timing import rollout_times
from experiments.plots import concepts as sketches
from experiments.plots.animation import save_film
from experiments.plots.saving import save_for_print
from experiments.tasks import TASKS


class Computed(NamedTuple):
    """A table that `compute(seeds)` makes, or `compute()` if nothing in it is random."""

    file: str
    compute: Callable[..., pd.DataFrame]
    seeds: range = range(0)


class Learned(NamedTuple):
    """A table of a task's runs: all of them, or the first seed of each algorithm in `examples`."""

    kind: str
    task: str
    make: Callable[[learned.Sweep], pd.DataFrame] = learned.learning
    examples: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        return f"{self.kind}-{self.task}.csv"


class Entry(NamedTuple):
    draw: Callable[..., Any]  # takes a figure, and those of the tables that exist as one `table`
    tables: Sequence[Computed | Learned]
    save: Callable[..., list[Path]] = save_for_print


def _only(columns: list[str], compute: Callable[..., pd.DataFrame], seeds: range) -> pd.DataFrame:
    return compute(seeds)[columns]


def _discrete(name: str) -> Entry:
    """Its seeds are the defaults of its experiment. With a row for each, the table is long."""
    compute, plot = discrete.FIGURES[name]
    seeds = inspect.signature(compute).parameters.get("seeds")
    if axes := getattr(plot, "keywords", None):
        compute = partial(_only, ["method", "seed", axes["x"], axes["y"]], compute)
    table = Computed(f"{name}.csv.gz", compute, seeds.default if seeds else range(0))
    width = 4.8 if plot in (discrete.plot_steps, discrete.plot_mates) else layouts.COLUMN
    return Entry(partial(layouts.single, plot=plot, width=width), [table])


CONSTRAINED = [name for name, task in TASKS.items() if task.constraints]
FREE = [name for name in TASKS if name not in CONSTRAINED]
SWING_UPS = "pendulum", "cartpole", "double-pendulum", "pendubot", "acrobot", "cart-double-pendulum"


def _learning(tasks: Iterable[str]) -> list[Learned]:
    return [Learned("learning", task) for task in tasks]


def _episodes(tasks: Iterable[str], count: int, *algorithms: str) -> list[Learned]:
    make = partial(learned.episodes, count=count)
    return [Learned("episodes", task, make, algorithms) for task in tasks]


FIGURES = {
    "swing-up": Entry(
        examples.swing_up,
        [Learned("first-trial", "cartpole", learned.first_trial, ("pilco",))],
        partial(save_film, step=PLANTS["cartpole"].step),
    ),
    "experience": Entry(experience.to_success, _learning(FREE)),
    "success": Entry(comparisons.success, _learning(FREE)),
    "variants": Entry(comparisons.variants, _learning(["cartpole"])),
    "ablations": Entry(comparisons.ablations, _learning(FREE)),
    "predictions": Entry(
        examples.predictions, [Learned("predictions", "cartpole", learned.predictions, ("pilco",))]
    ),
    "snapshots": Entry(examples.snapshots, _episodes(SWING_UPS, 1, "pilco")),
    "rigs": Entry(examples.rigs, _learning(examples.RIGS) + _episodes(examples.RIGS, 10, "pilco")),
    "safe-risk": Entry(safety.risk, _learning(CONSTRAINED)),
    "safe-learning": Entry(safety.learning, _learning(CONSTRAINED)),
    "safe-paths": Entry(safety.paths, _episodes(CONSTRAINED, 10, "pilco", "safe")),
    "balance": Entry(
        comparisons.balance,
        [
            Learned("learning", "cartpole-balance"),
            Computed("balance.csv", discrete_balance, range(100, 120)),
        ],
    ),
    "beside-sac": Entry(
        peers.steps_and_time, [Computed("beside-sac.csv", peers.beside_sac, range(100, 105))]
    ),
    "rollout-time": Entry(layouts.timing, [Computed("rollout-time.csv", rollout_times, range(3))]),
    "gp-posterior": Entry(
        partial(layouts.pair, left=sketches.plot_model_bias, right=sketches.plot_posterior),
        [Computed("gp-posterior.csv", concepts.gp_posterior, range(1))],
    ),
    "moment-matching": Entry(
        layouts.moment_matching,
        [Computed("moment-matching.csv", concepts.moment_matching, range(1))],
    ),
    "cost-and-squashing": Entry(
        partial(layouts.pair, left=sketches.plot_saturating_cost, right=sketches.plot_squashing),
        [Computed("cost-and-squashing.csv", concepts.cost_and_squashing)],
    ),
    **{name: _discrete(name) for name in discrete.FIGURES},
}
