import json
from pathlib import Path

import pytest

from experiments.benchmarks import process
from experiments.benchmarks.sizes import commands, timing
from experiments.benchmarks.sizes.case import Case
from experiments.cli import app


def test_only_warm_calls_are_timed(monkeypatch):
    spent = [0.0]

    def prepare(size):
        assert not any(Path().iterdir())
        Path("input").touch()
        spent.append(1000)
        return lambda: spent.append(size + 100 * (len(spent) == 2))

    monkeypatch.setattr(timing.time, "process_time", lambda: sum(spent))
    assert timing.measure(Case("f", "rows", 3, prepare)) == ("f", "rows", 3, 3, 30)


def test_cases_are_chosen_by_name_and_printed(command):
    (row,) = json.loads(command("bench", "sizes", "pilco export", "--json").stdout)
    assert list(row) == ["name", "unit", "size", "seconds", "tenfold_seconds"]
    table = command("bench", "sizes", "pilco export").stdout.splitlines()
    assert table[2].startswith("| `pilco export` | 4 trials |")
    assert [line.count("|") for line in table] == [6, 6, 6]
    with pytest.raises(ValueError, match="no case has 'exprot'"):
        command("bench", "sizes", "exprot")


def test_every_command_is_timed():
    names = {each.name or each.callback.__name__ for each in app.registered_commands}
    assert {case.name.split()[1] for case in commands.cases(app)} == names
    assert {line.split()[0] for line in process.STARTS.values()} == names | {"--help"}
