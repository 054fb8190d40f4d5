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
from pilco.costs import Cost
from pilco.data import Episode
from pilco.environment import Controller, pose, run_episode
from pilco.gaussian import Gaussian, Numbers
from pilco.learner import Evaluate, Learner, Stream
from pilco.models.base import Model
from pilco.problem import Problem, whole
from pilco.run import Run
from pilco.storage import holds_run, load
from pilco.threads import one_blas_thread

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
    repeat: int | None = None,
    evaluate: Evaluate | None = None,
    first_policy: Controller | None = None,
    episodes: Sequence[Episode] = (),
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
        horizon: The environment's steps in an episode. Default: its time limit.
        trials: The number of episodes, and of policies. Policy k is learned from k + 1 episodes.
        out: A folder in which to save the run as it goes.
        start: The first observation, as a Gaussian or as samples. Default: from 256 resets.
        sensor_noise: Standard deviations of the observation's noise. Default: from the data.
        repeat: For how many of the environment's steps each action is held. Default: as few as
            keep an episode within 100 actions.
        evaluate: From a policy to its success rate, or to an `Evaluation`. It is only reported.
        first_policy: From observation to action, for the first episode. Default: uniform random.
            With this or `episodes`, the plant never gets a random action, and so no dither.
        episodes: Earlier data, which takes the place of the first episode.
        callback: Called with the run after each trial.
        algorithm, model, resume, threads, device, notes: See `Learner`.
    """
    trials = whole("trials", trials, 1)
    if getattr(algorithm, "constraints", ()) and first_policy is None and not episodes:
        raise ValueError("random actions may be unsafe, so give a first_policy or earlier episodes")
    if start is None and resume and out is not None and holds_run(Path(out)):
        start = load(out).settings["problem"]["start"].get("samples")
    problem = pose(env, cost, angles, horizon, repeat, start, sensor_noise, Stream.START.rng(seed))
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
        if episodes and not learner.run.episodes:
            learner.tell(*episodes)
        while len(learner.run.trials) < trials:
            if learner.up_to_date:
                rng = Stream.EPISODE.rng(seed, len(learner.run.episodes))
                act = learner.controller() or first_policy
                if act is None and learner.violation:
                    raise ValueError(
                        "no policy is predicted to be safe, and there is no first_policy"
                    )
                log.info("Running an episode")
                if act is None:
                    act = _random(problem, rng)
                elif first_policy is None and not episodes:
                    act = _dithered(act, learner.run.trials[-1].details.get("dither"), problem, rng)
                with one_blas_thread():
                    learner.tell(run_episode(env, act, problem, int(rng.integers(2**31))))
            learner.update(evaluate)
            if callback is not None:
                callback(learner.run)
        return learner.run


def _random(problem: Problem, rng: np.random.Generator) -> Controller:
    return lambda _: rng.uniform(problem.low.numpy(), problem.high.numpy())


def _dithered(
    act: Controller, share: float | None, problem: Problem, rng: np.random.Generator
) -> Controller:
    if not share:
        return act
    reach = share * (problem.high - problem.low).numpy() / 2
    return lambda observation: act(observation) + rng.uniform(-reach, reach)
