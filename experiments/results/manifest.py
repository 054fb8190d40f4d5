"""A run's numbers, trial by trial. They are all in its manifest, so they need no PyTorch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MANIFEST, FORMAT = "run.json", 1  # as in docs/run-format.md
FAILURE = "failure.txt"  # which a sweep leaves in the folder of a run that failed

Record = dict[str, Any]


def read_trials(folder: Path) -> tuple[str, list[Record]]:
    """What a saved run shares with its other seeds, as text, and its `records`."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise ValueError(f"{path} is from a newer version of the package; upgrade it")
        settings = manifest["settings"]
        problem = settings["problem"] | {"start": None}  # It may be estimated from seeded resets.
        kind = json.dumps(settings | {"seed": None, "problem": problem}, sort_keys=True)
        return kind, records(settings, manifest["trials"])
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def records(settings: Record, trials: Sequence[Record]) -> list[Record]:
    """A row for each trial, from its fields by name."""
    step, repeat = settings["problem"]["step"], settings["problem"]["repeat"]
    return [
        {
            "seed": settings["seed"],
            "trial": number,
            "unit": "s" if step else "steps",
            "experience": round(trial["steps"] * (step or repeat), 9),
            "success": trial["success_rate"],
            "cost": trial["real_cost"],
            "predicted_cost": trial["predicted_cost"],
            "risk": trial["details"].get("risk"),
            "unsafe": trial["details"].get("unsafe_rate"),
        }
        for number, trial in enumerate(trials, 1)
    ]
