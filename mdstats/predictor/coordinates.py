"""Unconstrained coordinates for the sets of ``P`` that a model can reach.

Write ``f = c + 2 g's + s'A s`` in the axes' scores ``s``. Each system is a polynomial map onto such
a set, on which an edge of the set is an ordinary point where Newton's method converges as fast as
anywhere else. A point is the system's own coordinates, then the directions of the axes that have
several columns, then the covariates' coefficients.

finite
    ``f`` is a signed sum of squared rows, ``(intercept + slopes's)^2``. Estimated correlations
    are absorbed by rotating a kind's rows to triangular form, with the intercept on the first.
    With real axes only, and no outer intercept, this covers the limits too.
relaxed
    ``c`` and ``g`` are free, and each kind's block of ``A`` is a square: the model with a
    constant axis of each kind added, and all its limits.
paired
    ``finite``, with one real and one imaginary row, ``(a + t u's)^2 - (b + t v's)^2``, rewritten
    in ``t = 1 / (a + b)`` and ``c = a^2 - b^2`` as ``(c + u's - v's) (1 + t^2 (u's + v's))``.
    The limit where both intercepts diverge is ``t = 0``.
raised
    ``finite``, for a model with an outer intercept. The sharpness is ``k = t^2``. One real row
    ``(1 - k) / k + l's`` carries the root's height, and the others are divided by ``t``, so that
    ``f = 2 (1 - k) l's + k (l's)^2 + the other squares``. The parabola is ``t = 0``.
vertex
    ``raised``, for one axis of one column: ``f = (a + b s)^2``, and the constant axis carries the
    height. If the vertex must lie in a range, that row is a sum of the two rows that vanish at the
    ends of the range, with squares as coefficients.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.polynomial import Polynomial
from mdstats.predictor.signed_rows import Places, SignedRows
from mdstats.predictor.structure import Structure

_PLUS = np.ones(1)


@dataclass(frozen=True, eq=False)
class Coordinates:
    structure: Structure
    polynomial: Polynomial  # gives the entries of P, then the sharpness of a raised form
    rows: tuple[Places, ...]
    linear: tuple[int, ...] = ()  # relaxed: the entries of P that theta starts with
    paired: bool = False
    # The power of t by which each finite coordinate is multiplied, if the first has become t.
    powers: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def size(self) -> int:
        return self.polynomial.size

    @property
    def raised(self) -> bool:
        return bool(self.powers.size) and not self.paired

    def from_finite(self, theta: Array) -> Array:
        """Convert from the finite coordinates that ``rows`` describes, and a plain root."""
        if not self.powers.size:
            return theta
        theta, form = theta.copy(), self.structure.form
        if self.paired:
            mirror = self.imaginary_mask(theta.shape[1])
            theta[:, mirror] *= np.where(theta[:, :1] * theta[:, 1:2] < 0, -1.0, 1.0)
            t = 1 / (theta[:, 0] + theta[:, 1])
            theta[:, 1] = (theta[:, 0] - theta[:, 1]) / t
        else:
            if not self.linear:
                real = self.rows[0].levels + self.rows[0].slopes
                theta[:, real] *= np.where(theta[:, :1] < 0, -1.0, 1.0)
            height = np.sqrt(np.abs(theta[:, 0])) if self.linear else theta[:, 0]
            theta[:, self.size + form.n_inside - form.n_pairs] += form.sign * height
            t = 1 / np.sqrt(1 + height)
        theta[:, : self.size] *= t[:, None] ** self.powers
        theta[:, 0] = t
        return theta

    def imaginary_mask(self, n_coordinates: int) -> Array:
        """The finite coordinates that, all set to 0, leave only the real axes."""
        mask = np.zeros(n_coordinates, dtype=bool)
        for rows in self.rows[1:]:
            mask[rows.levels + rows.slopes] = True
        return mask

    def slope_mask(self, n_coordinates: int) -> Array:
        """The coordinates that, all set to 0, leave ``f`` constant."""
        mask = np.zeros(n_coordinates, dtype=bool)
        mask[1 : len(self.linear)] = True
        for rows in self.rows:
            mask[rows.slopes] = True
        return mask


def _polynomial(
    structure: Structure, tensors: list[Array], power: int = 0, squared: tuple[int, ...] = ()
) -> Polynomial:
    """With ``t ** power`` as the sharpness, if the form has one."""
    stacked = np.stack(tensors)
    if structure.raised:
        sharpness = np.zeros_like(stacked[:, :1])
        sharpness[power, 0, 0, 0] = 1.0
        stacked = np.concatenate([stacked, sharpness], axis=1)
    return Polynomial(stacked, squared)


def _one(matrix: Array) -> Array:
    row = np.zeros_like(matrix[:1])
    row[0, 0, 0] = 1.0
    return row


def _split(matrix: Array, leading: list[int]) -> tuple[Array, Array, Array, Array]:
    """The slopes of the ``leading`` rows, the other rows' parts without and with the coordinates
    in those slopes, and which coordinates those are."""
    matrix[leading, 0] = 0.0
    shared = np.asarray(matrix[leading].any(axis=(0, 1)))
    others = matrix.copy()
    others[leading] = 0.0
    return matrix[leading], others * ~shared, others * shared, shared[1:]


@lru_cache(maxsize=32)
def finite_coordinates(structure: Structure) -> Coordinates:
    squares = SignedRows(structure, 0)
    rows = tuple(squares.add(group, True) for group in structure.groups)
    matrix = squares.matrix()
    return Coordinates(structure, _polynomial(structure, [squares.product(matrix, matrix)]), rows)


@lru_cache(maxsize=32)
def relaxed_coordinates(structure: Structure) -> Coordinates:
    if structure.mixed:
        return free_trend_coordinates(structure)
    wider = structure.with_real_constant()
    return raised_coordinates(wider, 0) if structure.raised else finite_coordinates(wider)


@lru_cache(maxsize=32)
def free_trend_coordinates(structure: Structure) -> Coordinates:
    """``g`` is free. With real axes only that leaves the model, except at the parabola."""
    linear = np.flatnonzero(structure.form.pairs[0] == 0)
    squares = SignedRows(structure, len(linear))
    rows = tuple(squares.add(group, False) for group in structure.groups)
    matrix = squares.matrix()
    tensor = squares.product(matrix, matrix)
    free = np.arange(structure.raised, len(linear))
    tensor[linear[free], 0, free + 1] = tensor[linear[free], free + 1, 0] = 0.5
    entries = tuple(linear.tolist())
    if not structure.raised:
        return Coordinates(structure, _polynomial(structure, [tensor]), rows, entries)
    polynomial = _polynomial(structure, [tensor, 0 * tensor, 0 * tensor], 2)
    powers = 1.0 + (np.arange(squares.size) < len(linear))
    return Coordinates(structure, polynomial, rows, entries, powers=powers)


@lru_cache(maxsize=32)
def paired_coordinates(structure: Structure, pivots: tuple[int, int]) -> Coordinates:
    squares = SignedRows(structure, 2)
    rows = tuple(
        squares.add(group, True, first, pivot)
        for first, (group, pivot) in enumerate(zip(structure.groups, pivots, strict=True))
    )
    matrix = squares.matrix()
    leading = [int(matrix[:, 0, 1 + first].argmax()) for first in range(2)]
    (real, imag), plain, scaled, shared = _split(matrix, leading)
    left = (real - imag)[None]
    left[0, 0, 2] = 1.0
    tensors = [
        squares.product(plain, plain) + squares.product(left, _one(matrix), _PLUS),
        2.0 * squares.product(plain, scaled),
        squares.product(scaled, scaled) + squares.product(left, (real + imag)[None], _PLUS),
    ]
    polynomial = _polynomial(structure, tensors)
    return Coordinates(structure, polynomial, rows, paired=True, powers=-1.0 * shared)


@lru_cache(maxsize=32)
def raised_coordinates(structure: Structure, pivot: int) -> Coordinates:
    squares = SignedRows(structure, 1)
    real, *imaginary = structure.groups
    rows = squares.add(real, True, 0, pivot), *(squares.add(group, True) for group in imaginary)
    matrix = squares.matrix()
    lead, plain, scaled, shared = _split(matrix, [int(matrix[:, 0, 1].argmax())])
    trend = 2.0 * squares.product(lead, _one(matrix), _PLUS)
    tensors = [
        squares.product(plain, plain) + trend,
        2.0 * squares.product(plain, scaled),
        squares.product(scaled, scaled) + squares.product(lead, lead, _PLUS) - trend,
    ]
    return Coordinates(structure, _polynomial(structure, tensors, 2), rows, powers=1.0 * ~shared)


@lru_cache(maxsize=32)
def vertex_coordinates(structure: Structure) -> Coordinates:
    row = np.zeros((1, 2, 4))
    row[0, :, 2:] = np.eye(2)
    if structure.bend_range is not None:
        row[0, 0, 2:], row[0, 1, 2:] = np.negative(structure.bend_range), 1.0
    tensor = SignedRows(structure, 3).product(row, row, _PLUS)
    squared = () if structure.bend_range is None else (1, 2)
    return Coordinates(
        structure, _polynomial(structure, [tensor, 0 * tensor, 0 * tensor], 2, squared), ()
    )
