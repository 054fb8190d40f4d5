"""How the kernels are compiled and cached. They give NaN where Python would raise."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import extending, njit
from numba.core import event

log = logging.getLogger(__name__)

_PLAIN = "autograd", "pauses", "program"  # These only call the kernels.
_SOURCES = sorted(path for path in Path(__file__).parent.glob("*.py") if path.stem not in _PLAIN)
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]

# An intrinsic is called without its first argument, which its own annotations cannot say.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
helper = njit(**_INNER)
# Each level of calls compiles everything below it again, so a part with one caller is pasted in.
part = njit(**_INNER, inline="always")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point that releases the GIL, and keep it on disk if that is possible.

    Numba's cache watches only the function's own file, so the name covers its helpers' too.
    """
    function.__qualname__ += f"_{_DIGEST}"
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # Numba finds no folder that it may write to.
        compiled.enable_caching()
    return compiled


class _Notice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__qualname__.endswith(_DIGEST):
            self.given = True
            later = (
                "Later runs reuse the result."
                if started.data["dispatcher"].stats.cache_path
                else "To keep the result, set NUMBA_CACHE_DIR to a folder that can be written."
            )
            log.warning(f"Compiling the kernels, which takes a moment. {later}")

    def on_end(self, ended: Any) -> None:
        """There is nothing more to say."""


event.register("numba:compile", _Notice())
