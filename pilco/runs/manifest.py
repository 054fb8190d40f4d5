"""`run.json`: what it must hold, and how an older one is brought up to date.

It holds all of a run's scores, and reading it needs no PyTorch. docs/run-format.md has the format.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pilco.utils.validation import first_mistake

FORMAT = 2
MANIFEST = "run.json"
EXPORTED = "controller"  # the key, among the metadata of a trial's file, of its exported policy

_MALFORMED = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError

Whole = Annotated[int, Field(ge=0)]


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)


class _Problem(_Open):
    angles: list[Whole]
    horizon: Whole
    step: float | None
    repeat: Whole


class _Settings(_Open):
    seed: Whole
    notes: dict[str, Any]
    problem: _Problem


class _File(_Open):
    file: str
    sha256: str


class _Episode(_File):
    ending: Literal["terminated", "truncated", "abandoned", "interrupted"] | None
    plant_steps: Whole | None


class TrialEntry(_File):
    """A `Trial` without its tensors."""

    policy: str | None
    packed: dict[str, Any]
    episodes: Whole
    steps: Whole
    experience: float
    predicted_cost: float
    real_cost: float | None
    success_rate: float | None
    seconds: float
    structure: dict[str, Any] | None
    details: dict[str, Any]


class _Manifest(_Open):
    versions: dict[str, str]
    settings: _Settings
    random_actions: bool
    episodes: list[_Episode]
    trials: list[TrialEntry]


def read_manifest(directory: Path) -> dict[str, Any]:
    """The manifest of a run of any format, in today's."""
    path = directory / MANIFEST
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing, so {directory} holds no run that can be read")
    try:
        manifest = json.loads(path.read_bytes())
        if (number := manifest["format"]) <= FORMAT:
            manifest = _from_format_1(manifest) if number == 1 else manifest
            _Manifest.model_validate(manifest)
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {first_mistake(error)}") from None
    except _MALFORMED as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    if number > FORMAT:
        raise ValueError(
            f"{path} has format {number}, but this version of the package reads formats up to "
            f"{FORMAT}; upgrade it"
        )
    if any(trial["episodes"] > len(manifest["episodes"]) for trial in manifest["trials"]):
        raise ValueError(f"{path} is damaged: it lists fewer episodes than its trials used")
    return manifest


def listed_file(directory: Path, entry: dict[str, Any]) -> tuple[Path, bytes]:
    """The file of an episode's or a trial's entry, and its content."""
    content = (file := directory / Path(entry["file"]).name).read_bytes()
    if hashlib.sha256(content).hexdigest() != entry["sha256"]:
        raise ValueError(f"{file.name} does not have the checksum that {MANIFEST} gives")
    return file, content


def experience_unit(settings: dict[str, Any]) -> str:
    return "s" if settings["problem"]["step"] else "steps"


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Only the manifest differs. The episodes' and trials' files are read as they are."""
    problem = manifest["settings"]["problem"]
    problem["structure"] = {"angles": problem["angles"], "noise": problem.pop("sensor_noise")}
    interface = {"repeat": problem["repeat"]}
    for episode in manifest["episodes"]:
        episode |= {"ending": None, "plant_steps": None}
    for trial in manifest["trials"]:
        kind = trial["policy"] and trial["policy"].removesuffix("+fallback")
        packed = {"angles": problem["angles"], "delay": 0}
        if kind == "planner":
            packed = trial.pop("planner")
            packed["structure"] = packed.pop("coordinates")
            packed["variance_scale"] = packed.pop("doubt")
            packed["model"].setdefault("kind", "Posterior")
        trial |= {
            "policy": kind and _CLASSES_OF_FORMAT_1[kind],
            "packed": packed | {"interface": interface},
            "experience": round(trial["steps"] * (problem["step"] or problem["repeat"]), 9),
            "structure": None,
        }
    # It did not record whether a first policy ruled random actions out, so none are risked.
    return manifest | {"format": FORMAT, "random_actions": False}


_CLASSES_OF_FORMAT_1 = {"rbf": "RBFPolicy", "linear": "LinearPolicy", "planner": "Planner"}
