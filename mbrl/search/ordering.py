"""A store and a load that keep their order between threads, as ARM's ordinary ones do not.

A thread that `acquire`s a node's number sees all that was written before it was `release`d.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic, overload


def release(column: Any, index: int, value: int) -> None:
    column[index] = value


def acquire(column: Any, index: int) -> int:
    return column[index]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, [arguments[1]])


def _atomic_store(_: Any, column: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", column.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(column, types.intp, column.dtype), emit


def _atomic_load(_: Any, column: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", column.dtype.bitwidth // 8)

    return column.dtype(column, types.intp), emit


_store: Any = intrinsic(_atomic_store)
_load: Any = intrinsic(_atomic_load)
_INLINED: Any = {"jit_options": {"forceinline": True, "_nrt": False}, "strict": False}
overload(release, **_INLINED)(lambda *_: lambda column, index, value: _store(column, index, value))
overload(acquire, **_INLINED)(lambda *_: lambda column, index: _load(column, index))
