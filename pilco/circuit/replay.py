"""Rollouts on a GPU, by CUDA graphs.

A step is hundreds of small operations, and launching them takes far longer than running them. So
it is recorded once and then replayed. The way back works each step out again, which keeps memory
from growing with the horizon. Each thread has a stream, so a search's starts run side by side.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from queue import LifoQueue
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pilco.circuit.steps import Step
from pilco.stages.devices import mapped

STREAMS, KEPT = 8, 12  # the rollouts that may run at once, and the recordings that each keeps
_RECORDING = threading.Lock()


def replayed(step: Step, state: Tensor, rows: Tensor) -> Tensor:
    """Like `repeated`, on the state's device, for built-in stages whose numbers are anywhere.

    The result is on the processor, since PyTorch has only one thread for a GPU's gradients.
    """
    numbers = list[Tensor]()
    mapped(step, lambda tensor: numbers.append(tensor) or tensor)  # type: ignore[func-returns-value]
    inputs = state, rows, *numbers
    wanted = tuple(each.requires_grad and torch.is_grad_enabled() for each in inputs)
    return _Replayed.apply(step, wanted, *inputs)  # type: ignore[no-any-return]


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: Step, wanted: tuple[bool, ...], *inputs: Tensor) -> Tensor:
        with _recording(step, wanted, inputs) as recording:
            ctx.step, ctx.wanted, ctx.inputs = step, wanted, inputs
            ctx.states, history = recording.forward(inputs[1])
            return history.cpu()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_history: Tensor) -> tuple[Tensor | None, ...]:
        with _recording(ctx.step, ctx.wanted, ctx.inputs) as recording:
            found = recording.backward(ctx.states, ctx.inputs[1], d_history)
            triples = zip(found, ctx.inputs, ctx.wanted, strict=True)
            return None, None, *(d.to(x, copy=True) if wanted else None for d, x, wanted in triples)


class _Recording:
    """A step and its adjoint, on buffers that stay in place."""

    def __init__(self, step: Step, wanted: tuple[bool, ...], inputs: Sequence[Tensor]) -> None:
        state, rows, *numbers = inputs
        self.inputs = [x.detach().to(state.device, copy=True) for x in (state, rows[0], *numbers)]
        self.step, self.wanted = step, (True, *wanted[1:])
        self.state, self.row, *self.numbers = self.inputs
        self.out = torch.zeros_like(self._stepped(self.inputs)[1])
        self.d_out = torch.zeros_like(self.out)
        self.d_inputs = [
            torch.zeros_like(x) if wanted else x.new_zeros(())
            for x, wanted in zip(self.inputs, self.wanted, strict=True)
        ]
        self.ahead = _recorded(self._ahead)
        self.back = _recorded(self._back) if any(wanted) else self._back

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The state before each step, and what is watched after it."""
        states, history = [], []
        for row in rows.to(self.row):
            self.row.copy_(row)
            states.append(self.state.clone())
            self.ahead()
            history.append(self.out.clone())
        return torch.stack(states), torch.stack(history)

    def backward(self, states: Tensor, rows: Tensor, d_history: Tensor) -> list[Tensor]:
        """The derivatives by the first state, the rows and the numbers."""
        for each in self.d_inputs:
            each.zero_()
        (d_state, d_row, *d_numbers), d_rows = self.d_inputs, []
        for given in reversed([*zip(states, rows.to(states), d_history.to(states), strict=True)]):
            _copy((self.state, self.row, self.d_out), given)
            d_row.zero_()
            self.back()
            d_rows.append(d_row.clone())
        return [d_state, torch.stack(d_rows[::-1]), *d_numbers]

    def _stepped(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        numbers = iter(inputs[2:])
        return mapped(self.step, lambda _: next(numbers))(*inputs[:2])

    def _ahead(self) -> None:
        _copy((self.state, self.out), self._stepped(self.inputs))

    @torch.enable_grad()
    def _back(self) -> None:
        """The state's derivative is replaced, and the others are added to."""
        leaves = [*map(Tensor.requires_grad_, map(Tensor.detach, self.inputs), self.wanted)]
        state, out = self._stepped(leaves)
        total = (state * self.d_inputs[0].clone()).sum() + (out * self.d_out).sum()
        chosen = [k for k, wanted in enumerate(self.wanted) if wanted]
        found = torch.autograd.grad(total, [leaves[k] for k in chosen], materialize_grads=True)
        self.d_inputs[0].zero_()
        for k, each in zip(chosen, found, strict=True):
            self.d_inputs[k] += each


def _copy(buffers: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for buffer, value in zip(buffers, values, strict=True):
        buffer.copy_(value)


def _recorded(function: Callable[[], None]) -> Callable[[], None]:
    function()  # The libraries set themselves up on first use, which cannot be recorded.
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        function()
    return graph.replay


@cache
def _streams(device: torch.device) -> LifoQueue[tuple[Any, OrderedDict[Hashable, _Recording]]]:
    free = LifoQueue[Any]()
    for _ in range(STREAMS):
        free.put((torch.cuda.Stream(device), OrderedDict()))
    return free


@contextmanager
def _recording(step: Step, wanted: tuple[bool, ...], inputs: Sequence[Tensor]) -> Iterator[Any]:
    """One that no other thread is using, with the state and the numbers in its buffers."""
    state, rows, *numbers = inputs
    free, key = _streams(state.device), (_form(step), wanted, state.shape, rows.shape[1:])
    stream, known = borrowed = free.get()
    try:
        stream.wait_stream(torch.cuda.current_stream(state.device))
        with torch.cuda.stream(stream):
            if key not in known:
                with _RECORDING:
                    known[key] = _Recording(step, wanted, inputs)
                    if len(known) > KEPT:
                        known.popitem(last=False)
            known.move_to_end(key)
            _copy((known[key].state, *known[key].numbers), (state, *numbers))
            yield known[key]
    finally:
        stream.synchronize()
        free.put(borrowed)


def _form(value: Any) -> Hashable:
    """All but the values of the real numbers. Steps of the same form share a recording."""
    if isinstance(value, Tensor):
        return value.shape if value.is_floating_point() else value.numpy().tobytes()
    if is_dataclass(value):
        return _form([type(value).__name__, *vars(value).values()])
    return tuple(map(_form, value)) if isinstance(value, tuple | list) else value
