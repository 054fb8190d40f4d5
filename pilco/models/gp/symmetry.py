"""The mirror symmetry that some transitions are able to refute."""

from dataclasses import replace

from torch import Tensor

from pilco.structure import Structure

DECISIVE = 3.0  # the gain in log evidence for which a symmetry is adopted


def refutable(inputs: Tensor, structure: Structure) -> Structure | None:
    """The symmetry to test on these inputs (n, inputs), or None if they could not refute any.

    Only an input that has been well to both sides of zero is mirrored. If a cart has kept to the
    right of the origin, the test is whether it behaves symmetrically wherever it is, which says
    nothing of the left.
    """
    shorter = inputs.amax(0).minimum(-inputs.amin(0))
    rarer = (inputs > 0).double().mean(0).minimum((inputs < 0).double().mean(0))
    both_sides = (shorter > inputs.abs().amax(0) / 4) & (rarer >= 0.1)
    lopsided = ((structure.mirror(inputs.shape[1]) < 0) & ~both_sides).nonzero()[:, 0].tolist()
    encoded, sines = structure.coordinates.encoded, [sin for sin, _ in structure.coordinates.waves]
    if any(k in sines or k >= len(encoded) for k in lopsided) or len(lopsided) == len(encoded):
        return None
    return replace(structure, symmetric=True, one_sided=tuple(encoded[k] for k in lopsided))
