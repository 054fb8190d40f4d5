"""Describes each action of a state by the conditions that hold before and after it."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from numba.extending import register_jitable

from mbrl.arrays import Ints
from mbrl.compiling import compile_for, is_part
from mbrl.numbering import count, first_action

MOST_RELATIONS = 62  # a description's *key* has them as its bits, after a leading 1
ILLEGAL = 0  # the key of an action that is not on offer
Conditions = tuple[bool, ...]


class Domain(Protocol):
    """States and actions are as the environment has them. A part (see `mbrl.compiling`) is
    compiled, and any other object runs in the interpreter."""

    def legal(self, state: Any, action: int) -> bool: ...
    def before(self, state: Any) -> Conditions: ...
    def after(self, state: Any, action: int) -> Conditions: ...


@register_jitable
def _appended(key: int, conditions: Conditions, length: int) -> int:
    if len(conditions) != length:
        raise ValueError("a domain must give tuples that are always of the same length")
    for condition in conditions:
        key = 2 * key + (1 if condition else 0)
    return key


def _fill(domain: Domain, state: Any, first: int, lengths: tuple[int, int], keys: Ints) -> None:
    before, legal = _appended(1, domain.before(state), lengths[0]), False
    for k in range(len(keys)):
        if domain.legal(state, first + k):
            keys[k], legal = _appended(before, domain.after(state, first + k), lengths[1]), True
    if not legal:
        raise ValueError("the episode goes on, but the domain has no legal action")


class Describer:
    def __init__(self, env: gym.Env[Any, Any], domain: Domain) -> None:
        if missing := [name for name in ("legal", "before", "after") if not hasattr(domain, name)]:
            raise ValueError(f"the domain has no method {', '.join(missing)}")
        self.domain, self.first = domain, first_action(env)
        self.actions = count("action", env.action_space)
        self.form: tuple[Conditions, ...] = ()  # the first description, for its types and lengths
        self.fills: dict[Any, Callable[..., None]] = {}  # for each type of state

    def keys(self, state: Any) -> Ints:
        """Of each action (A,)."""
        keys, compiled = np.zeros(self.actions, dtype=np.int64), is_part(self.domain)
        state = _compilable(state) if compiled else state
        self.form = before, after = self.form or self.first_description(state)
        arguments = self.domain, state, self.first, (len(before), len(after)), keys
        kind = (state.dtype, state.ndim) if compiled and isinstance(state, np.ndarray) else None
        if kind not in self.fills:
            self.fills[kind] = compile_for(_fill, *arguments) if compiled else _fill
        self.fills[kind](*arguments)
        return keys

    def first_description(self, state: Any) -> tuple[Conditions, Conditions]:
        actions = range(self.first, self.first + self.actions)
        legal = [action for action in actions if self.domain.legal(state, action)]
        form = self.domain.before(state), self.domain.after(state, legal[0]) if legal else ()
        for part in form:
            if not (isinstance(part, tuple) and {*map(type, part)} <= {bool, np.bool_}):
                raise ValueError(f"a domain must give tuples of True and False, not {part!r}")
        if sum(map(len, form)) > MOST_RELATIONS:
            raise ValueError(f"`before` and `after` may have {MOST_RELATIONS} relations in all")
        return form

    def description(self, key: int) -> tuple[Conditions, Conditions]:
        bits = (digit == "1" for digit in f"{key:b}"[1:])
        before, after = (getattr(p, "_make", tuple)(islice(bits, len(p))) for p in self.form)
        return before, after


def _compilable(state: Any) -> Any:
    """The state with a Numba type that does not depend on how the environment made it."""
    if isinstance(state, int | np.integer):
        return int(state)
    array = np.asarray(state)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"a compiled domain's states must be numbers or arrays, not {state!r}")
    return np.array(array, dtype=float if array.dtype.kind == "f" else np.int64, order="C")


class Described(gym.Wrapper[Any, Any, Any, Any]):
    """Observes the keys of the actions on offer."""

    def __init__(self, env: gym.Env[Any, Any], describer: Describer) -> None:
        super().__init__(env)
        self.describer = describer

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Ints, dict[str, Any]]:
        state, info = self.env.reset(seed=seed, options=options)
        return self.describer.keys(state), info

    def step(self, action: int) -> Any:
        state, reward, terminated, truncated, info = self.env.step(action)
        keys = np.zeros(0, dtype=np.int64) if terminated else self.describer.keys(state)
        return keys, reward, terminated, truncated, info
