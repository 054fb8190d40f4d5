"""Matrices whose rows are padded to whole vectors of lanes, each vector inside one cache line."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from pilco.compiled.jit import intrinsic
from pilco.compiled.lanes import LANES

Matrix = NDArray[np.float64]
Indices = NDArray[np.int64]
_MATRIX = types.float64[:, ::1]


@register_jitable
def padded(columns: int) -> int:
    return (columns + LANES - 1) & -LANES


def filled(points: int) -> Indices:
    """The point in each lane. The spare lanes repeat the last one, since zeros may give NaN."""
    return np.arange(padded(points)).clip(max=points - 1)


def aligned_zeros(size: int) -> Matrix:
    """A buffer for Python to hand to the kernels."""
    memory = np.zeros(size + LANES)
    start = -(memory.ctypes.data // 8) % LANES
    return memory[start : start + size]


def _pad(builder: Any, columns: Any) -> Any:
    return builder.and_(builder.add(columns, columns.type(LANES - 1)), columns.type(-LANES))


def _matrix(context: Any, builder: Any, data: Any, rows: Any, width: Any, owner: Any) -> Any:
    matrix, item = context.make_array(_MATRIX)(context, builder), rows.type(8)
    data = builder.bitcast(data, matrix.data.type)
    populate_array(matrix, data, [rows, width], [builder.mul(width, item), item], item, owner)
    return matrix._getvalue()


@intrinsic
def view(_: Any, buffer: Any, start: Any, rows: Any, columns: Any) -> Any:
    """The matrix that lies at buffer[start:]. It does not keep the buffer alive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(buffer)(context, builder, arguments[0]).data
        data = builder.gep(data, [arguments[1]])
        return _matrix(context, builder, data, arguments[2], _pad(builder, arguments[3]), None)

    return _MATRIX(buffer, types.intp, types.intp, types.intp), emit


@intrinsic
def blank(_: Any, rows: Any, columns: Any) -> Any:
    """A new matrix of zeros."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        height, width = arguments[0], _pad(builder, arguments[1])
        size = builder.mul(builder.mul(height, width), width.type(8))
        owner = context.nrt.meminfo_alloc_aligned(builder, size, 8 * LANES)
        data = context.nrt.meminfo_data(builder, owner)
        cgutils.memset(builder, data, size, 0)
        return _matrix(context, builder, data, height, width, owner)

    return _MATRIX(types.intp, types.intp), emit
