"""The one weighted regression. Columns are (..., columns, rows), and roughly centred."""

import numpy as np
from scipy.linalg import lapack

from mdstats._typing import Array
from mdstats.blocks import row_blocks

RIDGE = 1e-12  # of each column's own sum of squares: enough to share out collinear columns
MANY_COLUMNS = 100  # beyond which a factorisation costs more than a pass over the rows
# BLAS pads so thin a product, which is then two or three times quicker a column at a time.
_FEW_COLUMNS, _MANY_ROWS = 8, 4000
_WELL_POSED = 1e-5
_COLLINEAR = 1e-11  # of a combination's squared length, for columns of length 1


def cross(columns: Array, weights: Array | None, others: Array | None = None) -> Array:
    """The weighted cross-product of ``columns`` with ``others``, or with themselves."""
    if weights is not None and weights.ndim == 1 and columns.ndim == 2 and others is None:
        # In blocks, so that no second copy of many rows is made.
        spans = row_blocks(len(weights), len(columns))
        return np.asarray(sum(squares_of(columns[:, span], weights[span]) for span in spans))
    weighted = columns if weights is None else columns * weights[..., None, :]
    return np.asarray(weighted @ (columns if others is None else others).swapaxes(-1, -2))


def squares_of(columns: Array, weights: Array) -> Array:
    """`cross` of one block of rows with itself."""
    size, n_rows = columns.shape[-2:]
    if size > _FEW_COLUMNS or n_rows < _MANY_ROWS or columns.ndim > 2:
        return np.asarray((columns * weights[..., None, :]) @ columns.swapaxes(-1, -2))
    total = np.empty((*weights.shape[:-1], size, size))
    for end, column in enumerate(columns, 1):
        total[..., end - 1, :end] = total[..., :end, end - 1] = (column * weights) @ columns[:end].T
    return total


def ridge_solve(gram: Array, moments: Array, ridge: float = RIDGE) -> Array:
    squares = gram.diagonal(axis1=-2, axis2=-1)
    extra = ridge * (squares + RIDGE * squares.max(axis=-1, keepdims=True, initial=1e-200))
    damped = gram + extra[..., None] * np.eye(gram.shape[-1])
    if damped.ndim == 2:
        return np.asarray(np.linalg.solve(damped, moments.T).T)
    return np.asarray(np.linalg.solve(damped, moments[..., None])[..., 0])


def regress(
    columns: Array, response: Array, weights: Array | None = None, ridge: float = RIDGE
) -> Array:
    """Coefficients, (..., columns), for each ``response``, (..., rows)."""
    pulls = response if weights is None else response * weights
    return ridge_solve(cross(columns, weights), (columns @ pulls[..., None])[..., 0], ridge)


def inverse_factor(gram: Array, least: float = _WELL_POSED) -> Array | None:
    """``W`` with ``W gram W' = 1``, by Cholesky, which is many times quicker than eigenvectors.

    ``None`` if no more than the share ``least`` of some column is new beside those before it.
    """
    if not len(gram):
        return gram
    factor, failed = lapack.dpotrf(gram, lower=True)
    if failed or not (factor.diagonal() ** 2 > least * gram.diagonal()).all():
        return None
    return np.asarray(lapack.dtrtri(factor, lower=True)[0])


def orthonormal(gram: Array, squares: Array | None = None) -> Array:
    """Combinations that turn ``gram`` into the identity, less those that are negligible.

    ``squares`` are the columns' sums of squares before anything was regressed out of them.
    """
    squares = gram.diagonal() if squares is None else squares
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    scaled = gram / np.outer(lengths, lengths)
    if (
        len(gram) > MANY_COLUMNS
        and scaled.diagonal().min() > _WELL_POSED
        and (factor := inverse_factor(scaled)) is not None
    ):
        return np.asarray(factor / lengths)
    values, vectors = np.linalg.eigh(scaled)
    kept = values > _COLLINEAR
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T / lengths)
