"""The ask-and-tell learner: episodes in, policies out, and everything on disk in between."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import torch

from pilco.algorithms import PILCO, Algorithm
from pilco.algorithms.base import gate_of
from pilco.costs import Violation
from pilco.data import Episode
from pilco.learning.effort import warn_if_slow
from pilco.models.base import Model
from pilco.policies import Controller, Policy
from pilco.runs.run import Evaluation, Run, Trial
from pilco.runs.settings import describe, difference, plain
from pilco.runs.storage import Writer, holds_run
from pilco.search.problem import Problem
from pilco.search.situation import Situation
from pilco.utils.checks import whole
from pilco.utils.threads import one_blas_thread

log = logging.getLogger(__name__)

Evaluate = Callable[[Any], float | Evaluation]
_LIBRARIES = ("pilco", "torch", "gpytorch", "numpy", "scipy", "numba", "gymnasium")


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
        self.problem, self.seed = problem, whole("the seed", seed, 0)
        self.threads = None if threads is None else whole("threads", threads, 1)
        self.algorithm = PILCO() if algorithm is None else algorithm
        self.model = self.algorithm.default_model() if model is None else model
        if not (hasattr(self.model, "fit") and hasattr(self.model, "predict")):
            raise ValueError(f"a model needs the methods fit and predict, but got {model!r}")
        self.device, gate = check_device(device), gate_of(self.algorithm)
        self.violation = None if gate is None else Violation(gate.constraints)
        if self.violation is not None:  # A constraint of the wrong size fails here.
            self.violation.broken(torch.zeros(problem.size + 2 * len(problem.angles)), 0)
        parts = {"algorithm": self.algorithm, "model": self.model}
        settings = {"seed": self.seed} | {name: describe(part) for name, part in parts.items()}
        settings |= {"notes": notes or {}, "problem": problem.settings()}
        given = {} if problem.rewarded else {"cost": problem.cost}
        self.run = Run(plain(settings), dict(_versions()), parts=parts | given)
        self._situation: Situation | None = None  # of the latest trial, if this learner made it
        self._writer = None if out is None else Writer(Path(out))
        try:
            self._open(resume)
        except BaseException:
            self.close()
            raise
        warn_if_slow(problem, sum(map(len, self.run.episodes)))

    def _open(self, resume: bool) -> None:
        if self._writer is None or not holds_run(folder := self._writer.directory):
            self._record(self.run)
        elif not resume:
            raise FileExistsError(f"{folder} already holds a run; resume it or use another folder")
        else:
            saved = self._writer.resume(list(_policy_classes(self.algorithm)))
            if changed := difference(saved.settings, self.run.settings):
                raise ValueError(f"the run in {folder} cannot go on with another{changed}")
            self.run = replace(saved, parts=self.run.parts)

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
        """Whether there is no transition that the latest policy was not learned from."""
        if self.run.trials:
            return len(self.run.episodes) == self.run.trials[-1].episodes
        return not any(map(len, self.run.episodes))

    def rule_out_random_actions(self) -> None:
        """Record that the plant must get no random action, in this process or a later one."""
        if self.run.random_actions:
            self._record(replace(self.run, random_actions=False))

    def tell(self, *episodes: Episode, followed: bool = True, dither: float = 0.0) -> None:
        """Add episodes. One that comes alone after a trial gives that trial's real cost.

        Several at once give none, because they may be the pieces of a log with gaps.

        Args:
            followed: False for episodes that the latest policy did not drive.
            dither: The share of noise that was added to its actions, for the record.
        """
        for episode in episodes:
            self.problem.check(episode)
        trials, known = list(self.run.trials), [*self.run.episodes, *episodes]
        if followed and len(episodes) == 1 and trials and self.up_to_date and trials[-1].policy:
            details = trials[-1].details | ({"dither": dither} if dither else {})
            if trials[-1].real_cost is None and episodes[0].ending != "interrupted":
                details["scored_episode"] = len(known) - 1
            trials[-1] = replace(trials[-1], details=details)
        # What a failure costs may grow with the data, so the earlier trials are scored again.
        totals = cache(lambda: self.problem.totals(known))
        trials = [
            replace(trial, real_cost=totals()[trial.details["scored_episode"]])
            if "scored_episode" in trial.details
            else trial
            for trial in trials
        ]
        self._record(replace(self.run, episodes=known, trials=trials))

    def ask(self, evaluate: Evaluate | None = None) -> Any:
        """The policy to run next. If there are new episodes, this first calls `update`."""
        self.update(evaluate)
        return self.run.policy

    def update(self, evaluate: Evaluate | None = None) -> Trial:
        """The latest trial. If there are new episodes, this fits, searches and saves."""
        if not self.up_to_date or not self.run.trials:
            log.info("Fitting the model")
            trial, situation = self.run.next_trial(*self._parts())
            self._report(situation)
            if self.violation is not None:
                count = self.violation.count(self.run.episodes, self.problem.angles)
                trial.details["violations"] = count
            trial = trial if evaluate is None else _tested(trial, evaluate)
            self._record(replace(self.run, trials=[*self.run.trials, trial]))
            self._situation = situation
        return self.run.trials[-1]

    @one_blas_thread()
    def controller(self) -> Controller | None:
        """What to follow in the next episode, or None if that is still the first controller.

        Call it at every step of the environment, as with `policy.episode()`.
        """
        if not self.run.trials or (policy := self.run.trials[-1].policy) is None:
            return None
        if not hasattr(self.algorithm, "controller"):
            return policy.episode()
        if self._situation is None or not self.up_to_date:
            return self.algorithm.controller(self.run.situation(*self._parts()))
        return self.algorithm.controller(self._situation)

    def _parts(self) -> tuple[Problem, Algorithm, Model, int | None, str]:
        return self.problem, self.algorithm, self.model, self.threads, self.device

    def _report(self, situation: Situation) -> None:
        log.info("The plant: %s", situation.world.structure)
        known = (self._situation.problem if self._situation else self.problem).horizon
        if (horizon := situation.problem.horizon) < known:
            log.warning("The environment ends episodes after %d steps, so plans do too.", horizon)

    def _record(self, run: Run) -> None:
        """Memory changes only once the disk has, so a call that failed can be made again."""
        if self._writer is not None:
            self._writer.save(run)
        self.run = run


@one_blas_thread()
def _tested(trial: Trial, evaluate: Evaluate) -> Trial:
    log.info("Testing the policy")
    result = 0.0 if trial.policy is None else evaluate(trial.policy)
    scores = result if isinstance(result, Evaluation) else Evaluation(result)
    if scores.unsafe_rate is not None:
        trial.details["unsafe_rate"] = float(scores.unsafe_rate)
    if scores.total_reward is not None:
        trial.details["return"] = float(scores.total_reward)
    success_rate, real_cost = (None if each is None else float(each) for each in scores[:2])
    return replace(trial, success_rate=success_rate, real_cost=real_cost)


def _policy_classes(algorithm: object, base: Any = Policy) -> Iterator[type]:
    """Every kind of policy that is defined. The algorithm's own comes last, and wins its name."""
    for kind in base.__subclasses__():
        yield kind
        yield from _policy_classes(None, kind)
    if isinstance(own := getattr(algorithm, "policy", None), type):
        yield own
