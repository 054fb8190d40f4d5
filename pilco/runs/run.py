"""The record of a run, and what can be done with it away from the plant."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor

from pilco.algorithms import Algorithm
from pilco.algorithms.base import gate_of
from pilco.costs import Cost
from pilco.data import Episode
from pilco.models import Model
from pilco.models.fitting import fit
from pilco.runs.manifest import experience_unit
from pilco.runs.settings import classes_by_name, restored, restored_problem
from pilco.search.problem import Problem
from pilco.search.situation import Proposal, Situation
from pilco.structure import Structure
from pilco.utils.randomness import Stream
from pilco.utils.threads import one_blas_thread


class Evaluation(NamedTuple):
    """What test episodes showed. The learner records it, and never learns from it."""

    success_rate: float | None
    cost: float | None = None
    unsafe_rate: float | None = None
    total_reward: float | None = None  # the mean return


@dataclass(frozen=True)
class Trial:
    """A policy, what the model expected of it, and what it did."""

    policy: Any  # an `Actor`, or None if a safety gate let none through
    episodes: int  # how many it was learned from
    steps: int  # control steps in those episodes
    experience: float  # their plant time, in the run's `experience_unit`
    prediction: Tensor  # (samples, horizon, entries): trajectories as `pilco.costs` describes
    predicted_cost: float
    real_cost: float | None  # of the test episodes, or else of the episode that followed
    success_rate: float | None
    seconds: float  # spent on the fit and the search
    structure: Structure | None = None  # as it was declared or inferred for this trial
    details: dict[str, Any] = field(default_factory=dict)  # plain data from the algorithm


@dataclass
class Run:
    settings: dict[str, Any]  # the problem, algorithm, model and seed, as plain data
    versions: dict[str, str]  # of the libraries that it began with
    episodes: list[Episode] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    random_actions: bool = True  # False for good, once a first policy or earlier data was given
    # What cannot be saved: a learner's own model, algorithm and cost, and the user's classes.
    parts: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    classes: Sequence[type] = field(default=(), repr=False, compare=False)

    @property
    def policy(self) -> Any:
        """The latest policy."""
        if self._last.policy is None:
            raise ValueError("no policy is predicted to be safe yet; keep to the first controller")
        return self._last.policy

    @property
    def structure(self) -> Structure:
        """What the latest trial knew of the plant."""
        return self._last.structure or self._fitted[1]

    @property
    def model(self) -> Any:
        """The model of the latest trial. A copy is fitted again, with the same result."""
        return self._fitted[0]

    @property
    def experience_unit(self) -> str:
        return experience_unit(self.settings)

    def experience(self, trial: Trial) -> float:
        """The plant time behind a trial: seconds, or the environment's steps if it has no `dt`."""
        return trial.experience

    def plan(
        self,
        cost: Cost | Callable[..., Tensor] | None = None,
        *,
        algorithm: Algorithm | None = None,
        model: Model | None = None,
        threads: int | None = None,
    ) -> Trial:
        """Search afresh on this run's episodes, for another cost if one is given.

        It needs no plant, and leaves the run as it is. The defaults are the run's own parts.
        """
        problem = restored_problem(self.settings["problem"], cost or self.parts.get("cost"))
        algorithm, model = algorithm or self._part("algorithm"), model or self._part("model")
        return replace(self, trials=[]).next_trial(problem, algorithm, model, threads)[0]

    def situation(
        self, problem: Problem, algorithm: Algorithm, model: Model, threads: int | None, device: str
    ) -> Situation:
        """Fit the model to all the episodes."""
        if not any(map(len, self.episodes)):
            raise ValueError("tell the learner at least one episode before asking for a policy")
        if gate_of(algorithm) is not None:  # A gate must not rest on a side that it never saw.
            problem = copy(problem)
            problem.structure = problem.structure.filled(symmetric=False)
        situation = Situation.fitted(problem, model, self.episodes, self._fit_seed(self.episodes))
        earlier = {
            each.episodes: Proposal(each.policy, each.prediction, each.predicted_cost, each.details)
            for each in self.trials
        }
        return replace(
            situation, world=situation.world.on(device), earlier=earlier, threads=threads
        )

    @one_blas_thread()
    def next_trial(
        self,
        problem: Problem,
        algorithm: Algorithm,
        model: Model,
        threads: int | None = None,
        device: str = "cpu",
    ) -> tuple[Trial, Situation]:
        """Fit, search and gate."""
        began, rng = (
            time.perf_counter(),
            Stream.SEARCH.rng(self.settings["seed"], len(self.episodes)),
        )
        situation = self.situation(problem, algorithm, model, threads, device)
        summary = getattr(model, "summary", lambda: None)()
        found = {"model": summary} if isinstance(summary, str) and summary else {}
        proposal = algorithm.improve(situation, rng)
        if (gate := gate_of(algorithm)) is not None:
            proposal = gate.screened(situation, proposal)
        trial = Trial(
            **proposal._replace(details=proposal.details | found)._asdict(),
            episodes=len(self.episodes),
            steps=sum(map(len, self.episodes)),
            experience=round(sum(map(problem.duration, self.episodes)), 9),
            real_cost=None,
            success_rate=None,
            seconds=time.perf_counter() - began,
            structure=situation.world.structure,
        )
        return trial, situation

    @property
    def _last(self) -> Trial:
        if not self.trials:
            raise ValueError("the run has no policy yet, because it has not finished a trial")
        return self.trials[-1]

    @cached_property
    def _fitted(self) -> tuple[Model, Structure]:
        model, episodes = self._part("model"), self.episodes[: self._last.episodes]
        known = Structure(**self.settings["problem"]["structure"])
        if {"risk", "rejected_risk"} & self._last.details.keys():
            known = known.filled(symmetric=False)
        return model, fit(model, episodes, known, self._fit_seed(episodes)).structure

    def _fit_seed(self, episodes: Sequence[Episode]) -> int:
        return int(Stream.FIT.rng(self.settings["seed"], len(episodes)).integers(2**31))

    def _part(self, name: str) -> Any:
        if name in self.parts:
            return deepcopy(self.parts[name])
        return restored(self.settings[name], classes_by_name(self.classes))
