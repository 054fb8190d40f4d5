import hashlib
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pilco
from experiments.simulated_rig import LABORATORIES, TASK, record_trial
from experiments.tasks import TASKS
from pilco.rig import intake
from pilco.rig.task import RigTask

QUICK = TASK.format(seed=3, horizon=8) + "[search]\nstarts = 1\nevaluations = 3\nbumps = 4\n"
RUN = Path("run")


@pytest.fixture
def next_policy(command):
    Path("task.toml").write_text(QUICK)
    for seed, name in enumerate("ab"):
        record_trial(Path(f"{name}.csv"), RUN, seed, index=0, horizon=8)
    return lambda logs: command(f"next task.toml {logs} --out run")


def counts():
    run = pilco.load(RUN)
    return len(run.episodes), len(run.trials)


def test_learning_through_files_gives_the_very_policies_of_learn(next_policy, command):
    for index in range(3):
        record_trial(Path(f"{index}.csv"), RUN, seed=3, index=index, horizon=8)
        assert next_policy(" ".join(f"{k}.csv" for k in range(index + 1)))[0] == 0
    quick = pilco.PILCO(starts=1, evaluations=3, bumps=4)
    direct = replace(TASKS["cartpole"], horizon=8).learn(
        3, trials=3, algorithm=quick, evaluate=None
    )
    for trial, twin in zip(pilco.load(RUN).trials, direct.trials, strict=True):
        assert torch.equal(trial.policy.vector(), twin.policy.vector())
        assert trial.real_cost == twin.real_cost

    assert command("export run --trial 2 --out rig")[0] == 0
    policy, observation = json.loads(Path("rig/policy.json").read_text()), [0.1, 0, -0.2, 0.3]
    act = runpy.run_path("rig/pilco_controller.py")["controller"](policy)
    assert np.abs(act(observation) - direct.trials[1].policy.act(observation)) < 1e-12
    assert (policy["observation"], policy["step"]) == (["x", "v", "omega", "theta"], 0.1)
    assert "from 1 to 3, not 4" in command("export run --trial 4")[0]

    code = "import sys, experiments.cli as c; c.app(['export', 'run'], standalone_mode=False); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_before_any_log_the_export_is_a_gentle_first_trial(command):
    laboratory = LABORATORIES["furuta"]
    Path("task.toml").write_text(laboratory.task_file.format(seed=0, horizon=75))
    assert command("next task.toml --out run")[0] == 0
    gentle = record_trial(Path("a.csv"), RUN, 0, index=0, name="furuta")
    assert gentle.ending != "terminated"
    assert abs(gentle.actions[0]) < 0.6 < 3 < np.abs(gentle.actions).max() <= 6
    assert record_trial(Path("b.csv"), Path(), 0, index=0, name="furuta").ending == "terminated"

    policy = json.loads((RUN / "policy.json").read_text())
    controller = runpy.run_path("run/pilco_controller.py")["controller"]
    with pytest.raises(ValueError, match="must begin within the limits"):
        controller(policy)([2.4, 0])
    with pytest.raises(ValueError, match="copy the one that came with the policy"):
        controller(policy | {"kind": "rbf"})


def test_a_run_follows_the_first_export_and_is_not_set_back_to_it(next_policy):
    next_policy("")
    record_trial(Path("first.csv"), RUN, 0, index=0, horizon=8)
    next_policy("first.csv")
    assert "No log is new" in next_policy("")[2]
    assert json.loads((RUN / "policy.json").read_text())["trial"] == 1


def test_each_log_is_taken_in_once_however_it_is_named(next_policy):
    shutil.copy("a.csv", "copy.csv")
    next_policy("a.csv")
    assert "No log is new" in next_policy("copy.csv run/../a.csv")[2]
    assert counts() == (1, 1)
    next_policy("b.csv")
    next_policy("b.csv a.csv")
    assert counts() == (2, 2)


def test_a_log_that_was_saved_again_or_has_grown_gives_only_what_is_new(next_policy):
    table = pd.read_csv("a.csv")
    table[:5].to_csv("early.csv")
    next_policy("early.csv a.csv")
    table.to_csv("a.csv", sep=";", float_format="%.6g", lineterminator="\r\n")
    pd.concat([table, pd.read_csv("b.csv")]).to_csv("both.csv")
    assert "left out 8 steps that the run had" in next_policy("a.csv both.csv b.csv")[2]
    assert [len(episode) for episode in pilco.load(RUN).episodes] == [4, 4, 8]


def test_a_ledger_of_the_first_release_is_understood(next_policy):
    next_policy("a.csv")
    sha256 = hashlib.sha256(Path("a.csv").read_bytes()).hexdigest()
    (RUN / "logs.json").write_text(f'[{{"file": "../a.csv", "sha256": "{sha256}", "episodes": 1}}]')
    Path("a.csv").write_bytes(Path("a.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert "No log is new" in next_policy("a.csv")[2]
    pd.read_csv("a.csv")[:5].to_csv("a.csv")
    assert "a.csv has changed" in next_policy("a.csv")[0]


def test_a_log_may_be_on_another_drive(next_policy, monkeypatch):
    def relpath(*_):
        raise ValueError("path is on mount 'E:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", relpath)
        assert next_policy("a.csv")[0] == 0
    assert (
        json.loads((RUN / "logs.json").read_text())[0]["file"] == Path("a.csv").resolve().as_posix()
    )


def test_actions_in_other_units_are_refused_before_the_run_begins(next_policy):
    pd.read_csv("a.csv").eval("force = 100 * force").to_csv("b.csv")
    assert "b.csv: the column 'force' reaches" in next_policy("a.csv b.csv")[0]
    assert not RUN.exists()


def test_an_export_is_scored_beside_the_best_and_keeps_the_one_before(next_policy, command):
    next_policy("a.csv")
    first = (RUN / "policy.json").read_bytes()
    messages = next_policy("b.csv")[2]
    assert re.search("Exported: +Trial 2 .* predicted cost .* not yet tried", messages)
    assert re.search("Best so far: Trial 1 .* real cost", messages)
    second = (RUN / "policy.json").read_bytes()
    for _ in range(2):
        command("export run --trial 1")
    kept = sorted(RUN.glob("earlier-exports/*/policy.json"))
    assert [path.read_bytes() for path in [*kept, RUN / "policy.json"]] == [first, second, first]
    assert kept[0].with_name("pilco_controller.py").exists()


def test_a_log_is_not_credited_to_a_policy_that_the_rig_did_not_have(next_policy, command):
    next_policy("a.csv")
    next_policy("b.csv")
    command("export run --trial 1")
    record_trial(Path("c.csv"), RUN, seed=0, index=2, horizon=8)
    next_policy("c.csv")
    assert [trial.real_cost is None for trial in pilco.load(RUN).trials] == [False, True, True]


def test_a_rig_in_degrees_gets_the_same_task_and_a_controller_in_degrees(next_policy):
    text = QUICK + "[[cost]]\nsum = { omega = 1 }\ntarget = 0\nwidth = 4\n"
    Path("radians.toml").write_text(text)
    text = text.replace(
        'time = "t"', 'interval = 0.1\nseparator = "~"\ndegrees = ["omega", "theta"]'
    )
    text = text.replace("a = { mean = 0, sd = 0.1", f"a = {{ mean = 0, sd = {np.degrees(0.1)}")
    Path("task.toml").write_text(text.replace("width = 4", f"width = {np.degrees(4)}"))
    table = pd.read_csv("a.csv", index_col="t")
    table[["omega", "theta"]] *= 180 / np.pi
    table.to_csv("b.csv", sep="~", index=False)
    assert next_policy("b.csv")[0] == 0

    run, plain = pilco.load(RUN), RigTask.read(Path("radians.toml"))
    (episode,), problem = (
        plain.read_log(Path("a.csv")).episodes,
        RigTask.read(Path("task.toml")).problem,
    )
    assert torch.allclose(problem.start.cov, plain.problem.start.cov)
    assert problem.scores(run.episodes).totals == pytest.approx(
        plain.problem.scores([episode]).totals
    )
    act = runpy.run_path("run/pilco_controller.py")["controller"](
        json.loads((RUN / "policy.json").read_text())
    )
    assert act(table.iloc[:, :4]) == pytest.approx(run.policy.act(episode.observations))


def test_the_structure_is_declared_by_name(tmp_path):
    text = QUICK + '[structure]\nvelocities = { theta = "omega" }\nconstants = "x"\ndelay = 1\n'
    (tmp_path / "task.toml").write_text(text)
    known = RigTask.read(tmp_path / "task.toml").problem.structure
    assert (known.velocities, known.constants, known.delay, known.symmetric) == (
        ((3, 2),),
        (0,),
        1,
        None,
    )


def test_a_changed_log_is_refused_and_nothing_is_taken_in(next_policy):
    next_policy("a.csv")
    record_trial(Path("a.csv"), RUN, seed=9, index=0, horizon=8)
    assert "a.csv has changed since the run" in next_policy("b.csv a.csv")[0]
    assert counts() == (1, 1)


@pytest.mark.parametrize("method", ["tell", "update"])
def test_a_stop_halfway_neither_loses_nor_doubles_a_log(next_policy, monkeypatch, method):
    def stop(*_, **__):
        raise OSError("stopped")

    next_policy("a.csv")
    with monkeypatch.context() as patch:
        patch.setattr(pilco.Learner, method, stop)
        assert next_policy("a.csv b.csv")[0] == "Error: stopped"
    next_policy("a.csv b.csv")
    assert counts() == (2, 2)


def test_a_lost_ledger_does_not_double_the_logs(next_policy):
    next_policy("a.csv")
    for content in ["[]", "[{", '[{"file": 1}]']:
        (RUN / "logs.json").write_text(content)
        assert "logs.json is damaged" in next_policy("a.csv")[0]
    (RUN / "logs.json").unlink()
    assert "logs.json is missing" in next_policy("a.csv")[0]


def test_a_misnamed_column_or_too_much_data_leaves_a_way_on(next_policy, monkeypatch):
    Path("task.toml").write_text(QUICK.replace('"t"', '"time"'))
    assert "a.csv, line 1: there is no column 'time'" in next_policy("a.csv")[0]
    Path("task.toml").write_text(QUICK)
    monkeypatch.setattr(intake, "MAX_STEPS", 10)
    assert "from 10 steps, not 16" in next_policy("a.csv b.csv")[0]
    assert next_policy("a.csv")[0] == 0


def test_a_cost_may_weigh_the_action(tmp_path):
    path = tmp_path / "task.toml"
    path.write_text(QUICK + "[[cost]]\nsum = { force = 1 }\ntarget = 0\nwidth = 4\n", "utf-8-sig")
    upright = pilco.Episode([[0, 0, 0, np.pi]] * 9, [4] * 8)
    assert RigTask.read(path).problem.scores([upright]).totals[0] == pytest.approx(
        8 * (1 - np.exp(-0.5))
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("horizon = 8", "horizont = 8", "cannot have 'horizont', only step, horizon"),
        ("horizon = 8", "horizon = 501", "from 1 to 500, not 501"),
        ("step = 0.1", "step = 0,1", "line 2"),
        ("step = 0.1", 'step = "fast"', "step should be a valid number, not 'fast'"),
        ("v = { mean = 0, sd = 0.1 }", "", "start.v is missing"),
        ("sd = 0.1", "sd = -0.1", "start.x.sd should be greater than or equal to 0, not -0.1"),
        ("{ low = -10, high = 10 }", "10", "limits.force must be a table with low, high"),
        ("high = 10", "high = -10", "low < high"),
        ("sin(theta)", "theta", r"cannot have 'theta', only x, v, omega, sin\(theta\)"),
        ("[search]", '[structure]\nconstants = "y"\n[search]', "structure cannot have 'y'"),
        ("width = 0.25", "width = 0", "cost.1.width should be greater than 0"),
        ("starts = 1", 'policy = "pid"', "search.policy should be 'rbf', .*, not 'pid'"),
        ("[search]", "[sensor_noise]\nx = 0.01\n[search]", "sensor_noise.v is missing"),
    ],
)
def test_a_mistake_in_the_task_file_is_named(tmp_path, old, new, message):
    (tmp_path / "task.toml").write_text(QUICK.replace(old, new))
    with pytest.raises(ValueError, match=f"task.toml: .*{message}"):
        RigTask.read(tmp_path / "task.toml")


def test_a_safe_task_exports_only_what_passes_the_gate(next_policy, command):
    def run(room, out):
        limits = f"[limits]\nx = {{ low = {-room}, high = {room} }}"
        Path("task.toml").write_text(QUICK.replace("[limits]", limits) + "[safe]\nrisk = 0.1\n")
        return command(f"next task.toml a.csv --out {out}")

    assert run(100, "wide")[0] == 0
    assert pilco.load("wide").trials[0].details["risk"] < 0.1
    shutil.copytree("wide", "narrow", ignore=shutil.ignore_patterns("*.safetensors", "[lr]*.json"))
    assert run(0.05, "narrow")[0] == 0  # Most starts are outside of it.
    assert pilco.load("narrow").structure.limits == ((0, -0.05, 0.05),)
    assert not Path("narrow/policy.json").exists()
    assert (
        Path("narrow/earlier-exports/1/policy.json").read_text()
        == Path("wide/policy.json").read_text()
    )


def test_a_rig_with_encoders_alone_runs_the_exported_files(command):
    text = LABORATORIES["furuta"].task_file.format(seed=0, horizon=15)
    Path("task.toml").write_text(text + "[search]\nstarts = 1\nevaluations = 3\nbumps = 4\n")
    record_trial(Path("0.csv"), RUN, seed=0, index=0, horizon=20, name="furuta")
    assert command("next task.toml 0.csv --out run")[0] == 0
    assert pilco.load(RUN).structure.hidden == (0, 1)
    record_trial(Path("1.csv"), RUN, seed=0, index=1, horizon=15, name="furuta")
    (episode,) = RigTask.read(Path("task.toml")).read_log(Path("1.csv")).episodes
    act = pilco.load(RUN).policy.episode()
    assert np.allclose([act(x) for x in episode.observations[:-1].numpy()], episode.actions)
