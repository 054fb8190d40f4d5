"""The trial loop on a Gymnasium environment."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from torch import Tensor

from pilco.algorithms import Algorithm
from pilco.algorithms.base import gate_of
from pilco.costs import Cost
from pilco.data import Episode
from pilco.gaussian import Gaussian, Numbers
from pilco.learning.environment import check_same_start, pose, resets, timing
from pilco.learning.episodes import Recording
from pilco.learning.excitation import GentleExcitation
from pilco.learning.learner import Evaluate, Learner
from pilco.models.base import Model
from pilco.policies import Controller
from pilco.runs.manifest import read_manifest
from pilco.runs.run import Run
from pilco.runs.storage import holds_run
from pilco.search.problem import Problem
from pilco.structure import Structure
from pilco.utils.checks import whole
from pilco.utils.randomness import Stream
from pilco.utils.threads import one_blas_thread

log = logging.getLogger(__name__)


def learn(
    env: gym.Env,
    cost: Cost | Callable[..., Tensor],
    angles: Sequence[int] = (),
    horizon: int | None = None,
    trials: int = 4,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    *,
    start: Gaussian | Numbers | None = None,
    sensor_noise: Numbers | None = None,
    structure: Structure | None = None,
    repeat: int | None = None,
    evaluate: Evaluate | None = None,
    first_policy: Controller | None = None,
    episodes: Sequence[Episode] = (),
    rest: Callable[[], object] | None = None,
    algorithm: Algorithm | None = None,
    model: Model | None = None,
    resume: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    notes: dict[str, Any] | None = None,
    callback: Callable[[Run], None] | None = None,
) -> Run:
    """Learn a policy: run an episode, fit the model, improve the policy, and repeat.

    Args:
        env: Any environment with Box spaces. Its reward is not used.
        cost: A `Cost`, or a PyTorch function of (state, action) as `FunctionCost` takes it.
        angles: The entries of the observation that are in radians, wrapped or not. Entries that
            are already a cosine and a sine need no mention.
        horizon: The environment's steps in an episode. Default, and at most: its time limit.
        trials: The number of episodes, and of policies. Policy k is learned from k + 1 episodes.
        out: A folder in which to save the run as it goes.
        start: The first observation, as a Gaussian or as samples. Default: from 256 resets.
        sensor_noise: Standard deviations of the observation's noise. Default: from the data.
        structure: Anything more that you know of the plant. The rest is inferred from the data.
        repeat: For how many of the environment's steps each action is held. Default: as few as
            keep an episode within 100 actions.
        evaluate: From a policy to its success rate, or to an `Evaluation`. It is only reported.
        first_policy: From observation to action, for the first episode. Default: uniform random,
            and gentle at first if the structure has limits.
            With this or `episodes`, the plant never gets a random action, even after resuming.
        episodes: Earlier data, which takes the place of the first episode. On resuming, those
            that the run does not have yet are added.
        rest: Brings the plant to rest. It is called as soon as an episode ends, even by an error or
            Ctrl-C, so that no command stays in force during the search. Default: `env.reset`.
        callback: Called with the run after each trial.
        algorithm, model, resume, threads, device, notes: See `Learner`.

    An error in an episode loses no step: they are saved in `out`, and the error has the `run`.
    """
    trials, guided = whole("trials", trials, 1), first_policy is not None or bool(episodes)
    saved = (
        read_manifest(Path(out)) if resume and out is not None and holds_run(Path(out)) else None
    )
    if gate_of(algorithm) and not guided and not (saved and saved["episodes"]):
        raise ValueError("random actions may be unsafe, so give a first_policy or earlier episodes")
    horizon, repeat = timing(env, horizon, repeat)
    if start is None:
        start = _start(env, saved, Stream.START.rng(seed))
    problem = pose(env, cost, angles, horizon, start, repeat, sensor_noise, structure)
    with Learner(
        problem,
        algorithm=algorithm,
        model=model,
        seed=seed,
        out=out,
        resume=resume,
        threads=threads,
        device=device,
        notes=notes,
    ) as learner:
        if guided or learner.violation:
            learner.rule_out_random_actions()
        known = learner.run.episodes
        if new := [each for each in episodes if not any(map(each.repeats, known))]:
            learner.tell(*new, followed=False)
            trials = max(trials, len(learner.run.trials) + 1)
        while len(learner.run.trials) < trials:
            if learner.up_to_date:
                _run_episode(env, learner, first_policy, rest or env.reset)
            learner.update(evaluate)
            if callback is not None:
                callback(learner.run)
        return learner.run


def _start(env: gym.Env, saved: dict[str, Any] | None, rng: np.random.Generator) -> np.ndarray:
    """First observations (n, size): those of the saved run if there is one, and else new ones."""
    if saved is None or "samples" not in saved["settings"]["problem"]["start"]:
        return resets(env, rng)
    samples = np.array(saved["settings"]["problem"]["start"]["samples"])
    check_same_start(samples, env, rng)
    return samples


@one_blas_thread()
def _run_episode(
    env: gym.Env, learner: Learner, first_policy: Controller | None, rest: Callable[[], object]
) -> None:
    """However the episode ends, the plant is brought to rest and the learner gets its steps."""
    problem, rng = learner.problem, Stream.EPISODE.rng(learner.seed, len(learner.run.episodes))
    (act, dither), recording = _controller(learner, first_policy, rng), Recording()
    log.info("Running an episode")
    try:
        try:
            recording.play(env, act, problem.horizon * problem.repeat, int(rng.integers(2**31)))
        finally:
            try:
                rest()
            finally:
                if (episode := recording.episode(problem.repeat)) is not None:
                    learner.tell(episode, dither=dither)
    except BaseException as error:
        error.run = learner.run  # type: ignore[attr-defined]
        raise
    if learner.up_to_date:
        raise ValueError(f"the episode ended within one action, held for repeat={problem.repeat}")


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
