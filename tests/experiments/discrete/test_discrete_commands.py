import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from envs.discrete import dyna_maze
from experiments.benchmarks import discrete as benchmarks
from experiments.benchmarks import discrete_textbook
from experiments.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_learners_on_a_map(tmp_path):
    (tmp_path / "map.txt").write_text("S..\n.#G\n")
    out = tmp_path / "out"
    arguments = ["discrete", tmp_path / "map.txt", "--algorithm", "sarsa,dyna-q", "--out", out]
    table = run(*arguments, "--seeds", 2, "--episodes", 20).stdout
    assert table.splitlines()[2].split()[-2:] == ["0.9025", "0.9025"]
    assert len(pd.read_csv(out / "curves.csv")) == 2 * 2 * 20
    assert {p.name for p in out.glob("*.png")} == {"curves.png", "sarsa.png", "dyna-q.png"}
    with pytest.raises(ValueError, match="is not empty"):
        run(*arguments)


def test_a_continuous_environment_is_discretised(tmp_path):
    run("discrete", "CartPole-v1", "--episodes", 3, "--seeds", 1, "--out", tmp_path)
    curves = pd.read_csv(tmp_path / "curves.csv")
    assert len(curves) == 2 * 3
    assert (curves["return"] == curves["length"]).all()  # the cart-pole pays 1 a step


def test_unknown_names_list_the_choices():
    with pytest.raises(ValueError, match="dyna-maze"):
        run("discrete", "dyna-mace")
    with pytest.raises(ValueError, match="q-learning"):
        run("discrete", "dyna-maze", "--algorithm", "q")


def test_the_benchmark_prints_json_and_skips_missing_peers(monkeypatch):
    monkeypatch.setattr(benchmarks, "find_spec", lambda _: None)
    monkeypatch.setattr(benchmarks, "_learners", list)
    monkeypatch.setattr(benchmarks, "_search", lambda *_: None)
    result = run("bench", "discrete", "--json")
    assert [list(row) for row in json.loads(result.stdout)] == [["name", "peer", "ratio"]]
    assert "Skipped OpenSpiel" in result.stderr


def test_the_textbook_peers_do_the_work_that_they_report():
    assert discrete_textbook.dyna_q(dyna_maze(), 100, 5) == 600
    assert 100 < discrete_textbook.prioritized_sweeping(dyna_maze(), 3000, 5) <= 15_000


def test_structured_learners_on_a_map(tmp_path):
    (tmp_path / "map.txt").write_text("S....\n.#.#.\n.#.#G\n")
    options = ["--seeds", 1, "--episodes", 30, "--out", tmp_path / "out"]
    table = run(
        "discrete", tmp_path / "map.txt", "--algorithm", "hamq,hexq,causal", *options
    ).stdout
    assert [line.split()[-2:] for line in table.splitlines()[1:]] == [["0.7738", "0.7738"]] * 3
    with pytest.raises(ValueError, match="relations only for king-rook"):
        run("discrete", "dyna-maze", "--algorithm", "relational")


def test_relations_in_the_command(tmp_path):
    run(
        "discrete",
        "king-rook",
        "--algorithm",
        "relational",
        "--seeds",
        1,
        "--episodes",
        500,
        "--out",
        tmp_path,
    )
    returns = pd.read_csv(tmp_path / "curves.csv")["return"]
    assert returns[-100:].mean() > returns[:100].mean() + 0.2
