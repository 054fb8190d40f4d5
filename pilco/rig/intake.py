"""Telling a learner each log once, however often it is named and however it was saved."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from pilco.data import Episode
from pilco.learning.learner import Learner
from pilco.logs import Log
from pilco.logs.repeats import unseen
from pilco.rig.export import holds_other_trial
from pilco.utils.files import write_atomically
from pilco.utils.validation import Section, first_mistake

LEDGER = "logs.json"
MAX_STEPS = 20_000  # in a run; the learner's model reads them all in each trial


class Entry(Section):
    file: str  # relative to the run's folder where that is possible, so that both can move together
    sha256: str
    episodes: NonNegativeInt  # in the run, once this log was taken in


def take_in(
    learner: Learner, folder: Path, paths: Iterable[Path], read: Callable[[Path], Log]
) -> dict[Path, int]:
    """Tell the learner the steps that its run lacks, and return how many each new log gave.

    The ledger is written first, and an entry counts only once the run has its episodes. So a
    process that is killed between the two neither loses a log nor takes it in twice.
    """
    episodes, told = list(learner.run.episodes), len(learner.run.episodes)
    ledger = [entry for entry in _read(folder / LEDGER, told) if entry.episodes <= told]
    new, followed = {}, not holds_other_trial(folder, learner.run)
    for path in paths:
        name, sha256 = _name(path, folder), _digest(path)
        if any(entry.sha256 == sha256 for entry in ledger):
            continue
        logged = read(path).episodes
        _check_size(logged)
        fresh, taken = unseen(logged, episodes), _taken_from(name, ledger, episodes)
        if taken and (fresh or sum(map(len, logged)) < taken):
            raise ValueError(
                f"{path} has changed since the run in {folder} took it in; give a new trial's log "
                "a name of its own, or begin another run if you have corrected this one"
            )
        if fresh:
            followed &= len(fresh[0]) in map(len, logged)  # The end of a trial is not a trial.
            episodes += fresh
            ledger.append(Entry(file=name, sha256=sha256, episodes=len(episodes)))
            new[path] = sum(map(len, fresh))

    if new:
        _check_size(episodes)
        content = json.dumps([dict(entry) for entry in ledger], indent=1)
        write_atomically(folder / LEDGER, content.encode())
        learner.tell(*episodes[told:], followed=followed)
    return new


def _name(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.resolve().as_posix()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _taken_from(name: str, ledger: Sequence[Entry], episodes: Sequence[Episode]) -> int:
    """The steps that a file of this name has given."""
    ends = [0, *(entry.episodes for entry in ledger)]
    spans = [(ends[k], ends[k + 1]) for k, entry in enumerate(ledger) if entry.file == name]
    return sum(len(episode) for start, stop in spans for episode in episodes[start:stop])


def _check_size(episodes: Sequence[Episode]) -> None:
    if (steps := sum(map(len, episodes))) > MAX_STEPS:
        raise ValueError(f"a run can learn from {MAX_STEPS:,} steps, not {steps:,}")


def _read(path: Path, told: int) -> list[Entry]:
    if not told:
        return []
    try:
        entries = TypeAdapter(list[Entry]).validate_json(path.read_bytes())
    except FileNotFoundError:
        raise ValueError(f"{path} is missing, so the run's logs are not known") from None
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {first_mistake(error)}") from None
    if all(entry.episodes != told for entry in entries):
        raise ValueError(f"{path} is damaged: it does not account for the run's {told} episodes")
    return entries
