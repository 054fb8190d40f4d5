"""Eight float64 values as one Numba value, so that loops are vectorised by construction.

Numba does not vectorise `exp`, and on rows of a few dozen entries its automatic vectorisation
spends most of the time entering and leaving loops. LLVM maps these operations onto whatever
vector width the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from pilco.compiled.jit import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [value] * LANES)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    return _shuffle(builder, builder.insert_element(_constant(0.0), value, _INDEX(0)), [0] * LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + LANES] = value"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, _LANES), emit


@intrinsic
def spread(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = ir.DoubleType()
        address = builder.bitcast(
            _address(context, builder, signature, arguments), scalar.as_pointer()
        )
        return _widen(builder, builder.load(address, typ=scalar))

    return _LANES(matrix, types.intp, types.intp), emit


@intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: _constant(0.0)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        for distance in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [i ^ distance for i in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_LANES), emit


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """exp to double precision, for arguments under 700. Those under -300 count as -300.

    With x = k ln 2 + r and |r| ≤ ½ ln 2, exp(x) is 2ᵏ times a Taylor polynomial in r. The floor
    keeps products of results away from subnormal numbers, which are slow.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        floor = _constant(-300.0)
        x = builder.select(builder.fcmp_ordered("<", arguments[0], floor), floor, arguments[0])
        # Adding 1.5 · 2⁵² rounds to an integer, and leaves k + 1023 in the lowest bits.
        rounder = _constant(1.5 * 2**52 + 1023)
        rounded = multiply_add(x, _constant(1 / math.log(2)), rounder)
        k = builder.fsub(rounded, rounder)
        r = multiply_add(k, _constant(-math.log(2)), x)
        series = _constant(1 / math.factorial(12))
        for power in reversed(range(12)):
            series = multiply_add(series, r, _constant(1 / math.factorial(power)))
        bits = builder.shl(builder.bitcast(rounded, _BITS), ir.Constant(_BITS, [52] * LANES))
        return builder.fmul(series, builder.bitcast(bits, _VECTOR))

    return _LANES(_LANES), emit


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    """Let `operators` combine lanes with lanes or with a float."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = [_widen(builder, argument) for argument in arguments]
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _LANES(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
