import re
from dataclasses import replace
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import pilco
from experiments.plots import pictures as learn_pictures
from experiments.plots.learning import plot_costs
from experiments.report.pictures import draw_predictions
from experiments.tasks import TASKS

SAVED = Path(__file__).parents[1] / "data/run-format-1"


def pictures(path):
    sources = re.findall(r'(?:src|href)="([^;"]*)', Path(path).read_text("utf-8"))
    return [source.removeprefix("data:image/") for source in sources]


def test_a_report_holds_its_pictures_and_keeps_names_as_text(command, saved_run):
    saved_run("run", [0.25, 0.9], notes={"task": "pendulum", "algorithm": "<script>"})
    command("report", "run")
    assert pictures("run/report.html") == ["png", "gif", "png"]
    page = Path("run/report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "<td>25%</td>" in page
    with pytest.raises(ValueError, match="must name an .html file"):
        command("report", "run", "--out", "run/run.json")


def test_a_gp_is_diagnosed_without_the_task(command):
    command("report", SAVED, "--out", "page.html")
    assert pictures("page.html") == ["png", "png", "png"]
    assert "A calibrated model" in Path("page.html").read_text("utf-8")


def test_a_rigs_entries_have_the_names_of_its_columns(saved_run, tmp_path):
    columns = {"time": "t", "state": ["spin", r"$\oops$"], "action": ["torque"]}
    figure = draw_predictions(saved_run(tmp_path, [0, 0], notes={"columns": columns}))
    figure.draw_without_rendering()
    assert [ax.get_ylabel() for ax in figure.axes] == ["spin", r"\$\oops\$"]


def test_a_planner_whose_model_was_not_saved_gets_a_report(command, still):
    task, mpc = replace(TASKS["pendulum"], horizon=2), pilco.MPC(evaluations=1)
    task.learn(
        trials=1, algorithm=mpc, model=still, evaluate=None, notes={"task": "pendulum"}, out="run"
    )
    command("report", "run")
    assert pictures("run/report.html") == ["png"]


def test_a_films_prediction_keeps_time_with_held_actions(still, tmp_path, monkeypatch):
    task, films = TASKS["pendulum"], []
    quick = pilco.PILCO(starts=1, evaluations=1, propagator=pilco.Particles(8))
    run = task.learn(trials=1, algorithm=quick, model=still, evaluate=None, repeat=10)
    monkeypatch.setattr(learn_pictures, "save_animation", lambda *given: films.append(given))
    learn_pictures.save_pictures(task, run, tmp_path)
    ((_, states, prediction, _),) = films
    assert len(states) == prediction.shape[1] == 40


def test_a_flat_cost_is_drawn_clear_of_the_edge():
    run, ax = pilco.load(SAVED), Figure().subplots()
    run.trials = [replace(trial, predicted_cost=40, real_cost=40) for trial in run.trials]
    plot_costs(ax, run)
    low, high = ax.get_ylim()
    assert low <= 0
    assert high > 41


def test_a_report_gives_the_structure_and_the_mechanisms_equations(command):
    quick = pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=1, plans=0, practice=0)
    notes = {"columns": {"time": "t", "state": ["spin", "<b>"], "action": ["torque"]}}
    TASKS["pendulum"].learn(trials=1, algorithm=quick, evaluate=None, notes=notes, out="run")
    command("report", "run")
    page = Path("run/report.html").read_text("utf-8")
    assert "<li>spin is the velocity of &lt;b&gt;</li>" in page
    inertia = re.search(r"T = ([\d.]+) &lt;b&gt;′²", page)[1]
    assert float(inertia) == pytest.approx(1 / 6, rel=0.1)  # half of a rod's, about its end
    assert "<b>" not in page
