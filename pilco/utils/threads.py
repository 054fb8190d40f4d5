"""Results that do not depend on the number of cores, from work that can be interrupted."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import joblib
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)
_worker = threading.local()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threaded BLAS sums in another order, and is slower on matrices as small as these.

    The limit is set through OpenMP. `torch.set_num_threads` would also change a setting of MKL
    for good, after which PyTorch's batched LU factorisation returns wrong numbers.
    """
    torch.get_num_threads()  # PyTorch sets a thread's count on first use, which would undo this.
    with _libraries().limit(limits=1):
        yield


def each(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> list[Result]:
    """The function of each item, in order, on that many threads (default: one for each core).

    After Ctrl-C or an error, the other calls end at their next `checkpoint`.
    """
    stop = threading.Event()

    def begin() -> None:
        _worker.stop = stop
        torch.get_num_threads()
        _libraries().select(user_api="openmp").limit(limits=1)  # for this thread alone

    with ThreadPoolExecutor(threads or joblib.cpu_count(), initializer=begin) as pool:
        try:
            calls = [pool.submit(function, item) for item in items]
            for call in as_completed(calls):
                call.result()
            return [call.result() for call in calls]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def checkpoint() -> None:
    """End this call of `each` if nobody is waiting for its result any more."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError
