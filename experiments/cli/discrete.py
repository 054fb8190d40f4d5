"""The commands for discrete methods."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from experiments.cli.common import importing, new_folder, split


def discrete(
    env: Annotated[
        str, Argument(help="A name such as dyna-maze, a maze in a text file, or a Gymnasium id.")
    ],
    algorithm: Annotated[
        list[str] | None,
        Option(help="Repeat it, or separate names by commas.", show_default="q-learning,dyna-q"),
    ] = None,
    episodes: Annotated[int, Option(min=1)] = 200,
    seeds: Annotated[int, Option(min=1, help="How many runs of each algorithm.")] = 10,
    gamma: Annotated[float, Option(min=0, max=1, help="Discount.")] = 0.95,
    alpha: Annotated[
        float | None, Option(min=0, max=1, help="Step size.", show_default="each algorithm's own")
    ] = None,
    epsilon: Annotated[
        float | None, Option(min=0, max=1, help="Share of random actions.", show_default="0.1")
    ] = None,
    planning_steps: Annotated[int, Option(min=0, help="Simulated steps for each real one.")] = 10,
    time_limit: Annotated[int | None, Option(min=1, help="Most steps in an episode.")] = None,
    bins: Annotated[int, Option(min=1, help="Cells along each continuous dimension.")] = 10,
    out: Annotated[
        Path | None, Option(help="A new or empty folder.", show_default="runs/discrete-N")
    ] = None,
) -> None:
    """Compare discrete learners, and draw their learning curves, values and policies."""
    with importing():
        from gymnasium.wrappers import TimeLimit
        from rich.console import Console
        from rich.progress import Progress

        from experiments.discrete.catalogue import make_env, make_learner
        from experiments.discrete.comparison import Comparison

    names = split(*algorithm or []) or ["q-learning", "dyna-q"]
    world = make_env(env, bins)
    world = TimeLimit(world, time_limit) if time_limit else world
    settings = gamma, alpha, epsilon, planning_steps
    learners = {name: make_learner(name, world, *settings) for name in names}
    out = out or new_folder("discrete")
    if out.exists() and any(out.iterdir()):
        raise ValueError(f"{out} is not empty; choose another --out")

    with Progress(console=Console(stderr=True), transient=True) as bars:
        tasks = {name: bars.add_task(name, total=1) for name in learners}
        comparison = Comparison.run(
            world, learners, seeds, episodes, lambda n, done: bars.update(tasks[n], completed=done)
        )
    comparison.save(out)
    table = comparison.summary(gamma).rename_axis(None).round({"steps": 0}).astype({"steps": int})
    typer.echo(table.to_string(float_format="{:.4g}".format))
    typer.echo(f"Means of {seeds} seeds. The curves and pictures are in {out}", err=True)


def bench_discrete(
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    strength: Annotated[
        bool, Option("--strength", help="Play UCT against OpenSpiel's instead of timing.")
    ] = False,
) -> None:
    """Time the discrete methods beside their peers; a ratio is the peer's time over ours."""
    import pandas as pd

    from experiments.benchmarks import discrete as benchmarks

    rows = []
    for row in benchmarks.strength() if strength else benchmarks.speed():
        typer.echo(f"Measured: {row['name']}", err=True)
        rows.append(row)
    if not strength:
        for package in benchmarks.missing_peers():
            typer.echo(f"Skipped {package}, which pip install '.[peers]' adds in a clone", err=True)
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format)
    typer.echo(json.dumps(rows) if as_json else table)
