"""The task file, which poses a rig's problem by the names in its logs. See docs/real-rig.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from pilco.algorithms import PILCO, Algorithm, SafePILCO
from pilco.costs import Cost, SaturatingCost
from pilco.gaussian import Gaussian
from pilco.learning.learner import Learner
from pilco.logs import Columns, Log, read_log
from pilco.policies import POLICIES
from pilco.rig.export import Export, export_files
from pilco.search.limits import as_constraints
from pilco.search.problem import Problem
from pilco.structure import Structure
from pilco.utils.validation import Section, only_keys

Value = TypeVar("Value")
Names = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]

OVERSHOOT = 0.5  # of the span between an action's limits: how far a log may go beyond them


class _Columns(Section):
    time: str | None = None
    state: Names
    action: Names
    angles: Names = []
    derive: Names = []
    episode: str | None = None
    interval: PositiveFloat | None = None
    degrees: Names = []
    separator: str | None = None


class _Limits(Section):
    low: float | None = None
    high: float | None = None


class _Safe(Section):
    """With this section, the limits of the state are the constraints of `pilco.SafePILCO`."""

    risk: float = SafePILCO.risk


class _Start(Section):
    mean: float
    sd: NonNegativeFloat


class _Term(Section):
    sum: dict[str, float] = Field(min_length=1)
    target: float
    width: PositiveFloat


class _Search(Section):
    """What is left out is as in `pilco.PILCO`."""

    policy: Literal["rbf", "linear", "tracking"] = "rbf"
    bumps: int | None = None
    starts: int | None = None
    evaluations: int | None = None


class _Structure(Section):
    """As in `pilco.Structure`, but by name. What is left out is inferred from the logs."""

    velocities: dict[str, str] | None = None  # position = "velocity"
    hidden: Names | None = None
    constants: Names | None = None
    delay: float | None = None
    symmetric: bool | None = None


class _File(Section):
    step: float = Field(ge=1e-6)
    horizon: int
    seed: NonNegativeInt = 0
    columns: _Columns
    limits: dict[str, _Limits]
    start: dict[str, _Start]
    cost: list[_Term] = Field(min_length=1)
    sensor_noise: dict[str, NonNegativeFloat] | None = None
    process_noise: dict[str, NonNegativeFloat] | None = None
    structure: _Structure = _Structure()
    search: _Search = _Search()
    safe: _Safe | None = None


@dataclass(frozen=True)
class RigTask:
    columns: Columns
    step: float
    problem: Problem
    algorithm: Algorithm
    seed: int

    @classmethod
    def read(cls, path: Path) -> RigTask:
        try:
            file = _File.read(path)
            columns = Columns(**dict(file.columns))
            problem = _problem(file, columns)
            return cls(columns, file.step, problem, _algorithm(file, problem), file.seed)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def read_log(self, path: Path) -> Log:
        """Actions far beyond the limits are in other units, and would scale the policy wrongly."""
        log = read_log(path, self.columns, self.step)
        actions = np.concatenate([episode.actions for episode in log.episodes])
        limits = zip(self.problem.low.tolist(), self.problem.high.tolist(), strict=True)
        for name, values, (low, high) in zip(self.columns.action, actions.T, limits, strict=True):
            beyond = np.maximum(low - values, values - high)
            if beyond.max() > OVERSHOOT * (high - low):
                raise ValueError(
                    f"{path}: the column {name!r} reaches {values[beyond.argmax()]:.4g}, but its "
                    f"limits in the task are {low:g} to {high:g}; are both in the same units?"
                )
        return log

    def export_excitation(self, folder: Path) -> Export:
        """Write the gentle random actions of a first trial, in the units of the logs."""
        columns, problem, units = self.columns, self.problem, _units(self.columns)
        limits = [
            [i, *(None if side is None else side / units[i] for side in (low, high))]
            for i, low, high in problem.structure.limits or ()
        ]
        policy = {"trial": 0, "step": self.step, "kind": "excitation", "seed": self.seed}
        policy |= {"low": problem.low.tolist(), "high": problem.high.tolist(), "limits": limits}
        policy |= {"observation": columns.observation, "action": columns.action}
        return export_files(policy, "learning/excitation.py", folder)

    def learner(self, folder: Path) -> Learner:
        """Open the run in a folder, or begin it. The way a file is laid out may change."""
        columns: dict[str, Any] = asdict(self.columns)
        del columns["separator"]
        return Learner(
            self.problem,
            algorithm=self.algorithm,
            seed=self.seed,
            out=folder,
            resume=True,
            notes={"columns": columns},
        )


def _algorithm(file: _File, problem: Problem) -> Algorithm:
    options = file.search.model_dump(exclude={"policy"}, exclude_none=True)
    if file.safe is None:
        return PILCO(POLICIES[file.search.policy], **options)
    if not problem.structure.limits:
        raise ValueError("safe needs an entry of the state among the limits")
    search = replace(SafePILCO.search, policy=POLICIES[file.search.policy], **options)
    return SafePILCO(as_constraints(problem.structure.limits), file.safe.risk, search)


def _units(columns: Columns) -> np.ndarray:
    """The factor from each entry of a log's observation to an episode's."""
    units = np.ones(len(columns.observation))
    units[columns.in_degrees] = np.pi / 180
    return units


def _problem(file: _File, columns: Columns) -> Problem:
    """The file is in the units of the logs, and the problem in those of the episodes."""
    units = _units(columns)
    only_keys(file.limits, [*columns.action, *columns.observation], "limits")
    of_actions = {name: each for name, each in file.limits.items() if name in columns.action}
    limits = _in_order("limits", of_actions, columns.action)
    for name, each in of_actions.items():
        if each.low is None or each.high is None:
            raise ValueError(f"limits.{name}.{'low' if each.low is None else 'high'} is missing")
    stops = [
        (i, *(None if side is None else side * units[i] for side in (stop.low, stop.high)))
        for i, name in enumerate(columns.observation)
        if (stop := file.limits.get(name)) is not None
    ]
    start = _in_order("start", file.start, columns.observation)
    mean, sd = units * np.array([(entry.mean, entry.sd) for entry in start]).T
    noise, pushes = (
        None if table is None else (units * _in_order(name, table, columns.observation)).tolist()
        for name, table in (
            ("sensor_noise", file.sensor_noise),
            ("process_noise", file.process_noise),
        )
    )
    structure = _structure(file.structure, columns.observation)
    return Problem(
        _cost(file.cost, columns, units),
        Gaussian(mean, np.diag(sd**2)),
        np.array([limit.low for limit in limits]),
        np.array([limit.high for limit in limits]),
        file.horizon,
        columns.coordinates.angles,
        noise,
        file.step,
        structure=structure.filled(limits=stops or None, process_noise=pushes),
    )


def _structure(declared: _Structure, names: list[str]) -> Structure:
    def entries(some: Sequence[str]) -> tuple[int, ...]:
        only_keys(some, names, "structure")
        return tuple(map(names.index, some))

    given = declared.model_dump()
    if declared.velocities is not None:
        given["velocities"] = tuple(map(entries, declared.velocities.items()))
    for name in ("hidden", "constants"):
        given[name] = None if given[name] is None else entries(given[name])
    return Structure(**given)


def _cost(terms: Sequence[_Term], columns: Columns, units: np.ndarray) -> Cost:
    """Each term is one row of a saturating cost's features."""
    angles = [columns.observation[i] for i in columns.coordinates.angles]
    waves = [f"{wave}({angle})" for angle in angles for wave in ("sin", "cos")]
    entries = [*columns.observation, *waves, *columns.action]
    for k, term in enumerate(terms, 1):
        # A raw angle is left out: a whole turn more would count as far from the target.
        only_keys(term.sum, [name for name in entries if name not in angles], f"cost.{k}.sum")
    if not any(name in term.sum for term in terms for name in columns.action):
        entries = entries[: -len(columns.action)]
    features = np.array([[term.sum.get(name, 0.0) for name in entries] for term in terms])
    features[:, : len(units)] /= units
    targets, widths = [term.target for term in terms], [term.width for term in terms]
    return SaturatingCost(targets, widths, features)


def _in_order(section: str, table: Mapping[str, Value], names: Sequence[str]) -> list[Value]:
    """The values of a section that has a key for each of these columns."""
    only_keys(table, names, section)
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"{section}.{missing[0]} is missing")
    return [table[name] for name in names]
