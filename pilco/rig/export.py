"""The two files that a rig needs to run a policy. Writing them needs no PyTorch."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import safe_open

import pilco
from pilco.logs import Columns
from pilco.runs.manifest import EXPORTED, TrialEntry, listed_file, read_manifest
from pilco.utils.checks import whole
from pilco.utils.files import write_atomically

POLICY, CONTROLLER, EARLIER = "policy.json", "pilco_controller.py", "earlier-exports"


class Export(NamedTuple):
    trial: int  # counted from 1, or 0 for the random actions that come before
    paths: list[Path]
    replaced: Path | None  # the folder that now holds the files that were there before


def export_policy(run: Path, folder: Path, trial: int | None = None) -> Export:
    """Write a saved run's policy and the function that runs it.

    Trials count from 1, and the default is the last.
    """
    saved = read_manifest(run)
    trials, settings = saved["trials"], saved["settings"]
    number = len(trials) if trial is None else whole("the trial", trial, 1, len(trials))
    numbers = trials and _saved_export(run, trials[number - 1]) or _fresh_export(run, trial)
    about = {"trial": number, "step": settings["problem"]["step"]} | numbers
    if (names := settings["notes"].get("columns")) is not None:
        columns = Columns(**names)
        about |= {"observation": columns.observation, "action": columns.action}
        if columns.in_degrees:  # The kind makes an older copy of the controller refuse it.
            about |= {"degrees": columns.in_degrees, "kind": about["kind"] + "+degrees"}
    return export_files(about, "controller.py", folder)


def export_files(policy: dict[str, Any], source: str, folder: Path) -> Export:
    """Write a policy's plain data, and the file of this package that runs it."""
    contents = {
        CONTROLLER: files("pilco").joinpath(source).read_bytes(),
        POLICY: json.dumps(policy, indent=1).encode(),
    }
    replaced = _set_aside(folder, contents)
    _write(folder, contents)
    return Export(policy["trial"], [folder / POLICY, folder / CONTROLLER], replaced)


def _saved_export(run: Path, entry: dict[str, Any]) -> Any:
    with safe_open(listed_file(run, entry)[0], "numpy") as file:
        return json.loads((file.metadata() or {}).get(EXPORTED, "null"))


def _fresh_export(run: Path, trial: int | None) -> Any:
    """For a trial of format 1, or to say why there is no export."""
    loaded = pilco.load(run)
    policy = loaded.policy if trial is None else loaded.trials[trial - 1].policy
    if not hasattr(policy, "export"):
        number = trial or len(loaded.trials)
        raise ValueError(f"trial {number} has no fixed policy that could be exported")
    return policy.export()


def withdraw(folder: Path) -> Path | None:
    """Move an exported policy to where a rig will not find it, and return that place."""
    if not (folder / POLICY).exists():
        return None
    place = _set_aside(folder, {CONTROLLER: b"", POLICY: b""})
    (folder / POLICY).unlink()
    return place


def holds_other_trial(folder: Path, run: pilco.Run) -> bool:
    """Whether the policy that was last exported to a folder is not the run's latest."""
    try:
        return bool(json.loads((folder / POLICY).read_bytes())["trial"] != len(run.trials))
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return False


def best_trial(trials: Sequence[TrialEntry]) -> int | None:
    """The trial, counted from 1, with the most success or else the least real cost, if any."""
    scores = {
        number: (trial.success_rate or 0, -(trial.real_cost or 0), number)
        for number, trial in enumerate(trials, 1)
        if trial.policy is not None and (trial.success_rate, trial.real_cost) != (None, None)
    }
    return max(scores, key=scores.__getitem__, default=None)


def _set_aside(folder: Path, contents: dict[str, bytes]) -> Path | None:
    """Copy the files that these contents would change. They may be what works on the rig."""
    old = {name: path.read_bytes() for name in contents if (path := folder / name).exists()}
    if old.items() <= contents.items():
        return None
    place = next(path for k in count(1) if not (path := folder / EARLIER / str(k)).exists())
    _write(place, old)
    return place


def _write(folder: Path, contents: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        write_atomically(folder / name, content)
