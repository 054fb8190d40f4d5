"""A run's numbers, trial by trial. They are all in its manifest, so they need no PyTorch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pilco.runs.manifest import read_manifest

FAILURE = "failure.txt"  # which a sweep leaves in the folder of a run that failed

Record = dict[str, Any]


def read_trials(folder: Path) -> tuple[str, list[Record]]:
    """What a saved run shares with its other seeds, as text, and its `records`."""
    manifest = read_manifest(folder)
    settings = manifest["settings"]
    problem = settings["problem"] | {"start": None}  # It may be estimated from seeded resets.
    kind = json.dumps(settings | {"seed": None, "problem": problem}, sort_keys=True)
    return kind, records(settings, manifest["trials"])


def records(settings: Record, trials: Sequence[Record]) -> list[Record]:
    """A row for each trial, from its fields by name."""
    return [
        {
            "seed": settings["seed"],
            "trial": number,
            "unit": "s" if settings["problem"]["step"] else "steps",
            "experience": trial["experience"],
            "success": trial["success_rate"],
            "cost": trial["real_cost"],
            "predicted_cost": trial["predicted_cost"],
            "risk": trial["details"].get("risk"),
            "unsafe": trial["details"].get("unsafe_rate"),
        }
        for number, trial in enumerate(trials, 1)
    ]
