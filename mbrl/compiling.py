"""Compiles a loop together with the parts that it is given.

A *part* (a rule, a game, a feature map) is a `NamedTuple` of numbers, arrays and other parts, with
methods in the subset of Python that Numba understands. Loops call those methods like any others,
so the same source runs in the interpreter and, through `compile_for`, as machine code.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.extending import models, overload_method, register_model, typeof_impl

# The disk cache cannot know when a user's code changes, so only these packages' parts use it.
_SHIPPED = ("mbrl.", "envs.games.")
_compiled: dict[Any, Callable[..., Any]] = {}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, cached on disk if there is anywhere to write."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            compiled.enable_caching()
        return compiled

    return decorate


def is_part(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def compile_for(loop: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """The loop as machine code that releases the GIL, for arguments of exactly these types.

    The result does not check types again, which is what makes it cheap to call at every step.
    """
    key = loop, _outline(arguments)
    if key not in _compiled:
        _compiled[key] = _compile(loop, arguments)
    return _compiled[key]


def _outline(value: Any) -> Any:
    """Whatever decides a value's Numba type, at a tenth of the cost of `numba.typeof`."""
    if isinstance(value, tuple):
        return type(value), *map(_outline, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    return type(value)


def _classes(values: tuple[Any, ...]) -> Iterator[type]:
    for value in values:
        if is_part(value):
            yield type(value)
            yield from _classes(value)


def _compile(loop: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    classes = set(_classes(arguments))
    for cls in classes:
        _expose_methods(cls)
    signature = tuple(map(numba.typeof, arguments))
    shipped = all(cls.__module__.startswith(_SHIPPED) for cls in classes)
    copy = FunctionType(loop.__code__, loop.__globals__)
    if shipped:
        # Numba names a cache entry after the function and watches only that function's file.
        folders = {Path(inspect.getfile(cls)).parent for cls in classes} | {Path(__file__).parent}
        files = {file for folder in folders for file in folder.rglob("*.py")}
        stamps = [(str(file), file.stat().st_mtime_ns) for file in sorted(files)]
        digest = hashlib.sha256(repr((signature, stamps)).encode()).hexdigest()
        copy.__qualname__ += "_" + digest[:16]
    options = _options(shipped=True)
    jit = kernel(**options) if shipped else numba.njit(nogil=True, **options)
    return jit(copy).compile(signature)


def _options(shipped: bool) -> dict[str, Any]:
    """Our parts never allocate and so skip reference counting; users' get checked indices."""
    if shipped:
        return {
            "_nrt": False,
            "error_model": "numpy",
            "no_cfunc_wrapper": True,
            "forceinline": True,
        }
    return {"_nrt": True, "boundscheck": True}


class _PartType(types.NamedTuple):
    def __bool__(self) -> bool:
        return True  # even with no fields; Numba drops a `self` that is false


@functools.cache
def _expose_methods(cls: Any) -> None:
    """Gives the class a Numba type of its own, whose methods are compiled when first called."""
    methods = {
        name: method
        for name, method in vars(cls).items()
        if inspect.isfunction(method) and not name.startswith("_")
    }
    if not methods:
        return
    names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.numba_type"}
    cls.numba_type = type(f"{cls.__name__}Type", (_PartType,), names)
    register_model(cls.numba_type)(models.TupleModel)
    typeof_impl.register(cls)(lambda part, _: cls.numba_type([*map(numba.typeof, part)], cls))
    options: Any = {"jit_options": _options(cls.__module__.startswith(_SHIPPED))}
    for name, method in methods.items():
        overload_method(cls.numba_type, name, **options)(_always(method))


def _always(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda *_: method)
