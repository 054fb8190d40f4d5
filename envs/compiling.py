"""Compiles the environments' inner loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any]) -> Any:
    """Machine code that releases the GIL, cached on disk if there is anywhere to write."""
    compiled = njit(nogil=True)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
