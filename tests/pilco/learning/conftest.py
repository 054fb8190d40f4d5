"""A plant and a model so simple that a whole run takes a fraction of a second."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import pilco


class Slider(gym.Env):
    """One entry, which moves by `gain` times the action."""

    dt = 0.1

    def __init__(self, gain=0.2, start=0.0, ends=None, action_space=None, report=None):
        self.gain, self.start, self.ends = gain, start, ends or (lambda x: False)
        self.action_space = action_space or gym.spaces.Box(-1, 1, (1,), np.float64)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
        self.report, self.calls, self.info = report or (lambda x: np.array([x])), [], {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.calls.append("reset")
        self.x = self.start + self.np_random.normal(0, 0.01)
        return self.report(self.x), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.calls.append(float(np.ravel(action)[0]))
        self.x += self.gain * self.calls[-1] + self.np_random.normal(0, 0.001)
        self.info["x"] = self.x
        return self.report(self.x), 0.0, self.ends(self.x), False, self.info


class Push:
    """A user's model: each change is a multiple of the action."""

    def fit(self, inputs, changes):
        self.gains = torch.linalg.lstsq(inputs[:, -1:], changes).solution

    def predict(self, inputs):
        mean = inputs[:, -1:] @ self.gains
        return mean, torch.full_like(mean, 1e-6)


@pytest.fixture
def slider():
    return Slider


@pytest.fixture
def push():
    return Push


@pytest.fixture
def quick():
    return pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=5)


@pytest.fixture
def learn(quick):
    """`pilco.learn`, towards 0.5 on the slider unless the keywords say otherwise."""

    def run(env=None, cost=None, **keywords):
        settings = {"horizon": 10, "trials": 1, "algorithm": quick, "model": Push(), "threads": 1}
        cost = pilco.SaturatingCost([0.5], 0.3) if cost is None else cost
        return pilco.learn(env or Slider(), cost, **settings | keywords)

    return run
