"""Damaged files give a result or a clear error. Set FUZZ_ROUNDS to search for longer."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import pilco
from experiments.results.reading import read_results
from experiments.results.statistics import summarise
from experiments.simulated_rig import TASK
from experiments.sweep import Plan
from pilco.logs import Columns, read_log
from pilco.rig import intake
from pilco.rig.task import RigTask
from pilco.runs.manifest import read_manifest

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t |\n\r\0#:.-[]{}=\xff"),
    *b"nan inf NaN 1e308 -1e-320 0 -1 2.5 true null [] {} [[1]] 12:00:00 1979-05-27".split(),
    *(b'"x"', b'""', b"", b"9" * 400, b"[" * 2000, b"a." * 2000),
]
TABLE = pd.DataFrame(
    {"t": np.arange(30) / 10, "x": np.sin(np.arange(30) / 3), "u": 1.0, "episode": 1}
)
CLOCKED = TABLE.assign(t=pd.to_datetime(TABLE["t"], unit="s", utc=True), note='a, "b"')
PLAN = 'task = "cartpole"\nseeds = "0-2"\nalgorithms = ["pilco"]\ntrials = 2\n[settings]\n'
PLAN += "noise = [0, 0.1]\nplant.masses = 1\nalgorithm.starts = 2\n"


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start, stop = rng.choice([word.span() for word in re.finditer(rb'"\w*"|[\w.]+|', content)])
        piece = rng.choice([*rng.sample(PIECES, 3), content[start:][: rng.randrange(80)]])
        if rng.random() < 0.3:  # This keeps a binary file's offsets.
            piece, stop = rng.randbytes(1), start + 1
        content = content[:start] + piece + content[stop:] * (rng.random() < 0.97)
    return content


def text(content):
    return lambda path: path.write_text(content)


def log(path):
    read_log(path, Columns("t", "x", "u", angles="x", derive="x"), 0.1)


def comparison(path, metric="success"):
    summarise(read_results([path], metric), metric)


def saved_run(migrated):
    def write(path):
        shutil.copytree(Path(__file__).parents[1] / "data/run-format-1", path.parent)
        if migrated:
            path.write_text(json.dumps(read_manifest(path.parent)))

    return write


def manifest(path):
    comparison(path.parent, "cost")
    pilco.load(path.parent)


PARSERS = {
    "format-1/run.json": (saved_run(migrated=False), manifest),
    "today/run.json": (saved_run(migrated=True), manifest),
    "log.csv": (TABLE.to_csv, log),
    "clock.csv": (lambda path: CLOCKED.to_csv(path, sep=";", decimal=","), log),
    "log.txt": (text(TABLE.to_string(index=False)), log),
    "log.xlsx": (TABLE.to_excel, log),
    "log.mat": (lambda path: savemat(path, TABLE.to_dict("list")), log),
    "log.npy": (lambda path: np.save(path, TABLE.to_records()), log),
    "log.npz": (lambda path: np.savez(path, **TABLE), log),
    "other.csv": (
        text("method,seed,experience,success\nA,0,4,0.2\nA,1,4,1\nB,0,8,0\n"),
        comparison,
    ),
    "task.toml": (text(TASK.format(seed=0, horizon=8) + "[search]\nbumps = 4\n"), RigTask.read),
    "plan.toml": (text(PLAN), lambda path: Plan.read(path).jobs(Path("out"))),
    "logs.json": (
        text('[{"file": "a.csv", "sha256": "00", "episodes": 1}]'),
        lambda path: intake._read(path, told=1),
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file_gives_a_result_or_one_line(name, tmp_path):
    (write, parse), path, rng = PARSERS[name], tmp_path / name, random.Random(0)
    write(path)
    parse(path)
    sound, messages = path.read_bytes(), []
    for _ in range(ROUNDS // 12 if name == "log.mat" else ROUNDS):  # It takes a process.
        path.write_bytes(damaged(sound, rng))
        try:
            parse(path)
        except (ValueError, FileNotFoundError) as error:
            messages.append(str(error))
    assert messages
    assert [each for each in messages if "\n" in each] == []
