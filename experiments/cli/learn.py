"""`pilco learn`: one run on one task."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.common import ModelName, Steps, Trials, importing, new_folder

TaskName = Annotated[
    str,
    Argument(
        help="cartpole, pendulum, double-pendulum, cartpole-balance and others (a wrong name "
        "lists them all), a Gymnasium ID such as Reacher-v5, or your own Task as file.py:name.",
    ),
]
AlgorithmName = Annotated[
    str | None,
    Option(
        help="pilco, classic, or another that a wrong name lists.",
        show_default="pilco, or safe if the task has constraints",
    ),
]


def learn(
    task: TaskName,
    algorithm: AlgorithmName = None,
    model: ModelName = None,
    seed: Annotated[int, Option(min=0)] = 0,
    trials: Trials = None,
    steps: Steps = None,
    out: Annotated[
        Path | None, Option(help="The run's folder. Default: a new one in runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Learn a policy for a task, and draw its learning curve and an episode."""
    with importing():
        from experiments.cli.display import plant_line, trial_line, verdict
        from experiments.cli.terminal import console, progress
        from experiments.job import Job
        from experiments.plots.pictures import save_pictures
        from pilco import Run

    if resume and out is None:
        raise ValueError("--resume needs the run's folder as --out")
    job = Job(task, algorithm, model, seed, trials, steps=steps)
    total, algorithm = job.parts()["trials"], job.algorithm_name
    out = out or new_folder(f"{task.rpartition(':')[2].replace('/', '-')}-{algorithm}")
    shown = 0

    def show(run: Run) -> None:
        nonlocal shown
        for index in range(shown, len(run.trials)):
            console.print(trial_line(run, index))
        shown = len(run.trials)
        bar.update(bar.task_ids[0], completed=shown)

    console.print(f"Learning {task} with {algorithm}, seed {seed}, in {out}")
    with progress(total) as bar:
        run = job.run(out, resume=resume, callback=show)
        learned_now = shown > 0
        show(run)
        pictures = save_pictures(job.task(), run, out, redraw=learned_now)
    console.print(plant_line(run))
    console.print(verdict(run))
    console.print("Pictures:", ", ".join(map(str, pictures)))
