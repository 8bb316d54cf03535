"""``f`` as a signed sum of squared rows, from which every coordinate system is built."""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.structure import AxisGroup, Structure


class Places(NamedTuple):
    """Where a group's coordinates sit in ``theta``."""

    intercepts: list[int]  # of its leading rows
    constant: int | None  # of a constant axis that has a row to itself
    slopes: list[int]
    pattern: Array  # estimated: which entries of the rows are slopes; fixed: the rows' factor

    @property
    def levels(self) -> list[int]:
        return self.intercepts if self.constant is None else [self.constant, *self.intercepts]


class SignedRows:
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

    def add(
        self, group: AxisGroup, intercepts: bool, first: int | None = None, pivot: int | None = None
    ) -> Places:
        """``first`` is a coordinate already set aside for the intercept of the row ``pivot``."""
        if group.corr is None:
            return self._add_estimated(group, intercepts, first)
        return self._add_fixed(group, intercepts, first, pivot)

    def _add_estimated(self, group: AxisGroup, intercepts: bool, first: int | None) -> Places:
        """Triangular rows."""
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

    def _add_fixed(
        self, group: AxisGroup, intercepts: bool, first: int | None, pivot: int | None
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


def pivot_choices(group: AxisGroup) -> list[int]:
    """The rows of a group whose intercept can diverge; ``group.size`` is the constant axis."""
    if group.corr is None:
        return [0] if group.n_intercepts or group.constant else []
    if group.tied:
        return []
    return list(range(group.n_intercepts)) + [group.size] * group.constant
