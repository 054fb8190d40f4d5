"""`pilco next` and `pilco export`: one trial at a time on a real machine."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.common import importing


def next_policy(
    task: Annotated[Path, Argument(help="A TOML file with the columns, limits, start and cost.")],
    logs: Annotated[list[Path], Argument(help="The logs so far. Each is taken in only once.")],
    out: Annotated[Path, Option(help="The run's folder, the same each time.")],
) -> None:
    """Take in a rig's new logs, learn from all so far, and export the policy to try next."""
    with importing():
        from experiments.cli.display import log_line, trial_line
        from experiments.cli.terminal import console, progress
        from experiments.rig.export import export_policy
        from experiments.rig.intake import take_in
        from experiments.rig.task import RigTask
        from pilco.logs import read_log

    rig = RigTask.read(task)
    # Reading comes first, so that a misnamed column does not become part of a run's settings.
    read = {path: read_log(path, rig.columns, rig.step) for path in logs}
    with rig.learner(out) as learner:
        for path in take_in(learner, out, read):
            console.print(log_line(path, read[path]))
        if learner.up_to_date:
            console.print("No log is new, so the policy stays the same.")
        with progress():
            learner.ask()
        for index in range(len(learner.run.trials)):
            console.print(trial_line(learner.run, index))
        console.print("For the rig:", ", ".join(map(str, export_policy(learner.run, out))))


def export(
    run: Annotated[Path, Argument(help="A run's folder.")],
    trial: Annotated[int | None, Option(help="Counted from 1. Default: the last.")] = None,
    out: Annotated[Path | None, Option(help="A folder. Default: the run's.")] = None,
) -> None:
    """Write a policy as JSON, beside a function that runs it with NumPy alone."""
    with importing():
        from experiments.cli.terminal import console
        from experiments.rig.export import export_policy
        from pilco import load

    paths = export_policy(load(run), out or run, trial)
    console.print("For the rig:", ", ".join(map(str, paths)))
