"""Sets of rows on which an axis can be negated alone, as each sex can in ``real(age * sex)``.

The axis's columns then span a direct sum of spaces, one for each group. Multiplying by any function
of the rows keeps those spaces apart, so the eigenvectors of such a product find them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from mdstats._typing import Array
from mdstats.least_squares import cross
from mdstats.predictor.structure import Structure

_LINKED = 1e-7  # of a cross-product between orthonormal columns
_NEW_DIRECTION = 1e-6  # of a column's length


@dataclass(frozen=True, eq=False)
class SignGroups:
    """Vectors are over the constant, then the axis's whitened columns."""

    score: int
    # Per group: its constant, then its own part of each of the user's columns in turn, orthonormal.
    bases: tuple[Array, ...]

    def symmetric(self, structure: Structure) -> bool:
        """Whether the signs change nothing, as the axis is orthogonal to all others."""
        pairs = structure.form.pairs
        return not ((pairs[0] != 0) & ((pairs == self.score).sum(axis=0) == 1)).any()

    def alignment(self, structure: Structure, coefs: Array) -> Array:
        """The signs that make each group's level and slopes most like the largest group's."""
        axis, size = self._axis(structure, coefs), max(map(len, self.bases))
        axis /= np.abs(axis).max()  # a straightened axis's intercept is too large to square
        own = [np.pad(basis @ axis, (0, size - len(basis))) for basis in self.bases]
        largest = own[int(np.argmax([basis[0, 0] for basis in self.bases]))]
        return np.where(np.array(own) @ largest < 0, -1.0, 1.0)

    def negated(self, structure: Structure, coefs: Array, signs: Array) -> Array:
        """A plain root's coefficients, with the axis multiplied by ``signs`` in each group."""
        form, old = structure.form, self._axis(structure, coefs)
        new = signs @ np.array([basis @ old @ basis for basis in self.bases])
        length = float(np.linalg.norm(new[1:])) or 1.0
        change = np.eye(len(form.loadings))
        change[self.score, [0, self.score]] = new[0] - old[0], length
        coefs = coefs.copy()
        coefs[: form.n_pairs] = (change.T @ form.matrix(coefs) @ change)[tuple(form.pairs)]
        coefs[self._direction(structure)] = new[1:] / length
        return coefs

    def _direction(self, structure: Structure) -> Array:
        form = structure.form
        return np.asarray(form.n_pairs + np.flatnonzero(form.free[0] == self.score))

    def _axis(self, structure: Structure, coefs: Array) -> Array:
        """Up to its scale: the score, plus the intercept that completes its square."""
        matrix = structure.form.matrix(coefs)
        intercepts = np.linalg.lstsq(matrix[1:, 1:], matrix[0, 1:], rcond=_LINKED**2)[0]
        return np.append(intercepts[self.score - 1], coefs[self._direction(structure)])


def find_sign_groups(
    score: int, whitened: Array, weights: Array | None, forward: Array
) -> SignGroups | None:
    """``forward`` has the user's columns of the axis, in terms of the constant and ``whitened``."""
    n_rows = whitened.shape[1]
    columns = np.concatenate([np.ones((1, n_rows)), whitened])
    draws = np.random.default_rng(0).standard_normal((2, n_rows)) / np.sqrt(n_rows)
    first, second = (cross(columns, each if weights is None else each * weights) for each in draws)
    vectors = np.linalg.eigh(first)[1]
    count, labels = connected_components(np.abs(vectors.T @ second @ vectors) > _LINKED)
    if count == 1:
        return None
    wanted = np.column_stack([np.eye(len(columns))[0], forward])
    wanted /= np.maximum(np.linalg.norm(wanted, axis=0), np.finfo(float).tiny)
    spaces = [vectors[:, labels == label] for label in range(count)]
    return SignGroups(score, tuple(_in_order(space.T @ wanted) @ space.T for space in spaces))


def _in_order(columns: Array) -> Array:
    """Gram and Schmidt's basis, passing over the columns that add nothing."""
    basis = np.zeros((0, len(columns)))
    for column in columns.T:
        rest = column - basis @ column @ basis
        if len(basis) < len(columns) and (length := np.linalg.norm(rest)) > _NEW_DIRECTION:
            basis = np.vstack([basis, rest / length])
    return basis
