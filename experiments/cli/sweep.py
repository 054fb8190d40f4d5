"""`pilco sweep`: one run for each seed, algorithm and setting."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from experiments.cli.common import ModelName, Steps, Trials, importing, split


def sweep(
    task: Annotated[str, Argument(help="A task as for `pilco learn`, or a plan in a .toml file.")],
    out: Annotated[Path, Option(help="Runs go in OUT/[ALGORITHM/][SETTINGS/]seed-N.")],
    seeds: Annotated[str | None, Option(help="Such as 0-19 or 1,4,10-12.")] = None,
    algorithm: Annotated[
        list[str] | None,
        Option(help="Repeat it, or separate names by commas.", show_default="pilco"),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUES", help="Such as plant.sensor_sd=0.01,0.1. Repeat it."),
    ] = None,
    model: ModelName = None,
    trials: Trials = None,
    steps: Steps = None,
    workers: Annotated[int | None, Option(min=1, help="Default: one for each core.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Learn a task many times. A rerun skips finished runs and resumes the others."""
    with importing():
        import pandas as pd

        from experiments.cli.display import counted, trial_line
        from experiments.cli.terminal import console, print_table, progress
        from experiments.results.likeness import check_alike
        from experiments.results.reading import trial_rows
        from experiments.results.writing import trial_means
        from experiments.sweep import Plan, parse_seeds, parse_settings, run_all
        from pilco import load

    if workers and scheduler:
        raise ValueError("--workers is for this machine; with --scheduler the cluster's are used")
    plan = Plan.read(Path(task)) if task.lower().endswith(".toml") else Plan(task)
    flags: dict[str, Any] = {
        "seeds": seeds and parse_seeds(seeds),
        "algorithms": algorithm and split(*algorithm),
        "settings": {**plan.settings, **parse_settings(settings or [])},
        "model": model,
        "trials": trials,
        "steps": steps,
    }
    plan = replace(plan, **{name: value for name, value in flags.items() if value})
    if not plan.seeds:
        raise ValueError("a sweep needs seeds, as in --seeds 0-19")
    jobs = plan.jobs(out)

    def kind(folder: Path) -> str:
        return "".join(f" of {part}" for part in folder.relative_to(out).parts[:-1])

    results: dict[Path, pd.DataFrame] = {}
    alike: dict[str, dict[Path, Any]] = {}
    with progress(len(jobs)) as bar:
        for done, (folder, failure) in enumerate(run_all(jobs, workers, scheduler), 1):
            name = f"Seed {jobs[folder].seed}{kind(folder)}"
            if failure:
                console.print(f"{name} failed: {failure.reason}")
            else:
                run = load(folder)
                console.print(f"{name}: {trial_line(run, -1)}")
                returns = {"return": [trial.details.get("return") for trial in run.trials]}
                results[folder] = trial_rows(run).assign(kind=kind(folder), **returns)
                alike.setdefault(kind(folder), {})[folder] = run.settings
            bar.update(bar.task_ids[0], completed=done, description=f"{done} of {len(jobs)} runs")

    for runs in alike.values():
        check_alike(runs)
    if results:
        table = pd.concat(results[folder] for folder in jobs if folder in results)
        for name, rows in table.groupby("kind", sort=False):
            number = counted(rows["seed"].nunique(), "seed")
            print_table(trial_means(rows), f"Means of {number}{name}")
    if len(results) < len(jobs):
        console.print(
            f"{len(jobs) - len(results)} of {len(jobs)} runs failed. A rerun tries again."
        )
        raise Exit(1)
