"""Plain Python arithmetic, recorded as a list of operations that a kernel can replay."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor

MULTIPLY_ADD, DIVIDE, CLIP, SINE, EXP, LOG = range(6)

_MEANINGS: dict[int, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    MULTIPLY_ADD: lambda a, b, c: torch.addcmul(c, a, b),
    DIVIDE: lambda a, b, _: a / b,
    CLIP: lambda a, b, c: torch.where(a < b, b, torch.where(a > c, c, a)),
    SINE: lambda a, b, _: torch.sin(a + b),
    EXP: lambda a, *_: torch.exp(a),
    LOG: lambda a, *_: torch.log(a),
}
_TINY = 1e-30  # logarithms, roots and fractional powers take anything smaller for this


@dataclass(frozen=True)
class Formula:
    """The registers hold the arguments, then the constants, then each operation's result."""

    arguments: int
    constants: Tensor  # (constants,)
    operations: Tensor  # (operations, 4): the kind, then the registers of its three operands
    results: Tensor  # (results,): registers

    def __post_init__(self) -> None:
        """The kernels do not check bounds, and a formula may come from a file."""
        kinds, operands = self.operations.numpy()[:, 0], self.operations.numpy()[:, 1:]
        first, results = self.arguments + len(self.constants), self.results.numpy()
        if not (
            ((kinds >= 0) & (kinds < len(_MEANINGS))).all()
            and ((operands.T >= 0) & (range(first, first + len(kinds)) > operands.T)).all()
            and ((results >= 0) & (results < first + len(kinds))).all()
        ):
            raise ValueError("a formula's operations must be known, and read earlier registers")

    @classmethod
    def trace(cls, function: Callable[[list[Symbol]], Sequence[Scalar]], arguments: int) -> Formula:
        """Call the function once, on symbols, and keep the operations that its results need."""
        record: _Record = {}
        given = [Symbol(record) for _ in range(arguments)]
        results = [each if isinstance(each, Symbol) else float(each) for each in function(given)]
        needed = dict.fromkeys(results)
        for symbol in reversed(record.values()):
            if symbol in needed:
                needed.update(dict.fromkeys(symbol.operands))
        constants = [each for each in needed if not isinstance(each, Symbol)]
        computed = [each for each in record.values() if each in needed]
        register = {each: i for i, each in enumerate([*given, *constants, *computed])}
        rows = [[each.kind, *(register[x] for x in each.operands)] for each in computed]
        return cls(
            arguments,
            torch.tensor(constants, dtype=torch.float64),
            torch.tensor(rows, dtype=torch.int64).reshape(-1, 4),
            torch.tensor([register[each] for each in results]),
        )

    def __call__(self, points: Tensor) -> Tensor:
        """The results (..., results) at `points` (..., arguments)."""
        registers = [*points.unbind(-1), *self.constants.to(points)]
        for kind, a, b, c in self.operations.tolist():
            registers.append(_MEANINGS[kind](registers[a], registers[b], registers[c]))
        return torch.stack([registers[i].expand(points.shape[:-1]) for i in self.results], -1)


class Symbol:
    """A number that is not known yet. NumPy's functions call its methods of the same name."""

    def __init__(self, record: _Record, kind: int = -1, operands: tuple[Scalar, ...] = ()) -> None:
        self.record, self.kind, self.operands = record, kind, operands

    def _apply(self, kind: int, a: Scalar, b: Scalar = 0.0, c: Scalar = 0.0) -> Symbol:
        """What has been computed before is not computed again."""
        operands = tuple(each if isinstance(each, Symbol) else float(each) for each in (a, b, c))
        return self.record.setdefault((kind, operands), Symbol(self.record, kind, operands))

    @property
    def _is_product(self) -> bool:
        return self.kind == MULTIPLY_ADD and self.operands[2] == 0

    def __add__(self, other: Scalar) -> Symbol:
        if other == 0:
            return self
        if isinstance(other, Symbol) and other._is_product:
            self, other = other, self
        factors = self.operands[:2] if self._is_product else (self, 1.0)
        return self._apply(MULTIPLY_ADD, factors[0], factors[1], other)

    def __mul__(self, other: Scalar) -> Any:
        if other in (0, 1):
            return self if other == 1 else 0.0
        return self._apply(MULTIPLY_ADD, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Symbol:
        return self * -1.0

    def __pos__(self) -> Symbol:
        return self

    def __sub__(self, other: Scalar) -> Symbol:
        return self + -other

    def __rsub__(self, other: Scalar) -> Symbol:
        return -self + other

    def __truediv__(self, other: Scalar) -> Symbol:
        return self._apply(DIVIDE, self, other) if isinstance(other, Symbol) else self * (1 / other)

    def __rtruediv__(self, other: Scalar) -> Any:
        return 0.0 if other == 0 else self._apply(DIVIDE, other, self)

    def __pow__(self, power: Scalar) -> Any:
        if isinstance(power, Symbol) or power != int(power):
            return (self.log() * power).exp()
        return math.prod([self] * int(power)) if power >= 0 else 1 / self**-power

    def __rpow__(self, base: float) -> Symbol:
        return (self * math.log(base)).exp()

    def __abs__(self) -> Symbol:
        return self.clip(-self)

    def clip(self, low: Scalar | None = None, high: Scalar | None = None, **_: None) -> Symbol:
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return self._apply(CLIP, self, low, high)

    def sin(self) -> Symbol:
        return self._apply(SINE, self)

    def cos(self) -> Symbol:
        return self._apply(SINE, self, math.pi / 2)

    def tan(self) -> Symbol:
        return self.sin() / self.cos()

    def exp(self) -> Symbol:
        return self._apply(EXP, self.clip(-300.0, 300.0))

    def log(self) -> Symbol:
        return self._apply(LOG, self.clip(_TINY))

    def sqrt(self) -> Symbol:
        return self**0.5

    def tanh(self) -> Symbol:
        return -2.0 / ((2.0 * self).exp() + 1.0) + 1.0

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "equations are recorded once, before their numbers are known, so they cannot branch or "
            "call `math`. Use arithmetic, abs, and NumPy's sin, cos, tan, tanh, exp, log, sqrt "
            "and clip"
        )

    __bool__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


Scalar = Symbol | float
_Record = dict[tuple[int, tuple[Scalar, ...]], Symbol]
