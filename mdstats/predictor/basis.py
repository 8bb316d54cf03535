"""From the axes as the user wrote them to a structure on whitened columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.predictor.specification import Specification
from mdstats.predictor.structure import AxisGroup, Structure, shared
from mdstats.predictor.whitening import Whitening, whiten

_BEND_SHARE = 0.05  # of the rows, kept on each side of a lopsided curve's vertex
_SAME_COLUMN = 1e-10  # one less the squared correlation


@dataclass(frozen=True, eq=False)
class ScoreSource:
    """An axis with columns, or several that a fixed correlation of 1 or -1 merges into one."""

    axes: tuple[int, ...]
    signs: tuple[float, ...]
    whitening: Whitening
    extents: Array  # each column's greatest distance from its mean
    dummies: Array  # which columns have only two values

    @property
    def has_dummies(self) -> bool:
        return bool(self.dummies.any())


@dataclass(frozen=True, eq=False)
class Basis:
    """The whitening of every part of a model. Sources are in the order of their scores."""

    specification: Specification
    sources: tuple[ScoreSource, ...]
    covariates: Whitening
    bend_range: tuple[float, float] | None = None

    @cached_property
    def structure(self) -> Structure:
        signs = sorted({axis.sign for axis in self.specification.axes}, reverse=True)
        # An axis whose columns are all constant keeps one column of zeros, and stays an axis.
        widths = tuple(max(source.whitening.size, 1) for source in self.sources)
        groups = tuple(self._group(sign) for sign in signs)
        return shared(
            Structure(
                groups,
                widths,
                self.covariates.spans_constant,
                self.specification.root_sign,
                self.bend_range,
            )
        )

    def _group(self, sign: int) -> AxisGroup:
        axes, fixed = self.specification.axes, self.specification.corr
        members = [
            (score, source)
            for score, source in enumerate(self.sources, 1)
            if axes[source.axes[0]].sign == sign
        ]
        corr = None
        if fixed is not None and len(members) > 1:
            leaders = [source.axes[0] for _, source in members]
            corr = tuple(map(tuple, fixed[np.ix_(leaders, leaders)].tolist()))
        return AxisGroup(
            sign,
            tuple(score for score, _ in members),
            sum(source.whitening.spans_constant for _, source in members),
            corr,
            any(axis.sign == sign and not axis.n_columns for axis in axes),
        )

    def whitened(self, columns: Sequence[Array]) -> Array:
        """The columns that ``structure.form`` reads, from one array per axis and the covariates."""
        constant, n_rows = sum(self.structure.widths), columns[-1].shape[1]
        result = np.empty((constant + 1 + self.covariates.size, n_rows))
        for block in row_blocks(n_rows, len(result)):
            for source, span in zip(self.sources, self.structure.column_spans, strict=True):
                if source.whitening.size:
                    raw = _stacked(columns, source.axes, block)
                    source.whitening.apply(raw, result[span, block])
                else:
                    result[span, block] = 0.0
            result[constant, block] = 1.0
            if self.covariates.size:
                self.covariates.apply(columns[-1][:, block], result[constant + 1 :, block])
        return result

    def centre(self) -> Array:
        """The whitened row that has every column at its mean."""
        constant = sum(self.structure.widths)
        row = np.eye(constant + 1 + self.covariates.size)[:, [constant]]
        for source, span in zip(self.sources, self.structure.column_spans, strict=True):
            row[span, 0][: source.whitening.size] = source.whitening.shift
        return row

    def is_new(self, columns: Sequence[Array]) -> Array:
        """Rows at which collinear columns of the fitted data part ways."""
        new = np.zeros(columns[-1].shape[1], dtype=bool)
        parts = [(source.whitening, source.axes) for source in self.sources]
        for whitening, axes in [*parts, (self.covariates, (-1,))]:
            if len(whitening.constraints):
                new |= whitening.is_new(_stacked(columns, axes))
        return new

    @cached_property
    def correlated_scores(self) -> list[tuple[int, int]]:
        """The sources behind each estimated correlation."""
        place = {source.axes[0]: index for index, source in enumerate(self.sources)}
        return [(place[a], place[b]) for a, b in self.specification.estimated_pairs]

    @cached_property
    def coefficient_maps(self) -> list[tuple[Array, Array]]:
        """Per source: parameter positions, and the matrix from those to its raw coefficients."""
        return [self._coefficient_map(source) for source in self.sources]

    def _coefficient_map(self, source: ScoreSource) -> tuple[Array, Array]:
        positions: list[int] = []
        targets: list[int] = []
        signs: list[float] = []
        column = int(source.whitening.intercept)
        for index, sign in zip(source.axes, source.signs, strict=True):
            axis, span = self.specification.axes[index], self.specification.spans[index]
            positions += range(span.start, span.stop)
            targets += [0] * axis.intercept + list(range(column, column + axis.n_columns))
            signs += [sign] * (span.stop - span.start)
            column += axis.n_columns
        return np.array(positions), np.eye(column)[:, targets] * signs


def build_basis(
    specification: Specification,
    columns: Sequence[Array],
    weights: Array | None,
    counts: Array | None,
) -> Basis:
    axes, free_level = specification.axes, specification.free_level
    weights = None if weights is None else weights / weights.mean()
    sources = []
    for members, signs in _merged_axes(specification):
        intercept, own = any(axes[index].intercept for index in members), _stacked(columns, members)
        whitening = whiten(own, weights, intercept=intercept)
        extents, dummies = column_ranges(own, whitening.centre)
        extents *= not specification.signs_by_mean  # an axis with no reach never turns in the data
        sources.append(ScoreSource(members, signs, whitening, extents, dummies))
    sources.sort(key=lambda p: (-axes[p.axes[0]].sign, not p.whitening.spans_constant))
    intercept, centred = specification.outer_intercept or free_level, bool(axes) or free_level
    covariates = whiten(columns[-1], weights, intercept=intercept, centred=centred)
    basis = Basis(
        specification, tuple(sources), covariates.without_intercept() if free_level else covariates
    )
    return _lopsided(basis, columns, counts)


def column_ranges(columns: Array, centre: Array) -> tuple[Array, Array]:
    """The ``extents`` and ``dummies`` of a source."""
    low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    dummies = ((columns[:, :50] == low) | (columns[:, :50] == high)).all(axis=1)
    suspects = columns[dummies]
    dummies[dummies] = ((suspects == low[dummies]) | (suspects == high[dummies])).all(axis=1)
    return np.maximum(high[:, 0] - centre, centre - low[:, 0]), dummies


def _lopsided(basis: Basis, columns: Sequence[Array], counts: Array | None) -> Basis:
    """If a lone real axis's one column is a covariate too, put that last and bound the vertex."""
    structure, covariates = basis.structure, basis.covariates
    if not (
        structure.raised and structure.widths == (1,) and structure.can_cross and covariates.size
    ):
        return basis
    source = basis.sources[0]
    if structure.mixed or source.whitening.size != 1 or source.has_dummies:
        return basis
    score = np.empty((1, columns[-1].shape[1]))
    source.whitening.apply(_stacked(columns, source.axes), score)
    centred = score[0] - score.mean()
    squares = np.square(covariates.forward[1:, int(covariates.intercept) :]).sum(axis=0)
    # A column that is the score has its own spread as its slope on the score, whatever the weights.
    slopes = columns[-1] @ centred / (centred @ centred)
    for column in np.flatnonzero(np.isclose(slopes * slopes, squares, rtol=1e-6) & (squares > 0)):
        position = covariates.intercept + int(column)
        same = 1 - np.corrcoef(columns[-1][column], centred)[0, 1] ** 2 < _SAME_COLUMN
        low, high = _middle_range(score[0], counts) if same else (0.0, 0.0)
        if low < high and not covariates.aliased[position]:
            return replace(basis, covariates=covariates.with_last(position), bend_range=(low, high))
    return basis


def _middle_range(values: Array, counts: Array | None) -> tuple[float, float]:
    if counts is None:
        outside = int(np.ceil(_BEND_SHARE * len(values))) - 1
        low, high = np.partition(values, [outside, -1 - outside])[[outside, -1 - outside]]
        return float(low), float(high)
    order = np.argsort(values)
    low, high = (
        values[way[np.cumsum(counts[way]).searchsorted(_BEND_SHARE * counts.sum())]]
        for way in (order, order[::-1])
    )
    return float(low), float(high)


def _merged_axes(specification: Specification) -> list[tuple[tuple[int, ...], tuple[float, ...]]]:
    left = [index for index, axis in enumerate(specification.axes) if axis.n_columns]
    corr = specification.corr
    if corr is None:
        return [((index,), (1.0,)) for index in left]
    merged = []
    while left:
        members = tuple(index for index in left if abs(corr[left[0], index]) == 1)
        merged.append((members, tuple(float(corr[left[0], index]) for index in members)))
        left = [index for index in left if index not in members]
    return merged


def _stacked(columns: Sequence[Array], axes: tuple[int, ...], rows: slice = slice(None)) -> Array:
    parts = [columns[index][:, rows] for index in axes]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
