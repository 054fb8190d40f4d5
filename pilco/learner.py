"""The ask-and-tell learner: episodes in, policies out, and everything on disk in between."""

import json
import logging
import os
import time
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from enum import IntEnum
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from pilco.algorithms import PILCO, Algorithm
from pilco.constraints import Constraint, Violation
from pilco.data import Episode
from pilco.environment import Controller
from pilco.models.base import Model
from pilco.planner import Planner
from pilco.policies import Policy
from pilco.problem import Problem, whole
from pilco.run import Evaluation, Run, Trial
from pilco.situation import Situation
from pilco.storage import Writer, holds_run
from pilco.threads import one_blas_thread

log = logging.getLogger(__name__)

Evaluate = Callable[[Any], float | Evaluation]
_LIBRARIES = ("pilco", "torch", "gpytorch", "numpy", "scipy", "numba", "gymnasium")


class Stream(IntEnum):
    START, EPISODE, FIT, SEARCH = range(4)

    def rng(self, seed: int, index: int = 0) -> np.random.Generator:
        """Random numbers that depend on nothing that happened before, so a run can resume."""
        return np.random.default_rng([whole("the seed", seed, 0), self, index])


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def check_device(device: str) -> str:
    """This also loads the device's linear algebra, which fails if two threads are first at once."""
    try:
        torch.linalg.cholesky(torch.ones(1, 1, dtype=torch.float64, device=device))
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the device {device!r} is not available: {reason}") from error
    return device


def describe(part: Any) -> Any:
    """Settings as plain data. Of an object that is no dataclass, only the class is recorded."""
    if isinstance(part, Constraint):
        return part.settings()
    if is_dataclass(part) and not isinstance(part, type):
        given = [each.name for each in fields(part) if each.init]
        return {"kind": type(part).__name__} | {n: describe(getattr(part, n)) for n in given}
    if isinstance(part, list | tuple):
        return [describe(each) for each in part]
    if isinstance(part, torch.Tensor | np.ndarray | np.generic):
        return part.tolist()
    if isinstance(part, str | float | int | None):
        return part
    return getattr(part, "__name__", type(part).__name__)


class Learner:
    """Tell it episodes and ask it for policies. Use it in a `with` block, or `close` it.

    Args:
        out: A folder in which each episode and trial is saved as soon as it exists.
        resume: Go on with the run in `out`, if there is one. Without this it is refused.
        threads: For the search. The default is one for each core; results do not depend on it.
        device: Where rollouts run. Any but the CPU takes the plain PyTorch formulas.
        notes: Plain data to keep with the settings, such as the task's name.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        algorithm: Algorithm | None = None,
        model: Model | None = None,
        seed: int = 0,
        out: str | os.PathLike[str] | None = None,
        resume: bool = False,
        threads: int | None = None,
        device: str = "cpu",
        notes: dict[str, Any] | None = None,
    ) -> None:
        self.problem, self.seed, self.threads = problem, whole("the seed", seed, 0), threads
        self.algorithm = PILCO() if algorithm is None else algorithm
        self.model = self.algorithm.default_model() if model is None else model
        if not (hasattr(self.model, "fit") and hasattr(self.model, "predict")):
            raise ValueError(f"a model needs the methods fit and predict, but got {model!r}")
        self.device = check_device(device)
        constraints = getattr(self.algorithm, "constraints", ())
        self.violation = Violation(constraints) if constraints else None
        if self.violation is not None:  # A constraint of the wrong size fails here.
            self.violation.broken(torch.zeros(problem.size + 2 * len(problem.angles)), 0)
        parts = {"seed": self.seed, "algorithm": self.algorithm, "model": self.model}
        settings = {name: describe(part) for name, part in parts.items()}
        settings |= {"notes": notes or {}, "problem": problem.settings()}
        self.run = Run(json.loads(json.dumps(settings)), dict(_versions()))
        self._writer = None if out is None else Writer(Path(out))
        try:
            self._open(resume)
        except BaseException:
            self.close()
            raise

    def _open(self, resume: bool) -> None:
        if self._writer is None or not holds_run(folder := self._writer.directory):
            self._record(self.run)
        elif not resume:
            raise FileExistsError(f"{folder} already holds a run; resume it or use another folder")
        else:
            saved = self._writer.resume()
            if changed := _difference(saved.settings, self.run.settings):
                raise ValueError(f"the run in {folder} cannot go on with another{changed}")
            self.run = saved

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let another learner write the folder."""
        if self._writer is not None:
            self._writer.close()

    @property
    def up_to_date(self) -> bool:
        """Whether the latest policy was learned from all the episodes."""
        return len(self.run.episodes) == (self.run.trials[-1].episodes if self.run.trials else 0)

    def tell(self, *episodes: Episode) -> None:
        """Add episodes. One that comes alone after a trial gives that trial's real cost.

        Several at once give none, because they may be the pieces of a log with gaps.
        """
        for episode in episodes:
            self.problem.check(episode)
        trials = list(self.run.trials)
        last = trials[-1] if trials and self.up_to_date and len(episodes) == 1 else None
        if last is not None and last.policy is not None and last.real_cost is None:
            trials[-1] = replace(last, real_cost=self.problem.cost_of(episodes[0]))
        self._record(replace(self.run, episodes=[*self.run.episodes, *episodes], trials=trials))

    def ask(self, evaluate: Evaluate | None = None) -> Policy | Planner:
        """The policy to run next. If there are new episodes, this first calls `update`."""
        self.update(evaluate)
        return self.run.policy

    def update(self, evaluate: Evaluate | None = None) -> Trial:
        """The latest trial. If there are new episodes, this fits, searches and saves."""
        if not self.run.episodes:
            raise ValueError("tell the learner at least one episode before asking for a policy")
        if not self.up_to_date:
            with one_blas_thread():
                trial = self._trial(evaluate)
            self._record(replace(self.run, trials=[*self.run.trials, trial]))
        return self.run.trials[-1]

    def controller(self) -> Controller | None:
        """What to follow in the next episode, or None if that is still the first controller."""
        if not self.run.trials or (policy := self.run.trials[-1].policy) is None:
            return None
        if not hasattr(self.algorithm, "controller"):
            return policy
        return self.algorithm.controller(self._fit())

    def _fit(self) -> Situation:
        log.info("Fitting the model")
        seed = Stream.FIT.rng(self.seed, len(self.run.episodes)).integers(2**31)
        with one_blas_thread(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            return Situation.after(self.run, self.problem, self.model, self.threads, self.device)

    def _trial(self, evaluate: Evaluate | None) -> Trial:
        began, episodes = time.perf_counter(), self.run.episodes
        proposal = self.algorithm.improve(self._fit(), Stream.SEARCH.rng(self.seed, len(episodes)))
        trial = Trial(
            **proposal._asdict(),
            episodes=len(episodes),
            steps=sum(map(len, episodes)),
            real_cost=None,
            success_rate=None,
            seconds=time.perf_counter() - began,
        )
        if self.violation is not None:
            trial.details["violations"] = self.violation.count(episodes, self.problem.angles)
        if evaluate is None:
            return trial
        log.info("Testing the policy")
        result = 0.0 if trial.policy is None else evaluate(trial.policy)
        scores = result if isinstance(result, Evaluation) else Evaluation(result)
        if scores.unsafe_rate is not None:
            trial.details["unsafe_rate"] = float(scores.unsafe_rate)
        real_cost = None if scores.cost is None else float(scores.cost)
        return replace(trial, success_rate=float(scores.success_rate), real_cost=real_cost)

    def _record(self, run: Run) -> None:
        """Memory changes only once the disk has, so a call that failed can be made again."""
        if self._writer is not None:
            self._writer.save(run)
        self.run = run


def _difference(saved: Any, given: Any) -> str:
    """The first setting that differs, with both values. Those added since the save do not count."""
    if isinstance(saved, dict) and isinstance(given, dict):
        for key in saved:
            if changed := _difference(saved.get(key), given.get(key)):
                return f" {key}{changed}"
        return ""
    return "" if saved == given else f": it has {saved!s:.60}, not {given!s:.60}"
