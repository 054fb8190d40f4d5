"""The trial loop on a Gymnasium environment."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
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
from pilco.learning.budget import Budget
from pilco.learning.driving import carrying_the_run, run_episode
from pilco.learning.environment import check_same_start, pose, resets
from pilco.learning.learner import Evaluate, Learner
from pilco.learning.pace import PLAN, Glimpse, outlasts_a_plan
from pilco.learning.spaces import Spaces
from pilco.learning.straying import watch
from pilco.learning.targets import WithTarget
from pilco.models.base import Model
from pilco.policies import Controller
from pilco.runs.manifest import read_manifest
from pilco.runs.run import Run
from pilco.runs.storage import holds_run
from pilco.structure import Structure
from pilco.utils.checks import whole
from pilco.utils.randomness import Stream

TRIALS = 4  # if there is no budget of steps


def learn(
    env: gym.Env,
    cost: Cost | Callable[..., Tensor] | None = None,
    angles: Sequence[int] = (),
    horizon: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    *,
    steps: int | None = None,
    targets: Numbers | None = None,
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
        env: Its observations are a Box, or a Dict or Tuple whose parts are joined in their order.
            Its actions are a Box, or Discrete levels in order of size.
        cost: A `Cost`, or a PyTorch function of (state, action) as `FunctionCost` takes it.
            Default: it is learned from the environment's rewards, and from how episodes end.
        angles: The entries of the observation that are in radians, wrapped or not. Entries that
            are already a cosine and a sine need no mention.
        horizon: The environment's steps in an episode, and so in a plan. Default: its time limit.
            If that is over 200 steps, or over 80 with `steps` or no cost, 30 random steps first
            show the plant's time scales, from which both this and `repeat` follow.
        trials: The number of episodes, and of policies. Policy k is learned from k + 1 episodes.
            Default: 4, or as many as `steps` calls for. With both, they share the steps equally.
        steps: The most steps of the environment to take. The learner then chooses the episodes,
            abandons those that have left their plan, and learns a policy each time that its
            experience has doubled, or sooner while episodes fail.
        targets: Numbers, or rows of them, for a policy that takes its target at run time, as in
            `act(observation, target)`. Each episode has one from between them. The cost finds it
            at the end of the observation, before the sines and cosines of the angles.
        out: A folder in which to save the run as it goes.
        start: The first observation, as a Gaussian or as samples. Default: from 256 resets.
        sensor_noise: Standard deviations of the observation's noise. Default: from the data.
        structure: Anything more that you know of the plant. The rest is inferred from the data.
        repeat: For how many of the environment's steps each action is held. Default: as few as
            keep an episode within 100 actions, but see `horizon`.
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
    steps = None if steps is None else whole("steps", steps, 1)
    if trials is not None or steps is None:
        trials = whole("trials", TRIALS if trials is None else trials, 1)
    rest, interface, structure = rest or env.reset, Spaces(env).interface, structure or Structure()
    if targets is not None:
        env = WithTarget(env, targets)
        structure = replace(structure, targets=env.entries)
    saved = read_manifest(Path(out)) if out is not None and holds_run(Path(out)) else None
    guided, resumed = first_policy is not None or bool(episodes), saved if resume else None
    if gate_of(algorithm) and not guided and not (resumed and resumed["episodes"]):
        raise ValueError("random actions may be unsafe, so give a first_policy or earlier episodes")
    if start is None:
        start = _start(env, resumed, Stream.START.rng(seed))
    options: dict[str, Any] = {"algorithm": algorithm, "model": model, "seed": seed}
    options |= {"resume": resume, "threads": threads, "device": device, "notes": notes}

    def opened(horizon: int | None, repeat: int | None, folder: Any = out) -> Learner:
        given = cost, angles, horizon, start, repeat, sensor_noise, structure, interface
        return Learner(pose(env, *given), out=folder, **options)

    glimpse, free = Glimpse(env, rewarded=cost is None), cost is None or steps is not None
    if horizon is None and repeat is None and outlasts_a_plan(env, free):
        if saved is not None:
            repeat = saved["settings"]["problem"]["repeat"]
            horizon = saved["settings"]["problem"]["horizon"] * repeat
        elif guided or structure.limits:  # The plant must not get the glimpse's random actions.
            horizon = PLAN if free else None
        else:
            known = opened(PLAN, 1, None).problem.structure  # A mistake must cost no plant time.
            try:
                horizon, repeat = glimpse.timing(known, steps, Stream.GLIMPSE.rng(seed), rest)
            except BaseException:
                with opened(PLAN, 1) as learner, carrying_the_run(learner):
                    learner.tell(*glimpse.episodes(repeat=1))
                    raise

    with opened(horizon, repeat) as learner:
        if guided or learner.violation:
            learner.rule_out_random_actions()
        new = [each for each in episodes if not any(map(each.repeats, learner.run.episodes))]
        if new := new or glimpse.episodes(learner.problem.repeat):
            learner.tell(*new, followed=False)
        budget, overdue = Budget(learner, trials, steps), guided and bool(new)
        while overdue or not budget.spent:
            while not overdue and (length := budget.next_episode):
                lost = watch(learner.problem, learner.run) if steps else None
                run_episode(env, learner, length, first_policy, rest, lost)
            learner.update(evaluate)
            overdue = False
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
