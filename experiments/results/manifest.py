"""A run's numbers, trial by trial. They are all in its manifest, so they need no PyTorch."""

from collections.abc import Sequence
from typing import Any

from pilco.runs.manifest import experience_unit

FAILURE = "failure.txt"  # which a sweep leaves in the folder of a run that failed

Record = dict[str, Any]


def records(settings: Record, trials: Sequence[Record]) -> list[Record]:
    """A row for each trial, from its fields by name."""
    return [
        {
            "seed": settings["seed"],
            "trial": number,
            "unit": experience_unit(settings),
            "experience": trial["experience"],
            "success": trial["success_rate"],
            "cost": trial["real_cost"],
            "predicted_cost": trial["predicted_cost"],
            "risk": trial["details"].get("risk"),
            "unsafe": trial["details"].get("unsafe_rate"),
        }
        for number, trial in enumerate(trials, 1)
    ]
