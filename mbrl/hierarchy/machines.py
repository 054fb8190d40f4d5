"""Hierarchies of abstract machines (Parr and Russell 1998), with the parameters, memory and
interrupts of programmable ones (Andre and Russell 2001).

A machine is a program that leaves some choices open. Wherever it takes a value, it also takes a
function of the *context*: an object with the environment's `state`, and with the parameters and
memory of that machine and of those that called it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

Condition = Callable[[Any], object]
_LONGEST_THOUGHT = 2000  # machine states that may be reached between two actions
_DEEPEST = 50  # calls within calls


@dataclass(frozen=True)
class Action:
    """Takes an action, as the environment numbers it, and goes to the state named by `then`."""

    action: Any
    then: Any


class Call:
    """Runs another machine until that stops."""

    def __init__(self, machine: "Machine", /, then: Any, **arguments: Any) -> None:
        _check_arguments(machine, arguments)
        self.machine, self.then, self.arguments = machine, then, arguments


class Choice:
    """Lets the learner pick the next state from a list, and each keyword's value from a list."""

    def __init__(self, /, then: Any, **values: Any) -> None:
        self.then, self.values = then, values


class Remember:
    """Writes values to memory."""

    def __init__(self, /, then: Any, **values: Any) -> None:
        self.then, self.values = then, values


@dataclass(frozen=True)
class Stop:
    """Returns to the caller. The root machine starts again."""


@dataclass(frozen=True, eq=False)
class Machine:
    """Begins in the first of its `states`, with its `memory` set to the values given.

    It stops as soon as `until` holds, even in the middle of a call. When the condition of one of
    its `interrupts` holds, that interrupt's machine runs, and then this one goes on where it was.
    """

    states: Mapping[str, Action | Call | Choice | Remember | Stop]
    parameters: Sequence[str] = ()
    memory: Mapping[str, Hashable] = field(default_factory=dict)
    until: Condition | None = None
    interrupts: Mapping[Condition, "Machine"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        kinds = Action, Call, Choice, Remember, Stop
        if not self.states or not all(isinstance(node, kinds) for node in self.states.values()):
            raise ValueError(
                "a machine needs states, each an Action, Call, Choice, Remember or Stop"
            )
        if {"state", "then"} & {*self.parameters, *self.memory}:
            raise ValueError("a parameter or memory cannot be called 'state' or 'then'")
        for handler in self.interrupts.values():
            _check_arguments(handler, {})


def _check_arguments(machine: Machine, arguments: Mapping[str, Any]) -> None:
    if not isinstance(machine, Machine):
        raise ValueError(f"expected an mbrl.Machine, not {machine!r}")
    if set(arguments) != set(machine.parameters):
        raise ValueError(f"the machine takes {list(machine.parameters)}, not {list(arguments)}")


class Frame(NamedTuple):
    """A machine that is running."""

    machine: Machine
    at: str
    variables: tuple[tuple[str, Hashable], ...]
    leaving: bool = False  # the action or call is done, and `then` comes next
    suspended: "Stack | None" = None  # for an interrupt's machine, the calls that it broke into


Stack = tuple[Frame, ...]  # from the root down; empty before the root starts


def next_actions(root: Machine, stack: Stack, state: Any) -> list[tuple[Any, Stack]]:
    """Every action that the choices can lead to from here, each with the stack that it leaves.

    So choices with no action between them become one, and a branch that comes round again without
    acting is none.
    """
    _check_arguments(root, {})
    found, seen, waiting = [], {stack}, [stack]
    while waiting:
        stack = waiting.pop() or (_enter(root, {}),)
        if (broken := _break_in(stack, state)) is not None:
            following = [broken]
        else:
            top, context = stack[-1], _context(stack, state)
            if isinstance(node := top.machine.states[top.at], Action) and not top.leaving:
                found.append((_read(node.action, context), _leave(stack)))
                continue
            following = _advance(stack, node, context)
        waiting += [stack for stack in reversed(following) if stack not in seen]
        seen.update(following)
        if len(seen) > _LONGEST_THOUGHT or len(stack) > _DEEPEST:
            raise ValueError(
                f"in state {state}, the machine nests over {_DEEPEST} calls or passes through over "
                f"{_LONGEST_THOUGHT:,} of its own states without acting"
            )
    return found


def _break_in(stack: Stack, state: Any) -> Stack | None:
    """The stack after the outermost `until` or interrupt that is due, if any."""
    for depth, frame in enumerate(stack, 1):
        machine = frame.machine
        if machine.until or machine.interrupts:
            own, below = stack[:depth], stack[depth:]
            context = _context(own, state)
            if machine.until and machine.until(context):
                return _stop(own)
            interrupted = below and below[0].suspended is not None
            for condition, handler in () if interrupted else machine.interrupts.items():
                if condition(context):
                    return *own, _enter(handler, {})._replace(suspended=below)
    return None


def _advance(stack: Stack, node: Any, context: Any) -> list[Stack]:
    """The stacks that can follow a state that does not act."""
    if isinstance(node, Stop):
        return [_stop(stack)]
    if stack[-1].leaving:
        return [_go_to(stack, _read(node.then, context))]
    if isinstance(node, Call):
        arguments = {name: _read(value, context) for name, value in node.arguments.items()}
        return [(*_leave(stack), _enter(node.machine, arguments))]
    values = [_read(value, context) for value in node.values.values()]
    if isinstance(node, Remember):
        return [_leave(_write(stack, dict(zip(node.values, values, strict=True))))]
    names = _read(node.then, context)
    return [
        _go_to(_write(stack, dict(zip(node.values, chosen, strict=True))), name)
        for name, *chosen in product([names] if isinstance(names, str) else names, *values)
    ]


def _context(stack: Stack, state: Any) -> SimpleNamespace:
    context = SimpleNamespace(state=state)
    for frame in stack:
        vars(context).update(frame.variables)
    return context


def _read(value: Any, context: Any) -> Any:
    return value(context) if callable(value) else value


def _enter(machine: Machine, arguments: dict[str, Any]) -> Frame:
    return Frame(
        machine, next(iter(machine.states)), tuple({**machine.memory, **arguments}.items())
    )


def _leave(stack: Stack) -> Stack:
    return *stack[:-1], stack[-1]._replace(leaving=True)


def _stop(stack: Stack) -> Stack:
    return stack[:-1] + (stack[-1].suspended or ())


def _go_to(stack: Stack, name: str) -> Stack:
    top = stack[-1]
    if name not in top.machine.states:
        raise ValueError(f"{top.at!r} goes to {name!r}, not one of {list(top.machine.states)}")
    return *stack[:-1], top._replace(at=name, leaving=False)


def _write(stack: Stack, values: dict[str, Any]) -> Stack:
    """Each value goes to the innermost machine that has a variable of its name."""
    frames = list(stack)
    for name, value in values.items():
        owners = [k for k, frame in enumerate(frames) if name in dict(frame.variables)]
        if not owners:
            raise ValueError(f"{stack[-1].at!r} sets {name!r}, which is in no machine's memory")
        variables = dict(frames[owners[-1]].variables) | {name: value}
        frames[owners[-1]] = frames[owners[-1]]._replace(variables=tuple(variables.items()))
    return tuple(frames)
