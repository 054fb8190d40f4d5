"""Several searches that take turns, so that one call of a model serves them all.

A model that is written in Python spends its time on calls and not on rows, and holds the GIL.
Threads then only get in each other's way, while a batch is almost free.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from queue import Empty, SimpleQueue

import numpy as np
from numpy.typing import NDArray

from pilco.utils.threads import Item, Result, checkpoint, each

Rows = NDArray[np.float64]
RowWise = Callable[[Rows], Rows]  # Each row of its result depends on that row of its argument.
Mailbox = SimpleQueue[Rows | None]

_lane = threading.local()


def in_lockstep(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `each`, but one call runs at a time, until it ends or waits in `batched`.

    The turns go round in a fixed order, so the batches are the same on every machine.
    """
    lanes = [(item, Mailbox()) for item in items]
    turns = _Turns(mailbox for _, mailbox in lanes)

    def run(lane: tuple[Item, Mailbox]) -> Result:
        item, mailbox = lane
        _wait(mailbox)
        _lane.place = turns, mailbox
        result = function(item)
        _lane.place = None
        turns.pass_on()
        return result

    turns.pass_on()
    return each(run, lanes, len(lanes))


def batched(function: RowWise, rows: Rows) -> Rows:
    """`function(rows)`. In lockstep, the rows of all who ask for that function share one call."""
    if (place := getattr(_lane, "place", None)) is None:
        return function(rows)
    (turns, mailbox), _lane.place = place, None  # The function may ask for a batch in its turn.
    try:
        turns.asked[function].append((mailbox, rows))
        turns.pass_on()
        return function(rows) if (values := _wait(mailbox)) is None else values
    finally:
        _lane.place = place


def _wait(mailbox: Mailbox) -> Rows | None:
    while True:
        with suppress(Empty):
            return mailbox.get(timeout=0.1)
        checkpoint()


class _Turns:
    """A lane's turn begins when something arrives in its mailbox."""

    def __init__(self, mailboxes: Iterable[Mailbox]) -> None:
        self.ready = deque[tuple[Mailbox, Rows | None]]((mailbox, None) for mailbox in mailboxes)
        self.asked = defaultdict[RowWise, list[tuple[Mailbox, Rows]]](list)

    def pass_on(self) -> None:
        if not self.ready:
            for function, requests in self.asked.items():
                mailboxes, parts = zip(*requests, strict=True)
                self.ready.extend(zip(mailboxes, _answers(function, parts), strict=True))
            self.asked.clear()
        if self.ready:
            mailbox, answer = self.ready.popleft()
            mailbox.put(answer)


def _answers(function: RowWise, parts: Sequence[Rows]) -> Sequence[Rows | None]:
    """If the batch fails, each lane is left to call for itself, so the error finds its cause."""
    if len(parts) > 1:
        with suppress(Exception):
            values, ends = function(np.concatenate(parts)), accumulate(map(len, parts), initial=0)
            return [values[start:end] for start, end in pairwise(ends)]
    return [None] * len(parts)
