"""Choosing cases, and timing each at its two sizes."""

import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import NamedTuple

from experiments.benchmarks.sizes import commands, discrete, library
from experiments.benchmarks.sizes.case import Case
from pilco.utils.threads import one_blas_thread


class Timing(NamedTuple):
    name: str
    unit: str
    size: int
    seconds: float
    tenfold_seconds: float


def select(names: Sequence[str], program: commands.Program) -> list[Case]:
    """The cases whose names hold any of these texts, or all."""
    cases = [*commands.cases(program), *library.CASES, *discrete.CASES]
    for name in names:
        if not any(name in case.name for case in cases):
            raise ValueError(f"no case has {name!r} in its name; try compare, pilco.GP or mbrl.")
    return [case for case in cases if not names or any(name in case.name for name in names)]


def measure(case: Case) -> Timing:
    """CPU time on one thread, after one call that loads modules and kernels."""
    times: list[float] = []
    for size in (case.usual, 10 * case.usual):
        with TemporaryDirectory() as scratch, chdir(scratch), one_blas_thread():
            call = case.prepare(size)
            if not times:
                call()
            times.append(_best(call))
    return Timing(case.name, case.unit, case.usual, *times)


def _best(call: Callable[[], object]) -> float:
    """The least time in 0.1 s of calls. Under 0.5 s, one call alone is too easily disturbed."""
    times, first = list[float](), time.process_time()
    while time.process_time() - first < (0.5 if len(times) < 2 else 0.1):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)
