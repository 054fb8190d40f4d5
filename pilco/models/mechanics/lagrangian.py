"""A fitted mechanism in the data's own units, written out for people."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pilco.models.mechanics.filtering import Array, Mask
from pilco.models.mechanics.lagrange import Kind, Shape, Term
from pilco.models.mechanics.machine import Machine

Addend = tuple[float, list[str]]  # a coefficient, and the factors that it multiplies


@dataclass(frozen=True)
class Lagrangian:
    """The terms of a `Machine` with their coefficients, for time counted in steps."""

    terms: dict[Term, Array]
    origins: Array  # from which each joint's position is measured
    entries: Sequence[int] = ()  # of the observation: each joint's position
    inputs: Sequence[str] = ()

    @classmethod
    def of(cls, machine: Machine, on: Mask, parameters: Array) -> Self:
        """Motion fixes the coefficients only up to a common factor. It is chosen so that the
        strongest input counts once, which gives SI units if that input is a force or a torque."""
        chosen = machine.chosen(on)
        found = np.split(parameters, np.cumsum([term.size for term in chosen]))
        scaled = dict(zip(chosen, found, strict=False))
        terms = {term: values / _unit(machine, term) for term, values in scaled.items()}
        pushes = {t: x[0] ** 2 / parameters[t.i] for t, x in scaled.items() if t.kind is Kind.INPUT}
        factor = abs(terms[max(pushes, key=pushes.__getitem__, default=chosen[0])][0])
        return cls({term: values / factor for term, values in terms.items()}, machine.origin)

    def placed(self, entries: Sequence[int], actions: Sequence[list[int]], size: int) -> Self:
        """With each input as (how many steps ago it was sent, its entry) of an action of `size`."""
        inputs = [f"u{f'[{i}]' * (size > 1)}{f'(k − {lag})' * (lag > 0)}" for lag, i in actions]
        return replace(self, entries=entries[: len(self.origins)], inputs=inputs)

    def written(self, names: Sequence[str] = (), step: float = 1.0) -> str:
        """The kinetic energy T, the potential energy V, and the force F on each joint."""
        q = [names[i] if names else f"q{i}" for i in self.entries]
        kinetic: list[Addend] = []
        potential: list[Addend] = []
        forces: list[list[Addend]] = [[] for _ in q]
        for term in sorted(self.terms, key=lambda term: term.kind is not Kind.INPUT):
            kind, i, j, shape = term
            value, factors = self._shaped(shape, self.terms[term], q)
            if kind is Kind.INERTIA:
                speeds = [f"{q[i]}′²"] if i == j else [f"{q[i]}′", f"{q[j]}′"]
                kinetic.append((value * step**2 / (1 + (i == j)), factors + speeds))
            elif kind is Kind.POTENTIAL:
                potential.append((value, factors))
            elif kind in (Kind.BIAS, Kind.INPUT):
                forces[i].append((value, [self.inputs[j]] if kind is Kind.INPUT else []))
            elif kind is Kind.DEAD:
                forces[i].append((-value, [f"sign({self.inputs[j]})"]))
            else:
                slip = f"{q[i]}′" + f" − {q[j]}′" * (i != j)
                drag, law = value * step, slip if i == j else f"({slip})"
                if kind is Kind.DRY:
                    drag, law = value, f"sign({slip})"
                for joint, sign in {j: 1, i: -1}.items():
                    forces[joint].append((sign * drag, [law]))
        sums = {"T": kinetic, "V": potential} | {
            f"F({name})": force for name, force in zip(q, forces, strict=True)
        }
        return "\n".join(f"{name} = {' '.join(_sum(parts)) or 0}" for name, parts in sums.items())

    def _shaped(self, shape: Shape, values: Array, q: Sequence[str]) -> Addend:
        """A cosine and a sine become one cosine, whose phase is within a quarter turn of zero."""
        factors = [f"({_shifted(q[i], self.origins[i])})" for i in shape.slides]
        if len(factors) == 2 and factors[0] == factors[1]:
            factors = [factors[0] + "²"]
        if not shape.wave:
            return values[0], factors
        sign = math.copysign(1, values[0])
        angle = " ".join(_sum([(frequency, [q[i]]) for i, frequency in shape.wave]))
        phase = round(math.atan2(sign * values[1], sign * values[0]), 2)
        return sign * math.hypot(*values), [*factors, f"cos({_shifted(angle, phase)})"]


def _unit(machine: Machine, term: Term) -> float:
    """By how much a coefficient of the machine's scaled equations exceeds that of the data's."""
    kind, i, j, shape = term
    moved = {Kind.POTENTIAL: [], Kind.INERTIA: [i, j], Kind.VISCOUS: [i, j]}.get(kind, [i])
    column = {Kind.INPUT: j, Kind.DEAD: len(machine.effort) // 2 + j}.get(kind)
    effort = 1.0 if column is None else machine.effort[column]
    return effort * machine.length[[*moved, *shape.slides]].prod()


def _shifted(name: str, origin: float) -> str:
    return " ".join(_sum([(1, [name]), (-origin, [])])) if origin else name


def _sum(addends: Sequence[Addend]) -> Iterator[str]:
    for k, (value, factors) in enumerate(addends):
        size = f"{abs(value):.3g}"
        sign = ("− " if value < 0 else "+ ") if k else "−" * int(value < 0)
        yield sign + " ".join([size] * (size != "1" or not factors) + factors)
