import logging
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import pilco
from pilco.utils.threads import checkpoint, each


def test_pytorch_inverts_matrices_as_well_afterwards():
    script = """
import torch
from pilco.utils.threads import each, one_blas_thread
with one_blas_thread():
    assert each(lambda _: torch.get_num_threads(), range(2), 2) == [1, 1]
torch.manual_seed(0)
matrices = torch.randn(4, 300, 300, dtype=torch.float64)
assert (torch.linalg.inv(matrices) @ matrices - torch.eye(300)).abs().max() < 1e-6
"""
    unlimited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    subprocess.run([sys.executable, "-c", script], check=True, env=unlimited, timeout=100)


def test_an_interruption_ends_the_other_calls():
    running, rounds = threading.Event(), []

    def work(endless):
        if not endless:
            running.wait()
            raise KeyboardInterrupt
        while len(rounds) < 2000:
            running.set()
            checkpoint()
            rounds.append(threading.Event().wait(0.01))

    with pytest.raises(KeyboardInterrupt):
        each(work, [False, True], 2)
    assert len(rounds) < 2000


@pytest.mark.parametrize(("size", "warned"), [(4, False), (8, True)])
def test_a_slow_problem_is_announced_before_any_episode(caplog, size, warned):
    start, limits = np.zeros(size), np.ones(size * 2 // 5)
    problem = pilco.Problem(pilco.SaturatingCost([1]), start, -limits, limits, 25 * size)
    with caplog.at_level(logging.WARNING):
        pilco.Learner(problem)
    assert ("CPU hours" in caplog.text) is warned
