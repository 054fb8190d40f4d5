"""Result tables as CSV files. Each line that begins with # says, in JSON, where rows came from."""

import gzip
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

CLONE = Path(__file__).parents[2]
SHIPPED = Path(__file__).with_name("shipped")
TABLES = SHIPPED if any(SHIPPED.glob("*.csv")) else CLONE / "figures" / "tables"

Source = dict[str, Any]  # with at least the keys command, seeds and commit


def write_table(path: Path, table: pd.DataFrame, sources: Sequence[Source]) -> None:
    text = "".join(f"# {json.dumps(source)}\n" for source in sources)
    content = (text + table.to_csv(index=False, float_format="%.5g", lineterminator="\n")).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, comment="#")


def read_sources(path: Path) -> list[Source]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return [json.loads(line[1:]) for line in file if line.startswith("#")]


def current_commit() -> str:
    """The clone's commit, marked if the code has changed since."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=CLONE, text=True).strip()

    if not (CLONE / ".git").exists():
        return "unknown"
    changed = git("status", "--porcelain", "--", "pilco", "mbrl", "envs", "experiments")
    return git("rev-parse", "--short", "HEAD") + "-modified" * bool(changed)
