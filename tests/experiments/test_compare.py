import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pilco
from experiments.plots.curves import plot_curves
from experiments.results.reading import read_results, trial_rows
from experiments.results.statistics import by_seed, mean_with_interval, summarise
from experiments.results.writing import as_csv, as_latex, readable

CLEAN = "method,seed,experience,success\nA,0,4,0.25\nA,0,8,0.5\nA,1,4,0.75\nA,1,8,1\n"


def read(folder, text, encoding="utf-8"):
    (folder / "other.csv").write_text(text, encoding)
    return read_results([folder / "other.csv"])


def test_runs_and_a_csv_file_share_a_table(command, saved_run):
    for seed, rates in enumerate([[0.2, 0.6], [0.4, 1.0], [0.9]]):
        saved_run(f"sweep/ours/seed-{seed}", rates, seed=seed)
    Path("sweep/ours/seed-3").mkdir()
    Path("sweep/ours/seed-3/failure.txt").touch()
    Path("other.csv").write_text(CLEAN)
    result = command("compare", "sweep", "sweep/ours/seed-0", "other.csv", "--format", "csv")
    table = pd.read_csv(io.StringIO(result.stdout), index_col="method")
    columns = ["seeds", "failed", "experience", "mean", "worst"]
    assert table.loc["ours", columns].tolist() == pytest.approx([3, 1, 8, 2.5 / 3, 0.6], 1e-5)
    assert table.loc["A", columns].tolist() == [2, 0, 8, 0.75, 0.5]
    assert "from 1 to 2 trials" in result.stderr
    written = {path.suffix for path in Path("runs/compare-1").iterdir()}
    assert written == {".csv", ".tex", ".pdf", ".png"}

    shown = command("compare", "sweep", "--metric", "cost", "--at", 5, "--label", "[red]new").stdout
    assert "[red]new" in shown
    assert " 5 " in shown


def test_runs_of_different_kinds_are_not_averaged(saved_run, tmp_path):
    saved_run(tmp_path / "seed-0", [0.5])
    saved_run(tmp_path / "seed-1", [0.5], seed=1, notes={"task": "another"})
    with pytest.raises(ValueError, match="more than their seed"):
        read_results([tmp_path])


def test_runs_on_different_problems_are_not_averaged(saved_run, tmp_path):
    for seed, task in enumerate(["cartpole", "cartpole-balance"]):
        saved_run(tmp_path / f"seed-{seed}", [0.5], task, seed, notes={"by": "me"})
    with pytest.raises(ValueError, match="more than their seed"):
        read_results([tmp_path])


@pytest.mark.parametrize(
    ("shift", "scale", "environment", "message"),
    [
        (0, 1, {"g": 3.0}, "problem.environment.g is 10.0 and 3.0"),
        (1, 1, {}, "entry 1 starts at .* and at (1|0.9)"),
        (0, 2.5, {}, "entry 1 starts at .* ± 2"),
    ],
)
def test_runs_whose_plants_or_starts_differ_are_not_averaged(
    shift, scale, environment, message, saved_run, tmp_path
):
    saved_run(tmp_path / "seed-0", [0.5])
    manifest, rng = json.loads((tmp_path / "seed-0/run.json").read_text()), np.random.default_rng(0)

    def save(seed, samples, environment):
        problem = {"start": {"samples": samples.tolist()}, "environment": {"g": 10.0} | environment}
        manifest["settings"]["problem"] |= problem
        (tmp_path / f"seed-{seed}").mkdir(exist_ok=True)
        (tmp_path / f"seed-{seed}/run.json").write_text(json.dumps(manifest))

    for seed in range(20):
        save(seed, rng.normal(size=(256, 2)), {})
    assert len(read_results([tmp_path])) == 20
    save(20, rng.normal([0, shift], [1, scale], (256, 2)), environment)
    with pytest.raises(ValueError, match=f"seed-20 differ in more than their seed.*{message}"):
        read_results([tmp_path])


def test_runs_of_different_versions_are_averaged_unless_a_setting_differs(saved_run, tmp_path):
    saved_run(tmp_path / "seed-0", [0.5])
    text = (tmp_path / "seed-0/run.json").read_text()

    def save(seed, **options):
        manifest = json.loads(text)
        manifest["settings"]["algorithm"] |= options
        manifest["settings"]["problem"]["structure"]["new"] = None
        (tmp_path / f"seed-{seed}").mkdir(exist_ok=True)
        (tmp_path / f"seed-{seed}/run.json").write_text(json.dumps(manifest))

    save(1, rounds=3)
    assert len(read_results([tmp_path])) == 2
    save(2, rounds=4)
    with pytest.raises(ValueError, match="seed-1 and .*seed-2 .* algorithm.rounds is 3 and 4"):
        read_results([tmp_path])
    save(2, part={"kind": "Other"})
    with pytest.raises(ValueError, match="algorithm.part.kind is .Other. and absent"):
        read_results([tmp_path])


def test_the_manifest_alone_gives_the_numbers_of_the_run(saved_run, tmp_path):
    for seed in range(2):  # Each estimates its own start, and holds an action for five steps.
        saved_run(tmp_path / f"seed-{seed}", [0.5, 1], "MountainCarContinuous-v0", seed)
    run, table = pilco.load(tmp_path / "seed-0"), read_results([tmp_path], "cost")
    expected = [[run.experience(t), run.experience_unit, t.real_cost] for t in run.trials]
    for rows in (table[:2], trial_rows(run)):
        assert rows[["experience", "unit", "cost"]].to_numpy().tolist() == expected

    (tmp_path / "other.csv").write_text(CLEAN)
    code = "import sys, experiments.cli as c; "
    code += "c.app(['compare', '.', 'other.csv'], standalone_mode=False); "
    code += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)

    for text, message in [('{"format": 3}', "upgrade"), ('{"format": 1}', "damaged")]:
        (tmp_path / "seed-1/run.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            read_results([tmp_path])


def test_no_result_passes_for_a_later_one(command):
    Path("other.csv").write_text(CLEAN + "A,0,12,\nA,1,12,\n")
    assert summarise(read_results([Path("other.csv")]), "success")["experience"].tolist() == [8]
    assert "A ends at 8 s" in command("compare", "other.csv", "--at", 12).stderr


def test_a_seed_counts_with_its_latest_policy_and_never_with_a_later_one():
    rows = pd.DataFrame({"seed": [0, 0, 1, 1], "experience": [1, 4, 2, 3], "cost": [8, 2, 6, 4]})
    assert mean_with_interval(by_seed(rows, "cost"), "cost")["mean"].to_dict() == {2: 7, 3: 6, 4: 3}
    assert mean_with_interval(by_seed(rows, "cost", [1.5]), "cost").isna().all(axis=None)


@pytest.mark.parametrize("seeds", [2, 5, 20, 50])
@pytest.mark.parametrize(
    ("rates", "shares"),
    [
        ([0.99], [1]),
        ([0.5], [1]),
        ([0, 1], [0.06, 0.94]),
        ([0, 0.6, 0.99], [0.1, 0.15, 0.75]),
        (np.linspace(0, 1, 10), [0.1] * 10),
    ],
    ids=["all good", "all alike", "rare failures", "three kinds", "even"],
)
def test_intervals_cover_the_true_success_rate(rates, shares, seeds):
    rng, sweeps, truth = np.random.default_rng(0), 300, np.dot(rates, shares)
    measured = rng.binomial(100, rng.choice(rates, (sweeps, seeds), p=shares)) / 100
    table = mean_with_interval(pd.DataFrame(measured), "success")
    assert ((table["low"] <= truth) & (truth <= table["high"])).mean() >= 0.95


@pytest.mark.parametrize(("good", "seeds"), [(2, 2), (0, 5), (17, 20), (50, 50), (1500, 3000)])
def test_seeds_that_always_or_never_succeed_get_the_exact_binomial_interval(good, seeds):
    table = mean_with_interval(pd.DataFrame([1.0 * (np.arange(seeds) < good)]), "success")
    exact = stats.binomtest(good, seeds).proportion_ci()
    assert table.loc[0, ["low", "high"]].tolist() == pytest.approx(exact, abs=0.01)


def test_intervals_cover_the_true_cost_from_three_seeds():
    costs = pd.DataFrame(np.random.default_rng(0).normal(8, 2, (2000, 3)))
    table = mean_with_interval(costs, "cost")
    assert ((table["low"] < 8) & (table["high"] > 8)).mean() == pytest.approx(0.95, abs=0.015)
    assert mean_with_interval(costs[[0]], "cost")["low"].isna().all()


def test_a_csv_file_from_a_spreadsheet_reads_like_a_clean_one(tmp_path):
    rows = CLEAN.replace(",", "; ").replace(".", ",").title().replace("\n", "\r\n\r\n")
    assert read(tmp_path, rows, "utf-8-sig").equals(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "A,2,4,80\n", "line 6: success must be a share"),
        (CLEAN + "A,1,8,0\n", "line 6: an earlier line"),
        (CLEAN + ",2,4,1\n", "line 6: the method"),
        (CLEAN + "A,2,-4,1\n", "line 6: the experience"),
        (CLEAN + "A,2,4,good\n", "line 6: the column 'success'"),
        (CLEAN.replace("seed", "run"), "no column 'seed'"),
    ],
)
def test_a_wrong_csv_file_is_refused_with_the_place(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"other.csv: .*{message}"):
        read(tmp_path, text)


def test_names_that_are_not_utf8_are_refused_and_never_merged(tmp_path):
    text = CLEAN.replace("A,0", "Müller,0").replace("A,1", "Möller,1")
    assert read(tmp_path, text)["method"].nunique() == 2
    with pytest.raises(ValueError, match="line 2: the method's name is not UTF-8"):
        read(tmp_path, text, "cp1252")


def test_names_stay_text(tmp_path):
    name = r"_a & $\oops{$"
    table = read(tmp_path, CLEAN.replace("A,0", "=1+1,0").replace("A,1", f"{name},1"))
    summary = summarise(table, "success")
    assert as_csv(summary).splitlines()[1].startswith("'=1+1,")
    latex = as_latex(readable(summary, "success", "s"))
    assert r"{\_a \& \$\textbackslash{}oops\{\$}" in latex
    assert r"{50.0\%}" in latex
    assert "Failed" not in latex
    ax = Figure().subplots()
    plot_curves(ax, table)
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[1].get_text() == f"{name} (1 seed)"
