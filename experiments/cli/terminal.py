"""Messages and progress on stderr, and tables on stdout. Whatever they hold is plain text."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Phases(logging.Handler):
    """Logged notes become the progress bar's caption. Warnings stay on the screen."""

    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self.bar = bar

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            console.print(record.getMessage())
        else:
            self.bar.update(self.bar.task_ids[0], description=record.getMessage())


@contextmanager
def progress(total: int | None = None) -> Iterator[Progress]:
    """A live bar with one task, captioned with whatever is being done."""
    caption = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(20), TimeElapsedColumn(), caption
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    bar.add_task("Working", total=total)
    with bar, ExitStack() as undo:
        for logger in map(logging.getLogger, ["pilco", "experiments"]):
            undo.callback(logger.setLevel, logger.level)
            undo.callback(logger.removeHandler, handler := _Phases(bar))
            logger.addHandler(handler)
            logger.setLevel(logging.INFO)
        yield bar


def print_table(columns: Any, title: str) -> None:
    """Text under each heading. Any cell that is not text is left blank."""
    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in zip(*(columns[name] for name in columns), strict=True):
        table.add_row(*(cell if isinstance(cell, str) else "" for cell in row))
    stdout = Console(markup=False, highlight=False, emoji=False)
    if not stdout.is_terminal:  # A file has room for any name.
        stdout.width = 1000
    stdout.print(title, soft_wrap=True)
    stdout.print(table)
