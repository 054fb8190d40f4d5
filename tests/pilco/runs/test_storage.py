import json
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import pilco
from experiments.tasks import TASKS
from pilco.controller import controller
from pilco.runs.storage import Writer

# Written by version 0.1.0. Every later version must open it, so it is never made again.
EXAMPLE = Path(__file__).parents[2] / "data" / "run-format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "run")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "run.json").read_text())
    change(manifest)
    (folder / "run.json").write_text(json.dumps(manifest))


def test_the_example_of_format_1_opens_whole():
    run, expected = pilco.load(EXAMPLE), json.loads((EXAMPLE / "expected.json").read_text())
    assert (run.settings["seed"], run.versions["pilco"]) == (0, "0.1.0")
    for episode, saved in zip(run.episodes, expected["episodes"], strict=True):
        assert episode.observations.tolist() == saved["observations"]
        assert episode.actions.tolist() == saved["actions"]
    for trial, saved in zip(run.trials, expected["trials"], strict=True):
        assert np.allclose(trial.policy.act(expected["observations"]), saved["actions"], 0, 1e-8)
        assert trial.prediction.mean().item() == pytest.approx(saved["mean_prediction"])
        assert run.experience(trial) == saved["experience"]
        for name in ("predicted_cost", "real_cost", "success_rate"):
            assert getattr(trial, name) == saved[name]


def test_what_is_saved_comes_back(tmp_path):
    run = pilco.load(EXAMPLE)
    frame = run.policy.frame
    linear = pilco.LinearPolicy.fresh(frame, frame.origin[None], np.random.default_rng(0))
    run.trials.append(replace(run.trials[0], policy=linear, details={"note": [1, "two"]}))
    run.trials.append(replace(run.trials[0], policy=None))
    writer = Writer(tmp_path)
    writer.save(run)
    writer.close()
    loaded = pilco.load(tmp_path)
    assert (loaded.settings, loaded.versions) == (run.settings, run.versions)
    for trial, twin in zip(loaded.trials, run.trials, strict=True):
        assert (trial.policy and trial.policy.export()) == (twin.policy and twin.policy.export())
        assert torch.equal(trial.prediction, twin.prediction)
        for name in {field.name for field in fields(trial)} - {"policy", "prediction"}:
            assert getattr(trial, name) == getattr(twin, name)


@pytest.mark.parametrize("name", ["run.json", "episode-001.safetensors", "trial-000.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "empty", "halved", "overwritten"])
def test_a_damaged_file_is_named(folder, name, damage):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    left = {"empty": b"", "halved": content[: len(content) // 2]}
    if damage != "missing":
        (folder / name).write_bytes(left.get(damage, content[:-4] + b"\xff" * 4))
    with pytest.raises((ValueError, FileNotFoundError), match=name):
        pilco.load(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.pop("trials"),
        lambda manifest: manifest.update(format="one"),
        lambda manifest: manifest.update(episodes=[1]),
        lambda manifest: manifest["episodes"].pop(),
        lambda manifest: manifest["settings"].pop("problem"),
        lambda manifest: manifest["trials"][0].update(policy="linear"),
    ],
)
def test_a_manifest_that_makes_no_sense_is_named(folder, change):
    edit_manifest(folder, change)
    with pytest.raises(ValueError, match="run.json is damaged"):
        pilco.load(folder)


def test_a_run_from_a_newer_version_asks_for_an_upgrade(folder):
    edit_manifest(folder, lambda manifest: manifest.update(format=3, trials="anything"))
    with pytest.raises(ValueError, match="run.json has .*upgrade"):
        pilco.load(folder)


def test_episodes_without_a_manifest_are_not_overwritten(folder):
    (folder / "run.json").unlink()
    problem = pilco.Problem(pilco.SaturatingCost([0]), [0], [-1], [1], horizon=1)
    with pytest.raises(FileNotFoundError, match="run.json is missing"):
        pilco.Learner(problem, out=folder, resume=True)


def test_a_run_has_one_writer_at_a_time_and_any_number_of_readers(folder):
    writer = Writer(folder)
    with pytest.raises(BlockingIOError, match="another learner is writing"):
        Writer(folder)
    assert len(pilco.load(folder).trials) == 2
    writer.close()
    Writer(folder).close()


def test_the_lock_holds_between_processes_and_dies_with_its_own(folder):
    script = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]): input('locked\\n')"
    command, pipe = [sys.executable, "-c", script, folder / ".lock"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as other:
        other.stdout.readline()
        with pytest.raises(BlockingIOError):
            Writer(folder)
        other.kill()
    Writer(folder).close()


@pytest.mark.parametrize("kind", ["planner", "fallback", "repeat"])
def test_each_kind_of_format_1_acts_the_same_before_and_after_it_is_migrated(kind, tmp_path):
    kinds = EXAMPLE.with_name("run-format-1-kinds")
    expected = json.loads((kinds / "expected.json").read_text())[kind]
    writer = Writer(shutil.copytree(kinds / kind, tmp_path / kind))
    writer.save(writer.resume())
    writer.close()
    assert json.loads((tmp_path / kind / "run.json").read_text())["format"] == 2
    for run in map(pilco.load, [kinds / kind, tmp_path / kind]):
        observations = run.episodes[0].observations[:3].numpy()
        assert np.allclose([*map(run.policy.act, observations)], expected["actions"], 0, 1e-5)
        assert run.experience(run.trials[0]) == expected["experience"]
        act = run.policy.episode()
        assert (act(observations[0]) == act(observations[1])).all() == (kind == "repeat")
        if "export" in expected:
            assert np.allclose(controller(expected["export"])(observations), expected["actions"])


def test_a_run_of_format_1_goes_on_and_gives_its_model(folder):
    task = replace(TASKS["pendulum"], horizon=5, succeeded=None)
    assert pilco.load(folder).model.predict(torch.zeros(1, 4).double())[0].shape == (1, 2)
    algorithm = pilco.PILCO(bumps=3, starts=1, evaluations=5)
    task.learn(algorithm=algorithm, trials=3, out=folder, resume=True)
    run = pilco.load(folder)
    assert [run.experience(trial) for trial in run.trials] == [0.5, 1, 1.5]
