"""A run that is stopped, in whatever way, goes on to the policy of an unbroken one."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import envs
import pilco


def learn(out, env=None, trials=2):
    cost, quick = pilco.SaturatingCost([0, 1]), pilco.PILCO(starts=1, evaluations=3, bumps=4)
    env = env or envs.plants.make("pendulum")
    return pilco.learn(env, cost, [1], 8, trials, out=out, algorithm=quick, resume=True, threads=1)


@pytest.fixture(scope="module")
def unbroken():
    return learn(None)


def assert_same(run, other):
    assert len(run.trials) == len(other.trials)
    for episode, twin in zip(run.episodes, other.episodes, strict=True):
        assert torch.equal(episode.observations, twin.observations)
    for trial, twin in zip(run.trials, other.trials, strict=True):
        assert torch.equal(trial.policy.vector(), twin.policy.vector())
        assert np.array_equal(trial.policy.act([0.3, 2]), twin.policy.act([0.3, 2]))
        assert (trial.predicted_cost, trial.real_cost) == (twin.predicted_cost, twin.real_cost)


def failing_sync(after, fail):
    """A stand-in for os.fsync, which is called just before and just after each file appears."""
    calls = count()
    return lambda _: fail() if next(calls) == after else None


def kill_at_every_sync(folder):
    """Runs in its own process. It forks, so that each victim need not import PyTorch again."""
    learn(folder / "first-trial", trials=1)
    for after in count():
        if not (victim := os.fork()):
            os.fsync = failing_sync(after, lambda: os.kill(os.getpid(), signal.SIGKILL))
            learn(folder / f"killed-{after}")
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]) != -signal.SIGKILL:
            return


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_run_goes_on_in_another_process_wherever_it_was_killed(tmp_path, unbroken):
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, __file__, tmp_path], check=True, env=one_thread, timeout=300)
    killed = sorted(tmp_path.glob("killed-*"))
    assert len(killed) > 2 * 9  # before and after each of four files and five manifests
    for folder in [tmp_path / "first-trial", *killed]:
        assert_same(learn(folder), unbroken)
        assert_same(pilco.load(folder), unbroken)
        assert not list(folder.glob("*.partial"))


class Faulty(gym.Wrapper):
    """In the second episode, one observation passes through `fault`."""

    def __init__(self, fault):
        super().__init__(envs.plants.make("pendulum"))
        self.fault, self.steps = fault, count()

    def step(self, action):
        observation, *rest = super().step(action)
        return self.fault(observation) if next(self.steps) == 10 else observation, *rest


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda seen: seen * np.nan, ValueError, "after step 3 is not finite"),
        (lambda seen: seen[:1], ValueError, r"after step 3 has shape \(1,\), not \(2,\)"),
        (lambda seen: 1 / 0, ZeroDivisionError, None),
        (interrupt, KeyboardInterrupt, None),
    ],
)
def test_a_fault_in_the_environment_loses_no_step(tmp_path, unbroken, fault, error, message):
    with pytest.raises(error, match=message) as raised:
        learn(tmp_path, Faulty(fault))
    for saved in (pilco.load(tmp_path), raised.value.run):
        assert [len(episode) for episode in saved.episodes] == [8, 2]
        assert saved.episodes[1].observations.equal(unbroken.episodes[1].observations[:3])
        assert saved.trials[0].real_cost is None
    assert [len(episode) for episode in learn(tmp_path, trials=3).episodes] == [8, 2, 8]


@pytest.mark.parametrize("after", [0, 4, 6, 12])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch, unbroken, after):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing_sync(after, fill))
        with pytest.raises(OSError, match="No space left") as error:
            learn(tmp_path)
    assert Path(error.value.filename).parent == tmp_path
    assert_same(learn(tmp_path), unbroken)


def test_resuming_a_finished_run_does_nothing_even_after_a_move(tmp_path, unbroken):
    def contents():
        return {path.name: path.read_bytes() for path in moved.glob("[!.]*")}

    learn(tmp_path / "run")
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    before, env = contents(), Faulty(None)
    assert_same(learn(moved, env), unbroken)
    assert contents() == before
    assert next(env.steps) == 0


if __name__ == "__main__":
    kill_at_every_sync(Path(sys.argv[1]))
