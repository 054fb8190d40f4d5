"""The next move of a machine from its last one, without its velocities."""

import torch

from pilco.circuit import Circuit, Wires
from pilco.stages import Affine, Flow

SHOTS = 3


def next_moves(circuit: Circuit, flow: Flow, reads: Wires) -> Wires:
    """Find the velocities with which the last step would have made its moves, and go on from there.

    Args:
        flow: That of an `EncodedMachine`.
        reads: The positions, their last moves, and the actions, latest first. They go back one step
            further than those that the flow reads.
    """
    size = flow.outputs // 2
    positions, moves, sent = reads[:size], reads[size : 2 * size], reads[2 * size :]
    acting = flow.rates.arguments - flow.parameters.shape[1] - flow.outputs

    def combined(weights: list[float], *terms: Wires) -> Wires:
        eye = torch.eye(len(terms[0]), dtype=torch.float64)
        matrix = torch.cat([weight * eye for weight in weights], 1)
        return circuit.add(Affine(matrix, 0 * eye[0], 0 * eye[0]), sum(terms, []))

    clock, before, aim = combined([0], moves[:1]), combined([1, -1], positions, moves), moves
    for _ in range(SHOTS):
        shot = circuit.add(flow, before + aim + clock + sent[-acting:])
        # A joint that is quicker by the miss of this shot covers about that much more in a step.
        aim = combined([1, 1, -1], aim, moves, shot[:size])
    velocities = combined([1, 1], aim, shot[size : 2 * size])
    return circuit.add(flow, positions + velocities + clock + sent[:acting])[:size]
