"""Solves x = b + M x for a discounted chain M, without a factorisation that could fill in."""

import functools

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab
from threadpoolctl import ThreadpoolController

from mbrl.arrays import Floats, Ints
from mbrl.compiling import kernel

_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def estimate(matrix: sparse.csr_array, b: Floats, share: float) -> Floats | None:
    """An x that leaves at most this share of b as its residual; None if that takes too long.

    Were each state to go only to its likeliest successor, one pass back along those paths would
    solve the equations. That pass is the preconditioner, and BiCGSTAB makes up for the rest.
    """
    successor, weight = _likeliest(matrix.indptr, matrix.indices, matrix.data)
    paths = successor, weight, *_arrange(successor)
    size = abs(b).max()
    if is_deterministic(matrix) or size == 0:
        return _pass_back(*paths, b)

    def preconditioned(y: Floats) -> Floats:
        x = _pass_back(*paths, y)
        return x - matrix @ x

    system = LinearOperator(matrix.shape, preconditioned, dtype=float)
    # Threads make dot products this short several times slower on a busy machine.
    with np.errstate(all="ignore"), _libraries().limit(limits=1, user_api="blas"):
        y, failed = bicgstab(system, b / size, rtol=share, maxiter=150)
    return None if failed else size * _pass_back(*paths, y)


def is_deterministic(matrix: sparse.csr_array) -> bool:
    return matrix.nnz <= matrix.shape[0] and np.diff(matrix.indptr).max() <= 1


@kernel()
def _likeliest(offsets: Ints, columns: Ints, entries: Floats) -> tuple[Ints, Floats]:
    """The column and the value of each row's largest entry."""
    states = len(offsets) - 1
    successor, weight = np.empty(states, np.uint32), np.empty(states)
    for state in range(states):
        column, largest = state, 0.0
        for entry in range(np.uint64(offsets[state]), np.uint64(offsets[state + 1])):
            column = columns[entry] if entries[entry] > largest else column
            largest = max(largest, entries[entry])
        successor[state], weight[state] = column, largest
    return successor, weight


@kernel()
def _arrange(successor: Ints) -> tuple[Ints, Ints]:
    """Every path runs into a loop. Gives one root on each loop, and the other states in an order
    in which each comes before its successor (Kahn 1962)."""
    states = len(successor)
    incoming = np.zeros(states, np.int32)
    for ahead in successor:
        incoming[ahead] += 1
    roots, order = np.empty(states, np.uint32), np.empty(states + 1, np.uint32)
    loops = listed = followed = 0
    for state in range(states):
        order[listed] = state
        listed += incoming[state] == 0
    while followed < listed:
        order[listed] = ahead = successor[order[followed]]
        incoming[ahead] -= 1
        followed, listed = followed + 1, listed + (incoming[ahead] == 0)
    for root in range(states):
        if incoming[root] > 0:
            roots[loops], ahead = root, successor[root]
            loops += 1
            while ahead != root:
                order[listed], incoming[ahead] = ahead, 0
                listed, ahead = listed + 1, successor[ahead]
    return roots[:loops], order[:listed]


@kernel(error_model="numpy")
def _pass_back(successor: Ints, weight: Floats, roots: Ints, order: Ints, b: Floats) -> Floats:
    """Solves x(s) = b(s) + weight(s) x(successor(s)). At a root, that is a geometric series."""
    x = b.copy()
    for root in roots:
        lap, discount, state = b[root], weight[root], successor[root]
        while state != root:
            lap += discount * b[state]
            discount, state = discount * weight[state], successor[state]
        x[root] = lap / (1 - discount)
    for state in order[::-1]:
        x[state] += weight[state] * x[successor[state]]
    return x
