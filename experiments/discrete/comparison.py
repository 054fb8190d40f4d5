"""Several learners on one environment: run them, sum them up, and save the pictures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mbrl
from experiments.discrete.grids import grid_of, plot_grid
from experiments.discrete.plots import plot_means
from experiments.discrete.textbook import episode_rows
from experiments.style import paper
from mbrl.table import equivalent_table


@dataclass(frozen=True)
class Comparison:
    env: Any
    results: Mapping[str, list[Any]]  # for each method, by seed

    @classmethod
    def run(
        cls,
        env: Any,
        learners: Mapping[str, Callable[..., mbrl.History]],
        seeds: int,
        episodes: int,
        progress: Callable[[str, float], None],
    ) -> "Comparison":
        """`progress` hears of each method, and the share of its episodes that is done."""

        def learn(method: str, seed: int) -> mbrl.History:
            def callback(so_far: mbrl.History) -> None:
                progress(method, (seed + len(so_far.returns) / episodes) / seeds)

            every = max(1, episodes // 20)
            return learners[method](episodes=episodes, seed=seed, callback=callback, every=every)

        return cls(env, {name: [learn(name, seed) for seed in range(seeds)] for name in learners})

    def curves(self) -> pd.DataFrame:
        rows = [
            episode_rows(run, method, seed)
            for method, runs in self.results.items()
            for seed, run in enumerate(runs)
        ]
        return pd.concat(rows, ignore_index=True)

    def summary(self, gamma: float) -> pd.DataFrame:
        """Means over seeds. Exact values are given where the environment is a fixed table."""
        mdp = mbrl.MDP.from_gymnasium(self.env) if equivalent_table(self.env) else None
        rows = []
        for method, runs in self.results.items():
            for run in runs:
                tenth = max(1, len(run.returns) // 10)
                row = {"method": method, "steps": run.steps}
                row["return, last tenth"] = run.returns[-tenth:].mean()
                if mdp and gamma < 1:
                    own = run.joint.induce(mdp) if isinstance(run, mbrl.MachineResult) else mdp
                    row["greedy value"] = mbrl.evaluate(own, run.policy, gamma=gamma) @ own.start
                rows.append(row)
        table = pd.DataFrame(rows).groupby("method", sort=False).mean()
        if mdp and gamma < 1:
            table["optimal value"] = mbrl.solve(mdp, gamma, tol=1e-8).values @ mdp.start
        return table

    def save(self, out: Path) -> None:
        """Writes curves.csv, curves.png and, for a grid, each method's first seed as METHOD.png."""
        out.mkdir(parents=True, exist_ok=True)
        curves = self.curves()
        curves.to_csv(out / "curves.csv", index=False)
        smooth = int(np.ceil(curves["episode"].max() / 50))
        xlabel = "Episode" + (f" (mean of the last {smooth})" if smooth > 1 else "")
        with paper():
            figure = Figure(figsize=(6.8, 2.6))
            left, right = figure.subplots(1, 2)
            plot_means(left, curves, "episode", "return", smooth, xlabel=xlabel, ylabel="Return")
            settings = {"xlabel": xlabel, "ylabel": "Episode length (steps)", "yscale": "log"}
            plot_means(right, curves, "episode", "length", smooth, **settings)
            figure.savefig(out / "curves.png")
            if grid := grid_of(self.env):
                for method, runs in self.results.items():
                    figure = Figure(figsize=(4.5, 3.4))
                    q = _by_action(runs[0], len(grid.moves))
                    plot_grid(figure.add_subplot(title=f"{method}, seed 0"), grid, q)
                    figure.savefig(out / f"{method}.png", bbox_inches="tight")


def _by_action(run: mbrl.Result, actions: int) -> np.ndarray:
    """Values (S, A) to draw. A hierarchy's columns are not actions, so only its best is given.

    For a machine, that is the best of the configurations in which it has learned something there.
    """
    values, policy = run.values, run.policy
    if isinstance(run, mbrl.MachineResult):
        learned = np.where(values != 0, values, -np.inf)[run.joint.point]
        points = run.joint.point[learned.argmax(axis=0), np.arange(learned.shape[1])]
        values, policy = values[points], run.joint.action[points, policy[points]].clip(min=0)
    elif run.q.shape[1] == actions and not isinstance(run, mbrl.HexqResult):
        return run.q
    return np.where(policy[:, None] == np.arange(actions), values[:, None], -np.inf)
