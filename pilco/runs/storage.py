"""Runs on disk: one JSON manifest, and a safetensors file for each episode and each trial.

A file is complete before the manifest names it, and the manifest is replaced in one step, so a
run that is cut off at any moment is whole up to its last save. docs/run-format.md has the format.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from torch import Tensor

from pilco.data import Episode
from pilco.runs.manifest import EXPORTED, FORMAT, MANIFEST, listed_file, read_manifest
from pilco.runs.run import Run, Trial
from pilco.runs.settings import classes_by_name
from pilco.structure import Structure
from pilco.utils.files import write_atomically
from pilco.utils.packing import Absent, Groups, Packed, class_name, tensors_of

_SCALARS = [f.name for f in fields(Trial) if f.name not in ("policy", "prediction", "structure")]


def holds_run(directory: Path) -> bool:
    return (directory / MANIFEST).exists() or any(directory.glob("episode-*.safetensors"))


class Writer:
    """The one process that may write a run's folder, until it is closed."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self._digests = directory, dict[str, str]()
        self._lock = FileLock(directory / ".lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise BlockingIOError(f"another learner is writing the run in {directory}") from None

    def close(self) -> None:
        self._lock.release()

    def resume(self, classes: Sequence[type] = ()) -> Run:
        run, self._digests = _read(self.directory, classes)
        return run

    def save(self, run: Run) -> None:
        if not self._lock.is_locked:
            raise ValueError(f"the learner is closed, and no longer writes to {self.directory}")
        episodes = [self._episode(f"episode-{k:03d}", each) for k, each in enumerate(run.episodes)]
        trials = [self._trial(f"trial-{k:03d}", trial) for k, trial in enumerate(run.trials)]
        manifest = {"format": FORMAT, "versions": run.versions, "trials": trials}
        manifest |= {"episodes": episodes, "random_actions": run.random_actions}
        manifest |= {"settings": run.settings}
        write_atomically(self.directory / MANIFEST, json.dumps(manifest, indent=1).encode())
        self._digests = {entry["file"]: entry["sha256"] for entry in episodes + trials}

    def _episode(self, stem: str, episode: Episode) -> dict[str, Any]:
        about = {"ending": episode.ending, "plant_steps": episode.plant_steps}
        return self._file(stem, tensors_of(episode)) | about

    def _trial(self, stem: str, trial: Trial) -> dict[str, Any]:
        plain, groups = Packed({}, {}) if trial.policy is None else trial.policy.pack()
        groups = groups | {"prediction": {"samples": trial.prediction}}
        tensors = {f"{group}.{k}": v for group, each in groups.items() for k, v in each.items()}
        entry = self._file(stem, tensors, trial.policy)
        entry |= {name: getattr(trial, name) for name in _SCALARS}
        about = {"policy": trial.policy and class_name(trial.policy), "packed": plain}
        return entry | about | {"structure": trial.structure and asdict(trial.structure)}

    def _file(self, stem: str, tensors: dict[str, Tensor], policy: Any = None) -> dict[str, Any]:
        """Write the file unless the manifest has it already, and return its entry."""
        name = f"{stem}.safetensors"
        if name in self._digests:
            return {"file": name, "sha256": self._digests[name]}
        copies = {
            key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()
        }
        metadata = None
        with suppress(AttributeError, ValueError):  # Not every policy can be exported.
            metadata = {EXPORTED: json.dumps(policy.export())}
        content = safetensors.torch.save(copies, metadata)
        write_atomically(self.directory / name, content)
        return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}


def load(directory: str | os.PathLike[str], classes: Iterable[type] = ()) -> Run:
    """Open a saved run. Nothing in the folder is executed.

    Args:
        classes: Those of your own that the run used. It opens without them, but a policy of your
            own then cannot act, and `run.model` cannot make a model of your own.
    """
    return _read(Path(directory), list(classes))[0]


def _read(directory: Path, classes: Sequence[type]) -> tuple[Run, dict[str, str]]:
    manifest, known, digests = read_manifest(directory), classes_by_name(classes), dict[str, str]()

    def tensors(entry: dict[str, Any]) -> dict[str, Tensor]:
        file, content = listed_file(directory, entry)
        digests[file.name] = entry["sha256"]
        return safetensors.torch.load(content)

    try:
        episodes = [
            Episode(**tensors(entry), ending=entry["ending"], plant_steps=entry["plant_steps"])
            for entry in manifest["episodes"]
        ]
        trials = [_trial(entry, tensors(entry), known) for entry in manifest["trials"]]
    except (LookupError, TypeError, ValueError, AttributeError, SafetensorError) as error:
        raise ValueError(f"the run of {directory / MANIFEST} is damaged: {error!r}") from error
    record = manifest["settings"], manifest["versions"], episodes, trials
    return Run(*record, manifest["random_actions"], classes=classes), digests


def _trial(entry: dict[str, Any], tensors: dict[str, Tensor], classes: dict[str, Any]) -> Trial:
    groups: Groups = {}
    for name, tensor in tensors.items():
        group, _, key = name.partition(".")
        groups.setdefault(group, {})[key] = tensor
    prediction, kind = groups.pop("prediction")["samples"], entry["policy"]
    policy = kind and Absent(kind, Packed(entry["packed"], groups))
    return Trial(
        policy=classes[kind].unpack(entry["packed"], groups) if kind in classes else policy,
        prediction=prediction,
        structure=entry["structure"] and Structure(**entry["structure"]),
        **{name: entry[name] for name in _SCALARS},
    )
