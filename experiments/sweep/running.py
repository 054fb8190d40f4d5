"""Running a sweep's jobs, and recording those that fail."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from experiments.job import Job
from experiments.sweep.attempt import Failure, Outcome, attempt, record, trials_in
from experiments.sweep.cluster import on_cluster

log = logging.getLogger(__name__)

WATCH_INTERVAL = 0.2  # seconds


def run_all(
    jobs: Mapping[Path, Job], workers: int | None = None, scheduler: str | None = None
) -> Iterator[Outcome]:
    """Each job's folder as it finishes, with the failure if there was one.

    Jobs run on the Dask cluster at `scheduler`, or else in `workers` processes here.
    """
    left = {}
    for folder, job in jobs.items():
        done, wanted = trials_in(folder), job.parts()["trials"]
        # A run that has other settings or another writer is refused, and gets no mark against it.
        if done and (refusal := attempt(replace(job, trials=done), folder)):
            yield folder, refusal
        elif wanted is None or done < wanted:  # Only the run knows when its steps are spent.
            left[folder] = replace(job, trials=wanted)
        else:
            yield record(folder, None)
    if left:
        outcomes = on_cluster(left, scheduler) if scheduler else _here(left, workers)
        yield from starmap(record, outcomes)


def _named_attempt(job: Job, folder: Path, base: Path) -> Outcome:
    """joblib reuses its workers, so their working directory may not be ours."""
    return folder, attempt(job, base / folder)


def _end_with(parent: int) -> None:
    """On a worker: stop once the sweep's process is gone, whichever signal ended it.

    An orphan gets another parent. Its run is whole up to its last save, as after any crash.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_INTERVAL)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _here(jobs: Mapping[Path, Job], workers: int | None) -> Iterator[Outcome]:
    """When a process dies, joblib ends the others and cannot say which job was the cause.

    So the unfinished jobs resume in two halves, and one that still dies when alone has failed.
    """
    workers, left = workers or joblib.cpu_count(), dict(jobs)
    processes = min(workers, max(len(jobs), 2))  # With 1, joblib runs the jobs in this process.
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    task = joblib.delayed(_named_attempt)
    try:
        for folder, failure in parallel(task(jobs[each], each, Path.cwd()) for each in jobs):
            del left[folder]
            yield folder, failure
    except TerminatedWorkerError as error:
        if len(jobs) == 1:
            yield next(iter(jobs)), Failure("its process crashed or was killed", str(error))
            return
        log.warning("A worker was lost. The unfinished runs go on from their last save.")
        items = list(left.items())
        for half in filter(None, (items[: len(items) // 2], items[len(items) // 2 :])):
            yield from _here(dict(half), workers)
