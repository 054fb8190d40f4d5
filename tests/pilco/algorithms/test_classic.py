import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import pilco
from experiments.tasks import TASKS
from pilco.models.gp.marginal import Regression


def test_the_first_policy_is_the_toolboxs():
    task = replace(TASKS["cartpole"], horizon=5, succeeded=None)
    policy = task.learn(trials=1, algorithm=pilco.Classic(evaluations=1)).policy
    assert_close(policy.log_lengthscales.exp()[0].tolist(), [1.0, 1.0, 1.0, 0.7, 0.7])
    assert_close(policy.centres.mean(0).tolist(), [0.0, 0.0, 0.0, 0.0, 1.0], atol=0.05, rtol=0)
    assert policy.targets.std() == pytest.approx(0.1, rel=0.3)


def test_the_curb_stops_an_idle_inputs_lengthscale_near_a_hundred():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(40, 2, generator=generator, dtype=torch.float64)
    free, curbed = (Regression(inputs, inputs[:, 0].sin(), priors=p) for p in (False, "curb"))
    for gp in (free, curbed):
        gp.fit()
    assert free.smooth.base_kernel.lengthscale[0, 1] > 500
    assert curbed.smooth.base_kernel.lengthscale[0, 1] == pytest.approx(100, rel=0.3)
    assert math.sqrt(curbed.smooth.outputscale / curbed.likelihood.noise) < 1100
