import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from experiments.figures import comparisons, experience, learned
from experiments.figures.balance import discrete_balance
from experiments.figures.catalogue import FIGURES, Computed
from experiments.figures.layouts import NothingToDraw
from experiments.figures.tables import TABLES, read_sources, read_table
from experiments.style import paper


def test_each_committed_table_is_drawn_and_says_where_it_came_from():
    tables = {table for figure in FIGURES.values() for table in figure.tables}
    needed = {table.file for table in tables if isinstance(table, Computed)}
    assert needed <= {path.name for path in TABLES.iterdir()} <= {table.file for table in tables}
    for path in TABLES.iterdir():
        assert read_sources(path)
        assert all(source.keys() >= {"command", "seeds", "commit"} for source in read_sources(path))


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_drawn_from_its_tables_and_is_in_the_gallery(name):
    assert re.search(rf"\({name}\.(png|gif)\)", (TABLES.parent / "README.md").read_text("utf-8"))
    paths = [path for table in FIGURES[name].tables if (path := TABLES / table.file).exists()]
    if not paths:
        pytest.skip("it has no table")
    with paper():
        try:
            FIGURES[name].draw(figure := Figure(), table=pd.concat(map(read_table, paths)))
        except NothingToDraw as reason:
            pytest.skip(str(reason))
    assert any(ax.has_data() for ax in figure.axes)


def test_recomputing_gives_the_committed_table(command):
    command("figures", "moment-matching", "--recompute", "--out", "new")
    table = read_table(Path("new/tables/moment-matching.csv"))
    pd.testing.assert_frame_equal(table, read_table(TABLES / "moment-matching.csv"), atol=1e-4)
    matched, sampled = (table[table["curve"] == f"{k} mean and sd"] for k in ("matched", "sampled"))
    assert matched[["x", "y"]].to_numpy() == pytest.approx(sampled[["x", "y"]].to_numpy(), abs=0.01)
    assert b"/FontFile2" in Path("new/moment-matching.pdf").read_bytes()


def test_the_discrete_learners_repeat_their_committed_start():
    fresh, table = discrete_balance([100], [4]), read_table(TABLES / "balance.csv")
    assert len(fresh.merge(table)) == len(fresh) == 4


def test_tables_take_the_finished_runs_and_name_the_others(command, saved_run):
    for seed, rates in enumerate([[0.1, 0.5], [0.3, 0.7], [0.9]]):
        saved_run(f"runs/cars/safe/seed-{seed}", rates, "cars", seed)
    Path("runs/cars/safe/COMMIT").write_text("abc1234\n")
    Path("none").mkdir()
    result = command("figures", "safe-paths", "safe-risk", "--runs", "runs", "--tables", "none")
    assert "unfinished: seeds 2" in result.stderr
    path = Path("figures/tables/learning-cars.csv")
    assert read_table(path)["success"].tolist() == [0.1, 0.5, 0.3, 0.7]
    (source,) = read_sources(path)
    assert (source["seeds"], source["unfinished"], source["commit"]) == ("0-1", "2", "abc1234")
    assert Path("figures/safe-paths.png").exists()


def test_a_table_keeps_the_algorithms_whose_runs_are_gone(command, saved_run):
    def update():
        return command("figures", "success", "--runs", "runs", "--tables", "figures/tables")

    Path("figures/tables").mkdir(parents=True)
    for name in ("classic/seed-0", "pilco/seed-0", "pilco/seed-1"):
        saved_run(f"runs/pendulum/{name}", [0.1], seed=int(name[-1]))
    update()
    shutil.rmtree("runs")
    saved_run("runs/pendulum/pilco/seed-7", [0.9], seed=7)
    assert "seeds of pilco fall from 2 to 1" in " ".join(update().stderr.split())
    path = Path("figures/tables/learning-pendulum.csv")
    rows = read_table(path)[["method", "seed", "success"]].to_numpy().tolist()
    assert rows == [["classic", 0, 0.1], ["pilco", 7, 0.9]]
    assert [source["seeds"] for source in read_sources(path)] == ["0", "7"]
    before = path.read_bytes()
    update()
    assert path.read_bytes() == before


def results(method, rates, task="cartpole"):
    rows = pd.DataFrame({"trial": range(1, len(rates) + 1), "success": rates})
    return rows.assign(experience=4 * rows["trial"], method=method, task=task, seed=0, unit="s")


def test_the_experience_is_the_first_that_reaches_the_goal_or_else_the_last():
    table = pd.concat([results("pilco", [0.5, 0.92, 1]), results("classic", [0, 0.4, 0.3])])
    experience.to_success(figure := Figure(), table)
    notes = [text.get_text() for text in figure.axes[0].texts]
    assert notes == ["92% at 8 s, 1 seed", "30% at 12 s, 1 seed"]
    assert [line.get_marker() for line in figure.axes[0].lines[:2]] == ["o", ">"]


def test_an_ablation_stands_beside_the_algorithm_that_it_changes():
    methods = "classic", "gp", "no-margin", "no-symmetry", "pilco"
    table = pd.concat(results(name, [0.5] * (1 + (name != "no-margin"))) for name in methods)
    comparisons.ablations(figure := Figure(), table)
    shown = [[text.get_text().split()[0] for text in ax.get_yticklabels()] for ax in figure.axes]
    assert shown == [["pilco", "gp", "no-margin"], ["gp", "no-symmetry"]]
    assert [ax.get_title().split()[2] for ax in figure.axes] == ["4", "8"]
    with pytest.raises(NothingToDraw):
        comparisons.ablations(Figure(), results("pilco", [1]))


def test_recomputing_learns_only_the_missing_runs(saved_run, tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr(learned, "run_all", lambda jobs: asked.update(jobs) or [])
    saved_run(tmp_path / "pendulum/pilco/seed-5", [0.5], seed=5)
    table = pd.DataFrame({"task": "pendulum", "method": "pilco", "seed": [5, 6], "trial": 1})
    learned.learn_missing(table, tmp_path)
    assert [(path.name, job.trials) for path, job in asked.items()] == [("seed-6", 1)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("best", "no figure 'best'"),
        ("--tables absent", "no folder absent"),
        ("--runs .", "has no runs"),
    ],
)
def test_a_mistake_is_named(words, message, command):
    with pytest.raises(ValueError, match=message):
        command("figures", *words.split())
