"""A run described by names, as the command line and a sweep's workers receive it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pilco
from experiments.algorithms import ALGORITHMS
from experiments.settings import Settings, vary_parts, vary_task
from experiments.task import Task
from experiments.tasks import find_task, from_file


@dataclass(frozen=True)
class Job:
    task_name: str
    algorithm: str | None = None  # Default: safe if the task has constraints, and else pilco.
    model: str | None = None  # file.py:name of a model, or of a class or function that makes one
    seed: int = 0
    trials: int | None = None
    settings: Settings = field(default_factory=dict)  # such as {"plant.masses": 1.0}
    steps: int | None = None  # a budget of the environment's steps

    def task(self) -> Task:
        return vary_task(_task(self.task_name, self.steps is not None), self.settings)

    @property
    def algorithm_name(self) -> str:
        return self.algorithm or ("safe" if self.task().constraints else "pilco")

    def parts(self) -> dict[str, Any]:
        """The keywords of `Task.learn` that the names stand for."""
        if self.algorithm_name not in ALGORITHMS:
            names = ", ".join(ALGORITHMS)
            raise ValueError(f"there is no algorithm {self.algorithm!r}; choose from {names}")
        task = self.task()
        parts: dict[str, Any] = {"trials": self.trials or task.trials}
        if self.steps is not None:
            parts = {"trials": self.trials, "steps": self.steps}
        parts |= ALGORITHMS[self.algorithm_name](task)
        if self.model is not None:
            model = from_file(self.model)
            made = isinstance(model, type) or not hasattr(model, "fit") and callable(model)
            parts["model"] = model() if made else model
        return vary_parts(parts, self.settings)

    def run(
        self,
        out: Path,
        resume: bool = False,
        threads: int | None = None,
        callback: Callable[[pilco.Run], None] | None = None,
    ) -> pilco.Run:
        file, _, name = self.task_name.rpartition(":")
        notes: dict[str, Any] = {"task": name, "algorithm": self.algorithm_name}
        if file:
            notes["file"] = Path(file).name
        if self.settings:
            notes["settings"] = dict(self.settings)
        options = {"resume": resume, "threads": threads, "callback": callback, "notes": notes}
        return self.task().learn(self.seed, out=out, **options, **self.parts())


_task = cache(find_task)
