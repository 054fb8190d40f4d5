import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import pilco
from experiments.cli import main
from experiments.sweep import parse_seeds

CASE = Path(__file__).parents[1] / "data/toolbox/pendulum_120.json"
TASK = """
from dataclasses import replace
from envs import PLANTS
from experiments.tasks import swing_up

task = swing_up(replace(PLANTS["pendulum"], steps=4), radius=0.2, trials=2)
"""


@pytest.fixture
def task(tmp_path, monkeypatch):
    """A task that is too short to be learned, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(TASK)
    return f"{tmp_path / 'mine.py'}:task"


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("[!.]*.*")}


def test_help_does_not_import_torch():
    code = "import sys, experiments.cli as c; c.app(['--help'], standalone_mode=False); "
    code += "assert not {'torch', 'numba', 'pandas', 'matplotlib'} & set(sys.modules)"
    assert "learn" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_pilco_imports_beside_a_users_own_envs(tmp_path):
    (tmp_path / "envs.py").write_text("raise ImportError")
    assert subprocess.run([sys.executable, "-c", "import pilco"], cwd=tmp_path).returncode == 0


def test_learn_reports_draws_saves_and_never_overwrites(task, command):
    shown, folder = command("learn", task, "--algorithm", "classic").stderr, "runs/task-classic-1"
    for word in ("experience", "predicted cost", "real cost", "success"):
        assert all(word in line for line in shown.splitlines()[1:3])
    assert "Not learned" in shown
    assert Image.open(f"{folder}/episode.gif").n_frames == 4
    assert Image.open(f"{folder}/learning-curve.png").width > 1000
    assert len(pilco.load(folder).trials) == 2

    before = stamps(folder)
    with pytest.raises(FileExistsError):
        command("learn", task, "--out", folder)
    command("learn", task, "--algorithm", "classic", "--out", folder, "--resume")
    assert stamps(folder) == before


def test_a_sweep_skips_finished_runs_and_outlives_a_failed_one(task, command):
    arguments = "sweep", task, "--algorithm", "classic", "--trials", 1, "--out", "sweep", "--seeds"
    assert command(*arguments, "0-1", "--workers", 2).exit_code == 0
    before = stamps("sweep/seed-0")
    Path("sweep/seed-1/run.json").write_text("{")
    result = command(*arguments, "0-2", "--workers", 1)
    assert result.exit_code == 1
    assert "Seed 1 failed" in result.stderr
    assert "Means of 2 seeds" in result.stdout
    assert stamps("sweep/seed-0") == before

    command("learn", task, "--algorithm", "classic", "--trials", 1, "--out", "alone")
    assert pilco.load("alone").policy.vector().equal(pilco.load("sweep/seed-0").policy.vector())


def test_seeds():
    assert parse_seeds("3, 0-1,1") == [0, 1, 3]
    for text in ("", "3-1", "a", "-1", "0-99999999999"):
        with pytest.raises(ValueError, match="seeds"):
            parse_seeds(text)


def test_bench_rollout_prints_json(command):
    printed = json.loads(command("bench", "rollout", CASE, "--json").stdout)
    expected = json.loads(CASE.read_text())["expected"]
    assert printed["value"] == pytest.approx(expected["value"])
    assert printed["gradient"].keys() == expected["gradient"].keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn carpole", "no task 'carpole'"),
        ("learn cartpole --algorithm best", "no algorithm 'best'"),
        ("learn missing.py:task", "a file that exists"),
        ("bench rollout mine.py", "not a rollout case"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, task, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pilco", *arguments.split()])
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        main()


def test_a_fault_in_a_users_file_keeps_its_traceback(task, monkeypatch):
    Path("faulty.py").write_text("int('one')")
    monkeypatch.setattr(sys, "argv", ["pilco", "learn", "faulty.py:task"])
    with pytest.raises(ValueError, match="invalid literal"):
        main()
