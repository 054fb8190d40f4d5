"""`pilco next` and `pilco export`: one trial at a time on a real machine."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from experiments.cli.common import importing

if TYPE_CHECKING:
    from pilco.rig.export import Export


def next_policy(
    task: Annotated[Path, Argument(help="A TOML file with the columns, limits, start and cost.")],
    out: Annotated[Path, Option(help="The run's folder, the same each time.")],
    logs: Annotated[
        list[Path] | None, Argument(help="The logs so far. Each is taken in only once.")
    ] = None,
) -> None:
    """Take in a rig's new logs, learn from all so far, and export the policy to try next.

    Before the first log, that is random actions which begin gently and heed the limits.
    """
    with importing():
        from experiments.cli.display import counted, log_line, plant_line, trial_line
        from experiments.cli.terminal import console, progress
        from pilco.rig.export import withdraw
        from pilco.rig.intake import LEDGER, take_in
        from pilco.rig.task import RigTask
        from pilco.runs.storage import holds_run

    rig, logs = RigTask.read(task), logs or []
    read = cache(rig.read_log)
    if not (logs or holds_run(out)):
        console.print("There is no log yet, so the first trial is of gentle random actions.")
        _show_files(rig.export_excitation(out))
        return
    if not (out / LEDGER).exists():  # A mistake that a log shows must not get into a new run.
        for path in logs:
            read(path)
    with rig.learner(out) as learner:
        for path, steps in take_in(learner, out, logs, read).items():
            known = read(path).steps - steps
            note = f"; left out {counted(known, 'step')} that the run had" if known else ""
            console.print(log_line(path, read(path)) + note)
        if learner.up_to_date:
            console.print("No log is new, so the policy stays the same.")
        with progress():
            trial = learner.update()
        for index in range(len(learner.run.trials)):
            console.print(trial_line(learner.run, index))
        console.print(plant_line(learner.run, rig.columns.observation))
        if trial.policy is None:
            console.print("No policy is predicted to be safe, so run your first controller again.")
            if kept := withdraw(out):
                console.print(f"The last export no longer passes, and has been moved to {kept}")
        else:
            export(out)


def export(
    run: Annotated[Path, Argument(help="A run's folder.")],
    trial: Annotated[int | None, Option(help="Counted from 1. Default: the last.")] = None,
    out: Annotated[Path | None, Option(help="A folder. Default: the run's.")] = None,
) -> None:
    """Write a policy as JSON, beside a function that runs it with NumPy alone."""
    with importing():
        from experiments.cli.display import scores_line
        from experiments.cli.terminal import console
        from pilco.rig.export import best_trial, export_policy
        from pilco.runs.manifest import TrialEntry, experience_unit, read_manifest

    exported, saved = export_policy(run, out or run, trial), read_manifest(run)
    trials, unit = (
        [TrialEntry(**each) for each in saved["trials"]],
        experience_unit(saved["settings"]),
    )
    scores, best = trials[exported.trial - 1], best_trial(trials)
    untried = "   not yet tried" if scores.real_cost is scores.success_rate is None else ""
    console.print(f"Exported:    {scores_line(exported.trial, scores, unit)}{untried}")
    if best is not None:
        console.print(f"Best so far: {scores_line(best, trials[best - 1], unit)}")
    if best not in (None, exported.trial):
        console.print(f"To export that one: pilco export {run} --trial {best}")
    _show_files(exported)


def _show_files(exported: Export) -> None:
    from experiments.cli.terminal import console

    if exported.replaced:
        console.print(f"The export that was there is kept in {exported.replaced}")
    console.print("For the rig:", ", ".join(map(str, exported.paths)))
