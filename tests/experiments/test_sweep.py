import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import pilco
from experiments.benchmarks.process import COMMAND
from experiments.job import Job
from experiments.settings import vary_task
from experiments.sweep import Plan, parse_seeds, parse_settings, run_all
from experiments.sweep.plan import format_seeds
from experiments.tasks import TASKS

QUICK = {"algorithm.starts": [1], "algorithm.evaluations": [2], "algorithm.bumps": [3]}
# A model that is quick to fit. It draws from PyTorch's own generator, as a network does.
MINE = """
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from envs import PLANTS
from experiments.tasks import swing_up

task = replace(swing_up(replace(PLANTS["pendulum"], steps=4), 0.2, trials=2), succeeded=None)


@dataclass
class Line:
    fault: str = "none"

    def fit(self, inputs, changes):
        marker = Path(MARKER)
        if self.fault == "raise" and not marker.exists():
            raise RuntimeError("out of luck")
        if self.fault == "hang":
            marker.touch()
            time.sleep(60)
        shipped = Path(__file__).parent != marker.parent  # A cluster's worker runs its own copy.
        once = self.fault == "die-once" and shipped and len(inputs) > 4 and marker.exists()
        if once or self.fault == "die":
            marker.unlink(missing_ok=True)
            os._exit(1)
        self.weights = inputs.pinverse() @ changes + 1e-3 * torch.randn(1)

    def predict(self, inputs):
        return inputs @ self.weights, torch.full_like(inputs[:, :2], 1e-4)
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE.replace("MARKER", repr(str(tmp_path / "marker"))))
    return Plan("mine.py:task", [0], settings=QUICK, model="mine.py:Line")


def with_faults(plan, *faults):
    return replace(plan, settings=QUICK | {"model.fault": faults})


def digests(folder):
    manifest = json.loads((folder / "run.json").read_text())
    return [entry["sha256"] for entry in manifest["episodes"] + manifest["trials"]]


def test_each_run_has_a_folder_that_names_what_varies():
    assert list(Plan("cartpole", [3]).jobs(Path("out"))) == [Path("out/seed-3")]
    settings = parse_settings(["plant.masses=1,1.0,0.25", "noise = [0, 0.1, 0, 0]"])
    jobs = Plan("cartpole", [0, 1], ["pilco", "classic"], settings).jobs(Path("out"))
    assert len(jobs) == 8
    job = jobs[Path("out/classic/noise=[0,0.1,0,0],plant.masses=0.25/seed-1")]
    assert (job.algorithm, job.seed, job.task().plant.links.masses) == ("classic", 1, (0.25,))


def test_seeds_are_written_as_they_are_read():
    assert format_seeds(parse_seeds("7, 0-2, 9-10")) == "0-2,7,9-10"


def test_the_goal_and_the_start_follow_the_plant():
    task = vary_task(TASKS["cartpole-wall"], {"plant.lengths": 1, "plant.start_sd": 0.2})
    assert task.cost.target.tolist() == [0, 1]
    assert task.make_env().plant.links.lengths == (1,)
    assert task.options["start"].sd.tolist() == pytest.approx([0.2] * 4)
    assert task.constraints
    with pytest.raises(ValueError, match="cost of its own"):
        vary_task(replace(task, cost=pilco.SaturatingCost([0])), {"plant.lengths": 2})


def test_any_environment_takes_keywords_and_seeded_noise():
    env = vary_task(TASKS["Pendulum-v1"], {"env.g": 3.0, "noise": [0, 0, 0.5]}).make_env()
    clean = TASKS["Pendulum-v1"].make_env()
    errors = [env.reset(seed=s)[0] - clean.reset(seed=s)[0] for s in range(300)]
    assert env.unwrapped.g == 3
    assert np.std(errors, 0) == pytest.approx([0, 0, 0.5], abs=0.06)
    assert (env.reset(seed=1)[0] == env.reset(seed=1)[0]).all()


def test_settings_reach_the_algorithm_and_its_model():
    parts = Job("cartpole", settings={"algorithm.dither": 0, "model.linear": True}).parts()
    assert (parts["algorithm"].dither, parts["model"].linear) == (0, True)
    assert (
        Job("cartpole", settings={"model.linear": "actions"}).parts()["model"].linear == "actions"
    )
    with pytest.raises(ValueError, match="a value like False"):
        Job("cartpole", settings={"model.linear": "states"}).parts()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cartpole --set masses=1", "no setting 'masses'"),
        ("cartpole --set plant.mass=1", "choose from masses"),
        ("cartpole --set plant.masses=1,-1", "positive number"),
        ("cartpole --set plant.sensor_sd=[1,2]", "list of 4"),
        pytest.param("cartpole --set noise=" + "9" * 400, "too large", id="huge"),
        ("cartpole --set plant.masses", "must look like"),
        ("cartpole --set algorithm.starts=1.5", "a value like"),
        ("cartpole --set env.colour=1", "cannot be made"),
        ("cars --set plant.masses=1", "this package's plants"),
        ("cartpole --algorithm pilco,best", "no algorithm 'best'"),
        ("cartpole --seeds 0-9999 --set noise=1,2", "at most"),
    ],
)
def test_a_mistake_is_refused_before_any_run(arguments, message, command, tmp_path):
    with pytest.raises(ValueError, match=message):
        command("sweep", "--seeds", 0, "--out", tmp_path / "out", *arguments.split())
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('task = "cars"\nseed = 1', "cannot have 'seed', only task, seeds"),
        ('task = "cars"\nseeds = 5', "range"),
        ("task = 3", "task should be a valid string"),
        ('task = "cars"\ntrials = 2.5', "trials should be a valid integer"),
        ("a", "Expected '='"),
    ],
)
def test_a_wrong_plan_is_named(text, message, tmp_path):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(ValueError, match=f"plan.toml: .*{message}"):
        Plan.read(tmp_path / "plan.toml")


def test_a_failure_is_recorded_shown_and_tried_again(plan, command, tmp_path, monkeypatch):
    text = 'task = "mine.py:task"\nmodel = "mine.py:Line"\nseeds = "0-5"\ntrials = 1\n[settings]\n'
    text += "algorithm = {starts = 1, evaluations = 2}\nmodel.fault = ['raise', 'none']\n"
    Path("plan.toml").write_text(text, "utf-8-sig", newline="\r\n")
    monkeypatch.chdir(tmp_path.parent)
    words = "sweep", tmp_path / "plan.toml", "--seeds", 4, "--workers", 1, "--out", tmp_path / "o"
    result = command(*words)
    assert result.exit_code == 1
    assert "model.fault=raise failed: RuntimeError: out of luck" in result.stderr
    assert "Means of 1 seed" in result.stdout
    (record,) = tmp_path.glob("o/*raise/seed-4/failure.txt")
    assert "Traceback" in record.read_text()

    (tmp_path / "marker").touch()
    assert command(*words).exit_code == 0
    assert not record.exists()


def test_another_sweeps_run_is_refused_and_left_as_it_was(plan):
    ((folder, job),) = replace(plan, trials=1).jobs(Path("out")).items()
    assert dict(run_all({folder: job}, workers=1)) == {folder: None}
    ((_, refusal),) = run_all({folder: replace(job, seed=1, trials=2)}, workers=1)
    assert "another seed" in refusal.reason
    assert not (folder / "failure.txt").exists()


def test_a_run_that_kills_its_process_fails_alone(plan):
    jobs = replace(with_faults(plan, "none", "die"), trials=1).jobs(Path("out"))
    (good, bad), outcomes = jobs, dict(run_all(jobs, workers=2))
    assert outcomes[good] is None
    assert "crashed" in (bad / "failure.txt").read_text()


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
def test_the_workers_end_with_the_sweep(plan):
    words = 'sweep mine.py:task --model mine.py:Line --set model.fault="hang" --seeds 0 --out .'
    sweep = subprocess.Popen([*COMMAND, *words.split(), "--workers", "2"], start_new_session=True)
    try:
        while not Path("marker").exists():
            assert sweep.poll() is None
            time.sleep(0.1)
        sweep.terminate()
        (lock,) = Path().glob("*/seed-0/.lock")  # The worker holds it for as long as it lives.
        with FileLock(lock, timeout=10):
            assert sweep.wait() == -signal.SIGTERM
    finally:
        with suppress(ProcessLookupError):
            os.killpg(sweep.pid, signal.SIGKILL)


def test_a_cluster_gives_the_same_runs_though_it_loses_a_worker(plan, tmp_path):
    distributed = pytest.importorskip("distributed")
    plan = replace(with_faults(plan, "die-once", "raise"), seeds=[0, 1])
    local, remote = (plan.jobs(Path(name)) for name in ("local", "remote"))
    expected = dict(run_all(local, workers=1))
    sound = {folder: job for folder, job in remote.items() if "raise" not in str(folder)}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "scratch",
    ) as cluster:
        (tmp_path / "marker").touch()
        outcomes = run_all(sound, scheduler=cluster.scheduler_address)
        assert dict(outcomes) == dict.fromkeys(sound)
        assert not (tmp_path / "marker").exists()
        outcomes = dict(run_all(remote, scheduler=cluster.scheduler_address))
    for here, there in zip(local, remote, strict=True):
        assert digests(here) == digests(there)
        assert bool(expected[here]) == bool(outcomes[there]) == (there / "failure.txt").exists()
