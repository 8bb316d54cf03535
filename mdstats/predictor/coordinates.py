"""Unconstrained coordinates for the sets of ``P`` that a model can reach.

Write ``f = c + 2 g's + s'A s`` in the axes' scores ``s``. Each system is a polynomial map onto
such a set, on which an edge of the set is an ordinary point where Newton's method converges as
fast as anywhere else.

finite
    ``f`` is a signed sum of squared rows, ``(intercept + slopes's)^2``. Estimated correlations
    are absorbed by rotating a kind's rows to triangular form, with the intercept on the first.
    With real axes only this covers the limits too.
relaxed
    ``c`` and ``g`` are free, and each kind's block of ``A`` is a square: the model with a
    constant axis of each kind added, and all its limits.
paired
    ``finite``, with one real and one imaginary row, ``(a + t u's)^2 - (b + t v's)^2``, rewritten
    in ``t = 1 / (a + b)`` and ``c = a^2 - b^2`` as ``(c + u's - v's) (1 + t^2 (u's + v's))``.
    The limit where both intercepts diverge is ``t = 0``.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.structure import AxisGroup, Structure


@dataclass(frozen=True, eq=False)
class Polynomial:
    """``entries = sum_k t^k [1, theta]' tensors[k] [1, theta]``, where ``t = theta[0]``."""

    tensors: Array  # (powers, entries, 1 + size, 1 + size), symmetric in the last two

    @cached_property
    def size(self) -> int:
        return int(self.tensors.shape[2]) - 1

    @cached_property
    def _by_coordinate(self) -> Array:
        return np.ascontiguousarray(self.tensors.reshape(-1, self.size + 1).T)

    @cached_property
    def _second_derivatives(self) -> Array:
        powers, entries = self.tensors.shape[:2]
        return 2.0 * self.tensors[:, :, 1:, 1:].reshape(powers * entries, self.size**2)

    def expand(self, theta: Array) -> "Expansion":
        point = np.ones((len(theta), self.size + 1))
        point[:, 1:] = theta[:, : self.size]
        half = (point @ self._by_coordinate).reshape(len(theta), *self.tensors.shape[:3])
        terms = (half @ point[:, None, :, None])[..., 0]
        return Expansion(self, point[:, 1:2], terms, half[..., 1:])


class Expansion(NamedTuple):
    """A polynomial at a batch of points: each power's term, and half of that term's gradient."""

    polynomial: Polynomial
    t: Array
    terms: Array
    half: Array

    def value(self) -> Array:
        if self.terms.shape[1] == 1:
            return self.terms[:, 0]
        return _horner(self.terms, self.t)

    def jacobian(self) -> Array:
        if self.terms.shape[1] == 1:
            return 2.0 * self.half[:, 0]
        jacobian = 2.0 * _horner(self.half, self.t[:, :, None])
        jacobian[:, :, 0] = self.terms[:, 1] + 2.0 * self.t * self.terms[:, 2]
        return jacobian

    def curvature(self, pull: Array) -> Array:
        """The Hessian of ``pull @ entries``."""
        shape = (len(pull), self.polynomial.size, self.polynomial.size)
        second = self.polynomial._second_derivatives
        if self.terms.shape[1] == 1:
            return (pull @ second).reshape(shape)
        once = pull * self.t
        hessian = (np.concatenate([pull, once, once * self.t], axis=1) @ second).reshape(shape)
        rate = self.half[:, 1] + 2.0 * self.t[:, :, None] * self.half[:, 2]
        hessian[:, 0] = hessian[:, :, 0] = 2.0 * (pull[:, None, :] @ rate)[:, 0]
        hessian[:, 0, 0] = 2.0 * (pull * self.terms[:, 2]).sum(axis=1)
        return hessian


def _horner(terms: Array, t: Array) -> Array:
    return np.asarray(terms[:, 0] + t * (terms[:, 1] + t * terms[:, 2]))


class Places(NamedTuple):
    """Where a group's coordinates sit in ``theta``."""

    intercepts: list[int]  # of its leading rows
    constant: int | None  # of a constant axis that has a row to itself
    slopes: list[int]
    pattern: Array  # estimated: which entries of the rows are slopes; fixed: the rows' factor

    @property
    def levels(self) -> list[int]:
        return self.intercepts if self.constant is None else [self.constant, *self.intercepts]


@dataclass(frozen=True, eq=False)
class Coordinates:
    polynomial: Polynomial
    rows: tuple[Places, ...]
    linear: tuple[int, ...] = ()  # relaxed: the entries of P that theta starts with
    pivots: tuple[int, ...] = ()  # paired: the real and the imaginary intercept replaced by t, c
    scaled: tuple[int, ...] = ()  # paired: the slopes that are multiplied by t

    @property
    def size(self) -> int:
        return self.polynomial.size

    def from_finite(self, theta: Array) -> Array:
        """Convert from the finite coordinates that ``rows`` describes."""
        if not self.pivots:
            return theta
        theta = theta.copy()
        real, imag = self.pivots
        mirror = self.imaginary_mask(theta.shape[1])
        theta[:, mirror] *= np.where(theta[:, real] * theta[:, imag] < 0, -1.0, 1.0)[:, None]
        total, difference = theta[:, real] + theta[:, imag], theta[:, real] - theta[:, imag]
        theta[:, list(self.scaled)] *= total[:, None]
        theta[:, real], theta[:, imag] = 1.0 / total, total * difference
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


class _Builder:
    """Collects signed rows, each entry of which is linear in ``theta``."""

    def __init__(self, structure: Structure, reserved: int) -> None:
        self.structure, self.size = structure, reserved
        self.signs: list[int] = []
        self.entries: list[tuple[int, int, int, float]] = []  # row, score, coordinate, factor

    def _new(self, count: int) -> list[int]:
        self.size += count
        return list(range(self.size - count, self.size))

    def _add_rows(self, group: AxisGroup, count: int) -> int:
        self.signs += [group.sign] * count
        return len(self.signs) - count

    def add_estimated(self, group: AxisGroup, intercepts: bool, first: int | None = None) -> Places:
        """Triangular rows. ``first`` is a coordinate already set aside for the intercept."""
        pattern = _triangle(group, intercepts)
        row = self._add_rows(group, len(pattern))
        slopes = self._new(int(pattern.sum()))
        for (r, a), coordinate in zip(np.argwhere(pattern).tolist(), slopes, strict=True):
            self.entries.append((row + r, group.scores[a], coordinate, 1.0))
        if not intercepts:
            return Places([], None, slopes, pattern)
        levels = []
        if _leads_with_intercept(group):
            levels = self._new(1) if first is None else [first]
            self.entries.append((row, 0, levels[0], 1.0))
            first = None
        alone = group.constant and group.n_intercepts < group.size
        return Places(levels, self._constant(group, first) if alone else None, slopes, pattern)

    def add_fixed(
        self, group: AxisGroup, intercepts: bool, first: int | None = None, pivot: int | None = None
    ) -> Places:
        """Rows ``C (intercepts + slopes * s)`` with ``C'C = R``, and ``pivot`` alone on a row."""
        factor = _factor(group, pivot)
        row = self._add_rows(group, group.size)
        slopes = self._new(group.size)
        for r, a in np.argwhere(factor).tolist():
            self.entries.append((row + r, group.scores[a], slopes[a], factor[r, a]))
        if not intercepts:
            return Places([], None, slopes, factor)
        on_constant = pivot == group.size
        levels = [
            first if a == pivot and first is not None else self._new(1)[0]
            for a in range(group.n_intercepts)
        ]
        # Unless tied, the rows' own intercepts are free, and serve as the coordinates.
        spread = factor if group.tied else np.eye(group.size)
        for r, a in np.argwhere(spread[:, : len(levels)]).tolist():
            self.entries.append((row + r, 0, levels[a], spread[r, a]))
        constant = self._constant(group, first if on_constant else None) if group.constant else None
        return Places(levels, constant, slopes, factor)

    def _constant(self, group: AxisGroup, coordinate: int | None) -> int:
        coordinate = self._new(1)[0] if coordinate is None else coordinate
        self.entries.append((self._add_rows(group, 1), 0, coordinate, 1.0))
        return coordinate

    def matrix(self) -> Array:
        """(rows, scores, 1 + coordinates)."""
        matrix = np.zeros((len(self.signs), len(self.structure.widths) + 1, self.size + 1))
        for row, score, coordinate, factor in self.entries:
            matrix[row, score, coordinate + 1] = factor
        return matrix

    def product(self, left: Array, right: Array, signs: Array | None = None) -> Array:
        """The tensor of the entries of ``P`` in ``sum(signs * left_row * right_row)``."""
        signed = left * (np.array(self.signs) if signs is None else signs)[:, None, None]
        a, b = self.structure.form.pairs
        tensor = signed[:, a].transpose(1, 2, 0) @ right[:, b].transpose(1, 0, 2)
        tensor += signed[:, b].transpose(1, 2, 0) @ right[:, a].transpose(1, 0, 2)
        return np.asarray(0.25 * (tensor + tensor.swapaxes(1, 2)))


def _leads_with_intercept(group: AxisGroup) -> bool:
    return group.n_intercepts > 0 or not group.size


def _triangle(group: AxisGroup, intercepts: bool) -> Array:
    triangle = np.triu(np.ones((group.size, group.size), dtype=bool))
    if not intercepts or not _leads_with_intercept(group):
        return triangle
    full = np.ones((1, group.size), dtype=bool)
    if group.constant and group.n_intercepts == group.size:
        return np.vstack([full, triangle])
    # Without a constant axis the intercept lies in the span of its axes, which costs a row.
    return np.vstack([full, np.delete(triangle, group.n_intercepts - 1, axis=0)])


def _factor(group: AxisGroup, pivot: int | None) -> Array:
    if group.tied:
        values, vectors = np.linalg.eigh(group.metric)
        return np.asarray((vectors * np.sqrt(values.clip(0))) @ vectors.T)
    order = sorted(range(group.size), key=lambda axis: axis == pivot)
    factor = np.zeros((group.size, group.size))
    factor[np.ix_(order, order)] = np.linalg.cholesky(group.metric[np.ix_(order, order)]).T
    return factor


def _add(builder: _Builder, group: AxisGroup, intercepts: bool) -> Places:
    add = builder.add_estimated if group.corr is None else builder.add_fixed
    return add(group, intercepts)


@lru_cache(maxsize=32)
def finite_coordinates(structure: Structure) -> Coordinates:
    builder = _Builder(structure, 0)
    rows = tuple(_add(builder, group, True) for group in structure.groups)
    matrix = builder.matrix()
    return Coordinates(Polynomial(builder.product(matrix, matrix)[None]), rows)


@lru_cache(maxsize=32)
def relaxed_coordinates(structure: Structure) -> Coordinates:
    if not structure.mixed:
        return finite_coordinates(structure.with_real_constant())
    linear = np.flatnonzero(structure.form.pairs[0] == 0)
    builder = _Builder(structure, len(linear))
    rows = tuple(_add(builder, group, False) for group in structure.groups)
    matrix = builder.matrix()
    tensor = builder.product(matrix, matrix)
    coordinates = np.arange(len(linear)) + 1
    tensor[linear, 0, coordinates] = tensor[linear, coordinates, 0] = 0.5
    return Coordinates(Polynomial(tensor[None]), rows, linear=tuple(linear.tolist()))


@lru_cache(maxsize=32)
def sweep_polynomial(structure: Structure) -> Polynomial:
    """One kind of axis, all with correlation ``t``. Coordinates are those of orthogonal axes."""
    (group,) = structure.groups
    builder = _Builder(structure, 1)
    builder.add_fixed(replace(group, corr=tuple(map(tuple, np.eye(group.size)))), True)
    rows = builder.matrix()
    others = np.zeros_like(rows)
    others[: group.size] = rows[: group.size].sum(axis=0) - rows[: group.size]
    own = builder.product(rows, rows)
    return Polynomial(np.stack([own, builder.product(rows, others), 0 * own]))


def pivot_choices(group: AxisGroup) -> list[int]:
    """The rows of a group whose intercept can diverge; ``group.size`` is the constant axis."""
    if group.corr is None:
        return [0] if group.n_intercepts or group.constant else []
    if group.tied:
        return []
    return list(range(group.n_intercepts)) + [group.size] * group.constant


@lru_cache(maxsize=32)
def paired_coordinates(structure: Structure, pivots: tuple[int, int]) -> Coordinates:
    builder = _Builder(structure, 2)
    rows = tuple(
        builder.add_estimated(group, True, first)
        if group.corr is None
        else builder.add_fixed(group, True, first, pivot)
        for first, (group, pivot) in enumerate(zip(structure.groups, pivots, strict=True))
    )
    matrix = builder.matrix()
    paired = [int(matrix[:, 0, 1 + first].argmax()) for first in range(2)]
    matrix[paired, 0] = 0.0
    real, imag = matrix[paired]
    is_scaled = np.asarray(matrix[paired].any(axis=(0, 1)))
    plain, scaled = matrix * ~is_scaled, matrix * is_scaled
    scaled[paired] = 0.0
    left, one = real - imag, np.zeros_like(real)
    left[0, 2], one[0, 0] = 1.0, 1.0
    plus = np.ones(1)
    tensors = [
        builder.product(plain, plain) + builder.product(left[None], one[None], plus),
        2.0 * builder.product(plain, scaled),
        builder.product(scaled, scaled) + builder.product(left[None], (real + imag)[None], plus),
    ]
    coordinates = tuple(np.flatnonzero(is_scaled[1:]).tolist())
    return Coordinates(Polynomial(np.stack(tensors)), rows, pivots=(0, 1), scaled=coordinates)
