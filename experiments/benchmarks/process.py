"""What a whole `pilco` process costs."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

COMMAND = [sys.executable, "-c", "from experiments.cli import main; main()"]

# Each is refused at its first look at its input, once it has imported all that it needs.
STARTS = {
    "pilco --help": "--help",
    "pilco learn": "learn nothing",
    "pilco sweep": "sweep nothing --seeds 0 --out run",
    "pilco compare (runs)": "compare nothing",
    "pilco compare (CSV)": "compare empty.csv",
    "pilco report": "report nothing",
    "pilco figures": "figures nothing",
    "pilco fit": "fit empty.csv --time t --state x --action u --step 1",
    "pilco next": "next nothing empty.csv --out run",
    "pilco export": "export nothing",
    "pilco discrete": "discrete nothing",
}


def cost_of(folder: Path, *arguments: str, refused: bool = False) -> tuple[float, int]:
    """Run a command, and return its CPU seconds and peak memory in bytes."""
    output = folder / "output.txt"
    with output.open("wb") as file:
        process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, stdout=file, stderr=file)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    printed = output.read_text("utf-8")
    if process.returncode and not (refused and printed.startswith("Error: ")):
        raise ChildProcessError(printed)
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, unit * usage.ru_maxrss


def start_times() -> Iterator[tuple[str, float]]:
    """Each command, and the CPU seconds that it takes to begin and end."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "empty.csv").touch()
        for name, line in STARTS.items():
            yield name, cost_of(Path(scratch), *line.split(), refused=True)[0]
