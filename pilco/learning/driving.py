"""One learning episode: what drives it, and how its steps reach the learner."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from torch import Tensor

from pilco.learning.episodes import Recording
from pilco.learning.excitation import GentleExcitation
from pilco.learning.learner import Learner
from pilco.learning.straying import Lost
from pilco.policies import Controller
from pilco.search.problem import Problem
from pilco.utils.randomness import Stream
from pilco.utils.threads import one_blas_thread

log = logging.getLogger(__name__)


@one_blas_thread()
def run_episode(
    env: gym.Env,
    learner: Learner,
    steps: int,
    first_policy: Controller | None,
    rest: Callable[[], object],
    lost: Lost | None = None,
) -> None:
    """However the episode ends, the plant is brought to rest and the learner gets its steps."""
    problem, rng = learner.problem, Stream.EPISODE.rng(learner.seed, len(learner.run.episodes))
    (act, dither), recording = _controller(learner, first_policy, rng), Recording()
    whole = steps == problem.horizon * problem.repeat
    log.info("Running an episode")
    with carrying_the_run(learner):
        try:
            recording.play(env, act, steps, int(rng.integers(2**31)), lost)
        finally:
            try:
                rest()
            finally:
                if (episode := recording.episode(problem.repeat, problem.rewarded)) is not None:
                    learner.tell(episode, followed=whole or bool(episode.ending), dither=dither)
    if not any(map(len, learner.run.episodes)):
        raise ValueError(f"the episode ended within one action, held for repeat={problem.repeat}")


@contextmanager
def carrying_the_run(learner: Learner) -> Iterator[None]:
    """Any error gets the attribute `run`, so that a caller without a folder loses no step."""
    try:
        yield
    except BaseException as error:
        error.run = learner.run  # type: ignore[attr-defined]
        raise


def _controller(
    learner: Learner, first_policy: Controller | None, rng: np.random.Generator
) -> tuple[Controller, float]:
    """What drives the next episode, and the share of dither in it."""
    problem, run = learner.problem, learner.run
    if (act := learner.controller()) is not None:
        dither = run.trials[-1].details.get("planned_dither", 0.0) * run.random_actions
        return (_dithered(act, dither, problem, rng) if dither else act), dither
    if first_policy is not None:
        return problem.interface.hold(first_policy, problem.low, problem.high), 0.0
    if run.random_actions and problem.structure.limits:
        gentle = GentleExcitation(problem.structure.limits, problem.low, problem.high, rng)
        return problem.interface.hold(gentle, problem.low, problem.high), 0.0
    if run.random_actions:
        return _uniform(problem.low, problem.high, problem, rng), 0.0
    reason = "no policy is predicted to be safe" if run.trials else "the run began with one"
    raise ValueError(f"there is no first_policy, but {reason}")


def _uniform(low: Tensor, high: Tensor, problem: Problem, rng: np.random.Generator) -> Controller:
    return problem.interface.hold(lambda _: rng.uniform(low.numpy(), high.numpy()), low, high)


def _dithered(
    act: Controller, share: float, problem: Problem, rng: np.random.Generator
) -> Controller:
    reach = share * (problem.high - problem.low) / 2
    noise = _uniform(-reach, reach, problem, rng)
    return lambda observation: np.ravel(act(observation)) + np.ravel(noise(observation))
