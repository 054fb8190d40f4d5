"""Learning curves on other people's environments: ours, and Stable-Baselines3's soft actor-critic.

Both run on one thread with their defaults, and are tested on the same episodes. The CPU seconds
are those of learning, without the tests.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import torch
from gymnasium.wrappers import FlattenObservation

import pilco
from experiments.environments import TARGETS, make_env, mean_return, reward_task

INTERVAL, MOST_STEPS = 500, 30_000  # between SAC's tests; and in all

Point = tuple[int, float, float]  # steps, CPU seconds and the mean return


def our_curve(name: str, seed: int) -> list[Point]:
    """Each trial within the environment's budget."""
    task, tests, began = reward_task(name), list[tuple[float, float]](), time.process_time()

    def evaluate(policy: pilco.Policy) -> pilco.Evaluation:
        nonlocal began
        seconds = time.process_time() - began
        tests.append((seconds, mean_return(task.record(policy, seed))))
        began = time.process_time() - seconds
        return pilco.Evaluation(None)

    run = task.learn(seed, evaluate=evaluate, threads=1)
    return [(int(trial.experience), *test) for trial, test in zip(run.trials, tests, strict=True)]


def sac_curve(name: str, seed: int) -> Iterator[Point]:
    """Its deterministic policy, until that meets the environment's target."""
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    with closing(FlattenObservation(make_env(name))) as env:
        agent, seconds = SAC("MlpPolicy", env, seed=seed, device="cpu"), 0.0

        def act(observation: np.ndarray) -> np.ndarray:
            return agent.predict(observation, deterministic=True)[0]

        task, policy = reward_task(name), SimpleNamespace(episode=lambda: act)
        for steps in range(INTERVAL, MOST_STEPS + 1, INTERVAL):
            began = time.process_time()
            agent.learn(INTERVAL, reset_num_timesteps=False)
            seconds += time.process_time() - began
            yield steps, seconds, (total := mean_return(task.record(policy, seed)))
            if total >= TARGETS[name].total_reward:
                return
