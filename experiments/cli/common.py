"""What several commands share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

ModelName = Annotated[str | None, Option(help="Your own dynamics model, as file.py:name.")]
Trials = Annotated[int | None, Option(min=1, help="Episodes to learn from. Default: the task's.")]
Steps = Annotated[
    int | None,
    Option(min=1, help="A budget of steps. A Gymnasium ID is then learned from its own rewards."),
]


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off what is imported here, now and when the process ends.

    It would find nothing to free in PyTorch's modules, and looking takes a third of the start-up.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def split(*texts: str) -> list[str]:
    """The names in texts such as "x, v"."""
    return [name.strip() for name in ",".join(texts).split(",") if name.strip()]


def new_folder(stem: str) -> Path:
    """The first of runs/STEM-1, runs/STEM-2, ... that does not exist."""
    return next(path for k in count(1) if not (path := Path("runs", f"{stem}-{k}")).exists())
