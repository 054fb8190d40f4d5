"""One job's turn on a worker."""

import traceback
from pathlib import Path
from typing import NamedTuple

import pilco
from experiments.job import Job
from experiments.results.manifest import FAILURE


class Failure(NamedTuple):
    reason: str
    details: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


Outcome = tuple[Path, Failure | None]


def attempt(job: Job, folder: Path, threads: int = 1) -> Failure | None:
    """Resuming makes a finished run cost nothing, and checks that its settings are the same."""
    try:
        job.run(folder, resume=True, threads=threads)
    except (Exception, SystemExit) as error:  # One run's failure must not cost the others.
        return Failure.of(error)
    return None


def record(folder: Path, failure: Failure | None) -> Outcome:
    """Leave a failure in the run's folder, or take away an earlier one."""
    if failure:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / FAILURE).write_text("\n\n".join(failure), "utf-8")
    else:
        (folder / FAILURE).unlink(missing_ok=True)
    return folder, failure


def trials_in(folder: Path) -> int:
    """How many trials are saved. If the run is damaged, the attempt on it will say how."""
    try:
        return len(pilco.load(folder).trials)
    except (ValueError, OSError):
        return 0
