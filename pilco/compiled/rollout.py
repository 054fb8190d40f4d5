"""A circuit run along a horizon and back: the twin of the loop in `pilco.circuit`.

Each step has a stretch of tape. It starts with the joint Gaussian of all wires (the covariance,
then a row with the mean), and goes on with each stage's slopes and its own notes.
"""

from pilco.compiled.affine import affine_backward, affine_forward
from pilco.compiled.draws import draw_probes
from pilco.compiled.expansion import expansion_backward, expansion_forward
from pilco.compiled.flow import flow_backward, flow_forward
from pilco.compiled.jit import helper, kernel
from pilco.compiled.lanes import LANES, load, spread, store
from pilco.compiled.matrices import cholesky, inner, rows_of, times
from pilco.compiled.memory import Indices, Matrix, blank, view
from pilco.compiled.records import (
    AFFINE,
    EXPANSION,
    FINISHED,
    FIRST_WIRE,
    FLOW,
    INPUTS,
    INTEGERS,
    KIND,
    MATERN,
    NUMBERS,
    OPAQUE,
    OUTPUTS,
    SINES,
    TAPE,
    Signal,
)
from pilco.compiled.sigma import place, probes_backward, probes_forward, probes_in
from pilco.compiled.sines import sines_backward, sines_forward


@helper
def _read(joint: Matrix, row: Indices, reads: Indices, slopes: Matrix) -> Signal:
    """A stage's share of the joint. The output's covariance is made symmetric."""
    inputs, outputs, first, last = row[INPUTS], row[OUTPUTS], row[FIRST_WIRE], len(joint) - 1
    before, after = blank(inputs + 1, inputs), blank(outputs + 1, outputs)
    for i in range(inputs):
        before[inputs, i] = joint[last, reads[i]]
        for j in range(inputs):
            before[i, j] = joint[reads[i], reads[j]]
    for a in range(outputs):
        after[outputs, a] = joint[last, first + a]
        for b in range(outputs):
            after[a, b] = 0.5 * (joint[first + a, first + b] + joint[first + b, first + a])
    return Signal(before[inputs:], before[:inputs], after[outputs:], after[:outputs], slopes)


@kernel
def forward(
    table: Indices,
    integers: Indices,
    numbers: Matrix,
    watched: Indices,
    drive: Matrix,
    means: Matrix,
    covs: Matrix,
    carried: int,
    tapes: Matrix,
    paused: int,
) -> int:
    """Fill means[:, 1:] and covs[:, 1:] with the watched wires; index 0 holds the start."""
    wires = table[-1, FIRST_WIRE] + table[-1, OUTPUTS]
    for now in range(max(paused, 0), tapes.shape[1] * len(table)):
        step, stage = divmod(now, len(table))
        row = table[stage]
        inputs, outputs, first = row[INPUTS], row[OUTPUTS], row[FIRST_WIRE]
        reads, own = integers[row[INTEGERS] :], numbers[row[NUMBERS] :]
        pauses = row[KIND] == OPAQUE and now != paused
        for batch in range(tapes.shape[0]):
            tape = tapes[batch, step]
            joint = view(tape, 0, wires + 1, wires)
            if stage == 0:
                for i in range(carried):
                    joint[wires, i] = means[batch, step, i]
                    for j in range(carried):
                        joint[i, j] = covs[batch, step, i, j]
                for i in range(drive.shape[1]):
                    joint[wires, carried + i] = drive[step, i]

            signal = _read(joint, row, reads, view(tape, row[TAPE], outputs, inputs))
            notes = tape[row[TAPE] + signal.slopes.size :]
            if row[KIND] == AFFINE:
                affine_forward(own, signal)
            elif row[KIND] == SINES:
                sines_forward(own, signal)
            elif row[KIND] == FLOW:
                flow_forward(own, reads[inputs:], notes, signal)
            elif row[KIND] == EXPANSION:
                expansion_forward(own, row, reads[inputs:], notes, signal)
            else:
                probes = probes_in(notes, signal)
                place(signal.in_mean, cholesky(signal.in_cov, signal.in_mean)[0], probes.x)
                if pauses:
                    continue
                if row[KIND] == MATERN:
                    draw_probes(own, row, reads[inputs:], probes)
                probes_forward(probes, signal)

            cross = times(signal.slopes, rows_of(joint, reads, inputs))
            for a in range(outputs):
                joint[wires, first + a] = signal.mean[0, a]
                for j in range(first):
                    joint[first + a, j] = joint[j, first + a] = cross[a, j]
                for b in range(a + 1):
                    joint[first + a, first + b] = joint[first + b, first + a] = signal.cov[a, b]

            if stage == len(table) - 1:
                for i in range(len(watched)):
                    means[batch, step + 1, i] = joint[wires, watched[i]]
                    for j in range(len(watched)):
                        covs[batch, step + 1, i, j] = joint[watched[i], watched[j]]
        if pauses:
            return now
    return FINISHED


@kernel
def backward(
    table: Indices,
    integers: Indices,
    numbers: Matrix,
    watched: Indices,
    d_drive: Matrix,
    d_means: Matrix,
    d_covs: Matrix,
    carried: int,
    tapes: Matrix,
    d_numbers: Matrix,
) -> None:
    """Carry the derivatives by the watched wires back to the start, drive and numbers."""
    wires = table[-1, FIRST_WIRE] + table[-1, OUTPUTS]
    for batch in range(tapes.shape[0]):
        for step in range(tapes.shape[1] - 1, -1, -1):
            tape = tapes[batch, step]
            joint, d_joint = view(tape, 0, wires + 1, wires), blank(wires + 1, wires)
            for i in range(len(watched)):
                d_joint[wires, watched[i]] += d_means[batch, step + 1, i]
                for j in range(len(watched)):
                    d_joint[watched[i], watched[j]] += d_covs[batch, step + 1, i, j]

            for stage in range(len(table) - 1, -1, -1):
                row = table[stage]
                inputs, outputs, first = row[INPUTS], row[OUTPUTS], row[FIRST_WIRE]
                reads = integers[row[INTEGERS] :]
                own, d_own = numbers[row[NUMBERS] :], d_numbers[row[NUMBERS] :]
                signal = _read(joint, row, reads, view(tape, row[TAPE], outputs, inputs))

                d_cross = blank(outputs, wires)
                for a in range(outputs):
                    for j in range(first):
                        d_cross[a, j] = d_joint[first + a, j] + d_joint[j, first + a]
                    for i in range(inputs):
                        for j in range(0, first, LANES):
                            pushed = spread(signal.slopes, a, i) * load(d_cross, a, j)
                            store(d_joint, reads[i], j, load(d_joint, reads[i], j) + pushed)

                after = _read(d_joint, row, reads, inner(d_cross, rows_of(joint, reads, inputs)))
                d = Signal(
                    blank(1, inputs), blank(inputs, inputs), after.mean, after.cov, after.slopes
                )
                notes = tape[row[TAPE] + signal.slopes.size :]
                if row[KIND] == AFFINE:
                    affine_backward(own, d_own, signal, d)
                elif row[KIND] == SINES:
                    sines_backward(own, signal, d)
                elif row[KIND] == FLOW:
                    flow_backward(own, reads[inputs:], notes, signal, d)
                elif row[KIND] == EXPANSION:
                    expansion_backward(own, d_own, row, reads[inputs:], notes, signal, d)
                else:
                    probes_backward(probes_in(notes, signal), signal, d)
                for i in range(inputs):
                    d_joint[wires, reads[i]] += d.in_mean[0, i]
                    for j in range(inputs):
                        d_joint[reads[i], reads[j]] += d.in_cov[i, j]

            for i in range(carried):
                d_means[batch, step, i] += d_joint[wires, i]
                for j in range(carried):
                    d_covs[batch, step, i, j] += 0.5 * (d_joint[i, j] + d_joint[j, i])
            for i in range(d_drive.shape[1]):
                d_drive[step, i] += d_joint[wires, carried + i]
