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


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _constant(coefficients[-1])
    for each in reversed(coefficients[:-1]):
        value = _multiply_add(builder, value, x, _constant(each))
    return value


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
        floor = _constant(-300.0)
        x = builder.select(builder.fcmp_ordered("<", arguments[0], floor), floor, arguments[0])
        # Adding 1.5 · 2⁵² rounds to an integer, and leaves k + 1023 in the lowest bits.
        rounder = _constant(1.5 * 2**52 + 1023)
        rounded = _multiply_add(builder, x, _constant(1 / math.log(2)), rounder)
        k = builder.fsub(rounded, rounder)
        r = _multiply_add(builder, k, _constant(-math.log(2)), x)
        series = _polynomial(builder, r, [1 / math.factorial(power) for power in range(13)])
        bits = builder.shl(builder.bitcast(rounded, _BITS), ir.Constant(_BITS, [52] * LANES))
        return builder.fmul(series, builder.bitcast(bits, _VECTOR))

    return _LANES(_LANES), emit


@intrinsic
def sin(_: Any, value: Any) -> Any:
    """sin to within the rounding of its argument.

    With x = k π + r and |r| ≤ ½ π, sin(x) is (-1)ᵏ times a Taylor polynomial in r. An x so large
    that rounding has left it no phase gives zero.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (x,), rounder = arguments, _constant(1.5 * 2**52)
        lost = builder.fcmp_ordered(">", builder.fmul(x, x), _constant(1e30))
        x = builder.select(lost, _constant(0.0), x)
        rounded = _multiply_add(builder, x, _constant(1 / math.pi), rounder)
        r = _multiply_add(builder, builder.fsub(rounded, rounder), _constant(-math.pi), x)
        odd = [(-1) ** k / math.factorial(2 * k + 1) for k in range(10)]
        series = builder.fmul(r, _polynomial(builder, builder.fmul(r, r), odd))
        sign = builder.shl(builder.bitcast(rounded, _BITS), ir.Constant(_BITS, [63] * LANES))
        return builder.bitcast(builder.xor(builder.bitcast(series, _BITS), sign), _VECTOR)

    return _LANES(_LANES), emit


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _LANES(_LANES), emit


@intrinsic
def below(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left < right, and `otherwise` in the others."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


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
