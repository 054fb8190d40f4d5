import json
import re
from pathlib import Path

import pandas as pd
import pytest

import pilco
from experiments.simulated_rig import record_trial

FLAGS = "--time t --state x,theta --angle theta --derive x --action force --step 0.1"


@pytest.fixture
def quick_model(monkeypatch):
    monkeypatch.setattr(pilco.PILCO, "default_model", lambda _: pilco.GP())
    monkeypatch.setattr("pilco.logs.assessment.SHORT", 0)


def test_json_is_all_that_stdout_holds(command, quick_model):
    record_trial(Path("log.csv"), Path(), seed=0, index=0)
    Path("log.csv").write_text(Path("log.csv").read_text() + "4.1,0,0,0,NaN,0\n")
    code, printed, messages = command(f"fit log.csv {FLAGS} --json")
    result = json.loads(printed)
    assert code == 0
    assert list(result) == ["transitions", "r2", "coverage"]
    assert result["transitions"] == 39
    assert list(result["r2"]) == list(result["coverage"]) == ["x", "theta", "x_velocity"]
    assert "dropped 1 row with an empty or NaN cell" in messages
    assert Path("log-fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_report_ranks_inputs_and_compares_with_a_line(command):
    for seed in range(3):
        record_trial(log := Path(f"{seed}.csv"), Path(), seed, index=0)
        log.write_text(log.read_text().replace("omega", r"$\nonsense$"))  # It is not TeX.
    flags = r"--time t --state x,v,$\nonsense$,theta --angle theta --action force --step 0.1"
    code, printed, _ = command(f"fit 0.csv 1.csv 2.csv {flags} --plot all.pdf")
    rows = {line.split()[0]: line.split() for line in printed.splitlines()}
    assert code == 0
    assert (rows["x"][4], rows["v"][4]) == ("v", "force")
    assert r"$\nonsense$" in printed.partition("beats a straight line on")[2].splitlines()[0]
    assert Path("all.pdf").exists()


def test_the_report_gives_the_delay_the_friction_and_the_noise_of_a_rig(command):
    record_trial(Path("log.csv"), Path(), seed=1, index=0, name="cartpole-rig")
    flags = "--time t --state x,theta --angle theta --action force --step 0.05"
    printed = command(f"fit log.csv {flags}")[1]

    def number(pattern):
        return float(re.search(pattern.replace("#", r"([\d.e-]+)"), printed)[1])

    assert number("delay is about # ms") == pytest.approx(30 + 10, abs=4)  # with the drive's lag
    assert number(r"# sign\(x′\)") == pytest.approx(0.5, rel=0.4)
    assert number(r"sensor noise \S+ #[;.]") == pytest.approx(4.4e-4, rel=0.6)  # a count / √12
    assert number(r"after 0.5 s is\n  in x #") < 0.05


def test_bad_input_gets_one_line(command):
    record_trial(Path("log.csv"), Path(), seed=0, index=0, horizon=5)
    assert command(f"fit log.csv {FLAGS}") == (
        "Error: log.csv: too few rows: up to line 7 the column 't' covers 4 steps of 0.1 s "
        "instead of at least 12",
        "",
        "",
    )
    assert "No such file or directory: 'other.csv'" in command(f"fit other.csv {FLAGS}")[0]


def test_a_log_counts_once_and_the_picture_is_where_it_is_said_to_be(command, quick_model):
    record_trial(Path("log.csv"), Path(), seed=0, index=0, horizon=20)
    Path("copy.csv").write_bytes(Path("log.csv").read_bytes().replace(b"\n", b"\r\n"))
    _, printed, messages = command(f"fit log.csv copy.csv log.csv {FLAGS} --json --plot new/fit")
    assert json.loads(printed)["transitions"] == 19
    assert messages.count("left out 19 steps that an earlier log has") == 2
    assert Path(messages.partition("Picture: ")[2].strip()).is_file()


def test_an_interval_degrees_and_a_separator_give_the_scores_of_the_plain_log(command, quick_model):
    record_trial(Path("log.csv"), Path(), seed=0, index=0, horizon=20)
    table = pd.read_csv("log.csv", index_col="t").eval("theta = theta * 57.29577951308232")
    table.to_csv("other.csv", sep="~", index=False)
    flags = FLAGS.replace("--time t", "--separator ~ --json")
    assert "--interval" in command(f"fit other.csv {flags}")[0]
    assert "--degrees theta" in command(f"fit other.csv {flags} --interval 0.1")[0]
    other = json.loads(command(f"fit other.csv {flags} --interval 0.1 --degrees theta")[1])
    assert other["r2"] == pytest.approx(
        json.loads(command(f"fit log.csv {FLAGS} --json")[1])["r2"], abs=0.01
    )
