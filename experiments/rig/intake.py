"""Telling a learner each log once, however often the log is named."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from pilco import Learner
from pilco.logs import Log
from pilco.storage import write_atomically

LEDGER = "logs.json"
MAX_STEPS = 20_000  # in a run; the learner's model reads them all in each trial


class Entry(NamedTuple):
    file: str  # relative to the run's folder, so that both can move together
    sha256: str
    episodes: int  # in the run, once this log was taken in


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def take_in(learner: Learner, folder: Path, logs: dict[Path, Log]) -> list[Path]:
    """Tell the learner the logs that its run lacks, and return which those were.

    The ledger is written first, and an entry counts only once the run has its episodes. So a
    process that is killed between the two neither loses a log nor takes it in twice.
    """
    told = len(learner.run.episodes)
    ledger = [entry for entry in _read(folder / LEDGER, told) if entry.episodes <= told]
    new = []
    for path, log in logs.items():
        name = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
        sha256 = digest(path)
        if any(entry.file == name and entry.sha256 != sha256 for entry in ledger):
            raise ValueError(
                f"{path} has changed since the run in {folder} took it in; give a new trial's log "
                "a name of its own, or begin another run if you have corrected this one"
            )
        if all(entry.sha256 != sha256 for entry in ledger):
            told += len(log.episodes)
            ledger.append(Entry(name, sha256, told))
            new.append(path)

    if episodes := [episode for path in new for episode in logs[path].episodes]:
        if (steps := sum(map(len, [*learner.run.episodes, *episodes]))) > MAX_STEPS:
            raise ValueError(f"a run can learn from {MAX_STEPS:,} steps, not {steps:,}")
        content = json.dumps([entry._asdict() for entry in ledger], indent=1)
        write_atomically(folder / LEDGER, content.encode())
        learner.tell(*episodes)
    return new


def _read(path: Path, told: int) -> list[Entry]:
    if not told:
        return []
    try:
        entries = [Entry(**entry) for entry in json.loads(path.read_bytes())]
        if all(entry.episodes != told for entry in entries):
            raise ValueError(f"it does not account for the run's {told} episodes")
    except FileNotFoundError:
        raise ValueError(f"{path} is missing, so the run's logs are not known") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return entries
