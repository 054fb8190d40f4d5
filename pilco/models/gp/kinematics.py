"""What the trapezoid rule says of a position's change, so that a GP need learn only the rest."""

import torch
from torch import Tensor

from pilco.models.inference import CLEAR, trapezoid
from pilco.structure import Structure


def kinematics(
    inputs: Tensor, changes: Tensor, structure: Structure | None
) -> tuple[Tensor, Tensor]:
    """`mix` (state, state) and `known` (state, inputs), with changes = mix @ rest + known @ inputs.

    What is known of a velocity's change then carries over to its position's.
    """
    size = changes.shape[1]
    mix, known = torch.eye(size).to(inputs), inputs.new_zeros(size, inputs.shape[1])
    if structure is None:
        return mix, known
    coordinates, clearest = structure.coordinates, 0.0
    for k, position in enumerate(coordinates.moved):  # It goes on moving as it did.
        known[position, len(coordinates.encoded) + k] = 1.0
    for position, velocity in structure.joints:
        source = coordinates.encoded.index(coordinates.kept[velocity])
        steps, shares = trapezoid(inputs[:, source], changes[:, velocity], changes[:, [position]])
        step = float(steps.nan_to_num(0))
        if shares < CLEAR:
            clearest = clearest or abs(step)
        elif clearest and abs(abs(step) / clearest - 1) < 0.5:  # The position is mostly noise.
            step = clearest if step > 0 else -clearest
        mix[position, velocity], known[position, source] = step / 2, step
    return mix, known
