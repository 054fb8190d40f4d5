"""Stages wired together, and the loops that run them along a horizon."""

from pilco.circuit.wiring import Circuit, Wires

__all__ = ["Circuit", "Wires"]
