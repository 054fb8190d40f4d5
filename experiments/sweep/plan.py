"""What a sweep is to run, and where each run goes."""

import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import BeforeValidator, PositiveInt

from experiments.job import Job
from pilco.utils.checks import whole
from pilco.utils.validation import Section

MOST_RUNS = 10_000
LONGEST_NAME = 200  # of a setting, which becomes part of a folder's


def parse_seeds(text: str) -> list[int]:
    """Seeds from text such as "0-19" or "1, 4, 10-12". A range includes both its ends."""
    seeds: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise ValueError(f"seeds must look like 0-19 or 1,4,10-12, not {text!r}")
        seeds.update(span[: MOST_RUNS + 1])
        if len(seeds) > MOST_RUNS:
            raise ValueError(f"a sweep takes at most {MOST_RUNS} seeds")
    return sorted(seeds)


def format_seeds(seeds: Iterable[int]) -> str:
    """The shortest text that `parse_seeds` turns into these."""
    stretches = itertools.groupby(enumerate(sorted(set(seeds))), lambda pair: pair[1] - pair[0])
    spans = [[seed for _, seed in stretch] for _, stretch in stretches]
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def parse_settings(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """The values of each setting, from text such as "plant.masses=0.5,1". Values are TOML."""
    settings: dict[str, list[Any]] = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            values = tomllib.loads(f"values = [{text}]")["values"]
        except (tomllib.TOMLDecodeError, RecursionError):
            values = []
        if not values:
            raise ValueError(
                "a setting must look like plant.masses=0.5,1 or model.linear=true,false, or with "
                f"""text like 'model.linear="actions"', not {assignment!r}"""
            )
        settings.setdefault(name.strip(), []).extend(values)
    return settings


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _seed_texts(value: Any) -> list[str]:
    if isinstance(value, int):  # It could be meant as a seed or as a count.
        raise ValueError('must be a range such as "0-19", or a list such as [20]')
    return [str(each) for each in _listed(value)]


class _File(Section):
    task: str
    seeds: Annotated[list[str], BeforeValidator(_seed_texts)] = []
    algorithms: Annotated[list[str | None], BeforeValidator(_listed)] = [None]
    settings: dict[str, Any] = {}
    model: str | None = None
    trials: PositiveInt | None = None
    steps: PositiveInt | None = None


@dataclass(frozen=True)
class Plan:
    """One run for each seed, each algorithm and each combination of the settings' values."""

    task: str
    seeds: Sequence[int] = ()
    algorithms: Sequence[str | None] = (None,)  # None is the task's default
    settings: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    model: str | None = None
    trials: int | None = None
    steps: int | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        """A TOML file with these fields. Files that it names are looked for beside it."""
        try:
            file = _File.read(path)
            return cls(
                _anchored(file.task, path.parent),
                parse_seeds(",".join(file.seeds)) if file.seeds else (),
                file.algorithms,
                dict(_flattened(file.settings)),
                file.model and _anchored(file.model, path.parent),
                file.trials,
                file.steps,
            )
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def jobs(self, out: Path) -> dict[Path, Job]:
        """Each job under its folder: `out`, then the algorithm if there are several, then the
        settings if there are any, then seed-N. A wrong name or value fails here."""
        algorithms, names = list(dict.fromkeys(self.algorithms)), sorted(self.settings)
        axes = {"seeds": self.seeds, "algorithms": algorithms, **self.settings}
        for name in (name for name, values in axes.items() if not values):
            raise ValueError(f"the sweep has no values for {name}")
        if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:
            raise ValueError(f"a sweep takes at most {MOST_RUNS} runs, not {count}")
        task, model = _anchored(self.task, Path()), self.model and _anchored(self.model, Path())
        trials = None if self.trials is None else whole("trials", self.trials, 1)
        kinds = {}
        for algorithm, *values in itertools.product(algorithms, *map(axes.__getitem__, names)):
            settings = dict(zip(names, values, strict=True))
            job = Job(task, algorithm, model, 0, trials, settings, self.steps)
            folder = out / (job.algorithm_name if algorithms[1:] else "") / _label(job.settings)
            try:
                kinds[folder] = replace(job, trials=job.parts()["trials"])
            except OverflowError:
                raise ValueError(f"a number is too large in {job.settings!s:.200}") from None
        # Seeds go outermost, so that a sweep that is stopped early has treated all kinds alike.
        return {
            folder / f"seed-{seed}": replace(job, seed=seed)
            for seed in self.seeds
            for folder, job in kinds.items()
        }


def _anchored(reference: str, folder: Path) -> str:
    """A name, or file.py:name with a path that means the same in any worker."""
    return str((folder / reference).absolute()) if ":" in reference else reference


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    if len(prefix) > LONGEST_NAME:
        raise ValueError(f"the name of the setting {prefix:.40}... is too long")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _listed(value)


def _label(settings: Mapping[str, Any]) -> str:
    """A folder's name, which is the same for 1 and 1.0."""
    texts = {name: json.dumps(value, default=str) for name, value in settings.items()}
    label = ",".join(f"{name}={text}" for name, text in texts.items())
    return quote(re.sub(r'"|(?<=,) |(?<=\d)\.0(?=[,\]]|$)', "", label), safe="=,[]")
