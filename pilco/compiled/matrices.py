"""Linear algebra on small matrices with padded rows, where a call to BLAS would dominate."""

import numpy as np

from pilco.compiled.jit import helper
from pilco.compiled.lanes import LANES, load, spread, store, total, zeros
from pilco.compiled.memory import Indices, Matrix, blank, padded


@helper
def add(into: Matrix, factor: float, matrix: Matrix) -> None:
    """into += factor * matrix"""
    for i in range(into.shape[0]):
        for j in range(0, into.shape[1], LANES):
            store(into, i, j, load(into, i, j) + factor * load(matrix, i, j))


@helper
def times(left: Matrix, right: Matrix) -> Matrix:
    """left @ right"""
    out = blank(left.shape[0], right.shape[1])
    for i in range(left.shape[0]):
        for j in range(0, right.shape[1], LANES):
            sums = zeros()
            for k in range(right.shape[0]):
                sums += spread(left, i, k) * load(right, k, j)
            store(out, i, j, sums)
    return out


@helper
def times_lanes(left: Matrix, right: Matrix, rows: int) -> Matrix:
    """left[:rows] @ right for one vector of columns, or zeros if `left` is empty.

    It takes eight rows at a time so that no sum waits for another, so the rows must be padded.
    """
    out = blank(padded(rows), LANES)
    for i in range(0, min(rows, len(left)), 8):
        a = b = c = d = e = f = g = h = zeros()
        for j in range(len(right)):
            k = load(right, j, 0)
            a, b = a + k * spread(left, i, j), b + k * spread(left, i + 1, j)
            c, d = c + k * spread(left, i + 2, j), d + k * spread(left, i + 3, j)
            e, f = e + k * spread(left, i + 4, j), f + k * spread(left, i + 5, j)
            g, h = g + k * spread(left, i + 6, j), h + k * spread(left, i + 7, j)
        for row, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(out, i + row, 0, sums)
    return out


@helper
def inner(left: Matrix, right: Matrix) -> Matrix:
    """left @ rightᵀ"""
    out = blank(left.shape[0], right.shape[0])
    for i in range(left.shape[0]):
        for j in range(right.shape[0]):
            sums = zeros()
            for k in range(0, left.shape[1], LANES):
                sums += load(left, i, k) * load(right, j, k)
            out[i, j] = total(sums)
    return out


@helper
def rows_of(matrix: Matrix, rows: Indices, count: int) -> Matrix:
    """matrix[rows[:count]]"""
    out = blank(count, matrix.shape[1])
    for i in range(count):
        for j in range(0, matrix.shape[1], LANES):
            store(out, i, j, load(matrix, rows[i], j))
    return out


@helper
def transposed(matrix: Matrix, columns: int) -> Matrix:
    out = blank(columns, matrix.shape[0])
    for i in range(columns):
        for j in range(matrix.shape[0]):
            out[i, j] = matrix[j, i]
    return out


@helper
def weighted(matrix: Matrix, weights: Matrix) -> Matrix:
    """Each column of the matrix times its entry of the vector `weights`."""
    out = blank(matrix.shape[0], matrix.shape[1])
    for i in range(matrix.shape[0]):
        for j in range(0, matrix.shape[1], LANES):
            store(out, i, j, load(matrix, i, j) * load(weights, 0, j))
    return out


@helper
def row_sum(matrix: Matrix, row: int) -> float:
    sums = zeros()
    for j in range(0, matrix.shape[1], LANES):
        sums += load(matrix, row, j)
    return total(sums)


@helper
def widening_inverse(cov: Matrix, precisions: Matrix) -> tuple[Matrix, float]:
    """The inverse and log determinant of R = cov diag(precisions) + I, by Gauss-Jordan.

    R is a positive definite matrix with its rows and columns rescaled, so it needs no pivoting.
    """
    size = cov.shape[0]
    work, inverse = weighted(cov, precisions), blank(size, size)
    for i in range(size):
        work[i, i] += 1.0
        inverse[i, i] = 1.0
    determinant = 1.0
    for k in range(size):
        determinant *= work[k, k]
        scale = 1.0 / work[k, k]
        for j in range(0, size, LANES):
            store(work, k, j, scale * load(work, k, j))
            store(inverse, k, j, scale * load(inverse, k, j))
        for i in range(size):
            if i != k:
                factor = spread(work, i, k)
                for j in range(0, size, LANES):
                    store(work, i, j, load(work, i, j) - factor * load(work, k, j))
                    store(inverse, i, j, load(inverse, i, j) - factor * load(inverse, k, j))
    return inverse, np.log(determinant)


@helper
def cholesky(cov: Matrix, mean: Matrix) -> tuple[Matrix, Matrix]:
    """The twin of `Gaussian.root`, and the inverse of that root."""
    size = len(cov)
    root, inverse = blank(size, size), blank(size, size)
    for i in range(size):
        jitter = 1e-9 * abs(cov[i, i]) + 1e-20 * mean[0, i] ** 2 + 1e-30
        for j in range(i + 1):
            rest = cov[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            root[i, j] = np.sqrt(abs(rest) + jitter) if i == j else rest / root[j, j]
        for j in range(i + 1):
            rest = 1.0 * (i == j)
            for k in range(i):
                rest -= root[i, k] * inverse[k, j]
            inverse[i, j] = rest / root[i, i]
    return root, inverse


@helper
def cholesky_backward(root: Matrix, inverse: Matrix, d_root: Matrix) -> Matrix:
    """With root L, ∂/∂cov is the symmetric part of L⁻ᵀ Φ(Lᵀ ∂/∂L) L⁻¹ (Murray 2016), where Φ
    keeps the lower triangle and half the diagonal."""
    size = len(root)
    middle = times(transposed(root, size), d_root)
    for i in range(size):
        for j in range(i + 1):
            middle[i, j] = middle[j, i] = 0.5 * middle[i, j]
    return times(transposed(inverse, size), times(middle, inverse))
