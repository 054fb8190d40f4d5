"""Jobs on a Dask cluster whose workers share no disk with us.

A Dask task is one trial. It takes the run's files along and brings the new ones back, so a lost
worker or a stopped sweep costs only the trials under way.
"""

import logging
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.job import Job
from experiments.sweep.attempt import Failure, Outcome, attempt, trials_in
from pilco.runs.manifest import MANIFEST
from pilco.runs.storage import Writer
from pilco.utils.files import write_atomically

log = logging.getLogger(__name__)

Files = dict[str, bytes]

# PyTorch's random state belongs to the process, so two trials in one would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


def on_cluster(jobs: Mapping[Path, Job], scheduler: str) -> Iterator[Outcome]:
    """Each job must say how many trials it wants, and have fewer."""
    try:
        import distributed
    except ImportError:
        raise ValueError(
            "a scheduler needs Dask, which pip install '.[dask]' adds in a clone"
        ) from None

    sources = {
        reference: Path(reference.rpartition(":")[0]).read_bytes()
        for job in jobs.values()
        for reference in (job.task_name, job.model)
        if reference and ":" in reference
    }
    with distributed.Client(scheduler, set_as_default=False) as client:
        if not client.nthreads():
            log.warning("The scheduler has no workers yet. The sweep waits for one.")
        sent: dict[Any, tuple[Path, bytes | None]] = {}

        def submit(folder: Path) -> Any:
            files, trials = _files(folder), trials_in(folder) + 1
            job = replace(jobs[folder], trials=trials)
            future = client.submit(_one_trial, job, sources, files, pure=False, priority=trials)
            sent[future] = folder, files.get(MANIFEST)
            return future

        arrivals = distributed.as_completed([submit(each) for each in jobs], loop=client.loop)
        for future in arrivals:
            folder, manifest = sent.pop(future)
            if future.cancelled():
                raise ConnectionError(f"the scheduler at {scheduler} is gone; rerun to resume")
            try:
                files, failure = future.result()
                _store(folder, files, manifest)
            except Exception as error:  # Dask gives up on a task that keeps killing its worker.
                failure = Failure.of(error)
            if failure or trials_in(folder) == jobs[folder].trials:
                yield folder, failure
            else:
                arrivals.add(submit(folder))


def _files(folder: Path) -> Files:
    paths = [*folder.glob(MANIFEST), *folder.glob("*.safetensors")]
    return {path.name: path.read_bytes() for path in paths}


def _store(folder: Path, files: Files, manifest: bytes | None) -> None:
    """Add files to the run, if its manifest is still the one that they were made from."""
    with closing(Writer(folder)):
        if _files(folder).get(MANIFEST) != manifest:
            raise BlockingIOError(f"another learner has written to the run in {folder}")
        for name in sorted(files, key=lambda name: name == MANIFEST):
            write_atomically(folder / Path(name).name, files[name])


def _one_trial(job: Job, sources: Files, files: Files) -> tuple[Files, Failure | None]:
    """On a worker: take the run up to `job.trials`, and return the files that changed."""
    from distributed import get_worker

    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:

        def unpacked(reference: str) -> str:
            if reference not in sources:
                return reference
            file, _, name = reference.rpartition(":")
            path = Path(tempfile.mkdtemp(dir=scratch), Path(file).name)
            path.write_bytes(sources[reference])
            return f"{path}:{name}"

        folder, model = Path(scratch), job.model and unpacked(job.model)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        job = replace(job, task_name=unpacked(job.task_name), model=model)
        failure = attempt(job, folder, get_worker().state.nthreads)
        return dict(_files(folder).items() - files.items()), failure
