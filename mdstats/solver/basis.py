"""From the axes as the user wrote them to a structure on whitened columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.solver.structure import Group, Structure, shared
from mdstats.solver.whiten import Whitening, whiten


class Axis(NamedTuple):
    sign: int  # +1 real, -1 imaginary
    intercept: bool
    n_columns: int


@dataclass(frozen=True, eq=False)
class Specification:
    """A model without its names. Parameters run: each axis, the correlations, the covariates."""

    axes: tuple[Axis, ...]
    corr: Array | None  # fixed correlations between all axes; None: estimated
    outer_intercept: bool
    n_covariates: int

    @cached_property
    def estimated_pairs(self) -> list[tuple[int, int]]:
        if self.corr is not None:
            return []
        varying = [index for index, axis in enumerate(self.axes) if axis.n_columns]
        pairs = combinations(varying, 2)
        return [(a, b) for a, b in pairs if self.axes[a].sign == self.axes[b].sign]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each axis, then the correlations, then the covariates sit among the parameters."""
        sizes = [axis.intercept + axis.n_columns for axis in self.axes]
        sizes += [len(self.estimated_pairs), self.outer_intercept + self.n_covariates]
        ends = np.cumsum([0, *sizes]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @cached_property
    def constant_positions(self) -> dict[int, list[int]]:
        """By sign, the parameters that are constant axes."""
        positions: dict[int, list[int]] = {}
        for axis, span in zip(self.axes, self.spans, strict=False):
            if not axis.n_columns:
                positions.setdefault(axis.sign, []).append(span.start)
        return positions

    @property
    def n_params(self) -> int:
        return int(self.spans[-1].stop)

    def correlations(self, params: Array) -> Array:
        """The correlation matrix of all axes."""
        if self.corr is not None:
            return self.corr
        matrix = np.eye(len(self.axes))
        for (a, b), value in zip(self.estimated_pairs, params[self.spans[-2]], strict=True):
            matrix[a, b] = matrix[b, a] = value
        return matrix


@dataclass(frozen=True, eq=False)
class Predictor:
    """An axis with columns, or several that a fixed correlation of 1 or -1 merges into one."""

    axes: tuple[int, ...]
    signs: tuple[float, ...]
    whitening: Whitening


@dataclass(frozen=True, eq=False)
class Basis:
    """The whitening of every part of a model. Predictors are in the order of their scores."""

    specification: Specification
    predictors: tuple[Predictor, ...]
    covariates: Whitening

    @cached_property
    def structure(self) -> Structure:
        signs = sorted({axis.sign for axis in self.specification.axes}, reverse=True)
        # An axis whose columns are all constant keeps one column of zeros, and stays an axis.
        widths = tuple(max(predictor.whitening.size, 1) for predictor in self.predictors)
        groups = tuple(self._group(sign) for sign in signs)
        return shared(Structure(groups, widths, self.covariates.spans_constant))

    def _group(self, sign: int) -> Group:
        axes, fixed = self.specification.axes, self.specification.corr
        members = [
            (score, predictor)
            for score, predictor in enumerate(self.predictors, 1)
            if axes[predictor.axes[0]].sign == sign
        ]
        corr = None
        if fixed is not None and len(members) > 1:
            leaders = [predictor.axes[0] for _, predictor in members]
            corr = tuple(map(tuple, fixed[np.ix_(leaders, leaders)].tolist()))
        return Group(
            sign,
            tuple(score for score, _ in members),
            sum(predictor.whitening.spans_constant for _, predictor in members),
            corr,
            any(axis.sign == sign and not axis.n_columns for axis in axes),
        )

    def whitened(self, columns: Sequence[Array]) -> Array:
        """The columns that ``structure.form`` reads, from one array per axis and the covariates."""
        constant, n_rows = sum(self.structure.widths), columns[-1].shape[1]
        result = np.empty((constant + 1 + self.covariates.size, n_rows))
        for block in row_blocks(n_rows, len(result)):
            for predictor, span in zip(self.predictors, self.structure.column_spans, strict=True):
                if predictor.whitening.size:
                    raw = _stacked(columns, predictor.axes, block)
                    predictor.whitening.apply(raw, result[span, block])
                else:
                    result[span, block] = 0.0
            result[constant, block] = 1.0
            if self.covariates.size:
                self.covariates.apply(columns[-1][:, block], result[constant + 1 :, block])
        return result

    def is_new(self, columns: Sequence[Array]) -> Array:
        """Rows at which collinear columns of the fitted data part ways."""
        new = np.zeros(columns[-1].shape[1], dtype=bool)
        parts = [(predictor.whitening, predictor.axes) for predictor in self.predictors]
        for whitening, axes in [*parts, (self.covariates, (-1,))]:
            if len(whitening.constraints):
                new |= whitening.is_new(_stacked(columns, axes))
        return new

    @cached_property
    def correlated_scores(self) -> list[tuple[int, int]]:
        """The predictors behind each estimated correlation."""
        place = {predictor.axes[0]: index for index, predictor in enumerate(self.predictors)}
        return [(place[a], place[b]) for a, b in self.specification.estimated_pairs]

    @cached_property
    def coefficient_maps(self) -> list[tuple[Array, Array]]:
        """Per predictor: parameter positions, and the matrix from those to its raw coefficients."""
        return [self._coefficient_map(predictor) for predictor in self.predictors]

    def _coefficient_map(self, predictor: Predictor) -> tuple[Array, Array]:
        positions: list[int] = []
        targets: list[int] = []
        signs: list[float] = []
        column = int(predictor.whitening.intercept)
        for index, sign in zip(predictor.axes, predictor.signs, strict=True):
            axis, span = self.specification.axes[index], self.specification.spans[index]
            positions += range(span.start, span.stop)
            targets += [0] * axis.intercept + list(range(column, column + axis.n_columns))
            signs += [sign] * (span.stop - span.start)
            column += axis.n_columns
        return np.array(positions), np.eye(column)[:, targets] * signs


def build_basis(
    specification: Specification, columns: Sequence[Array], weights: Array | None
) -> Basis:
    axes = specification.axes
    predictors = []
    for members, signs in _merged_axes(specification):
        intercept = any(axes[index].intercept for index in members)
        whitening = whiten(_stacked(columns, members), weights, intercept=intercept)
        predictors.append(Predictor(members, signs, whitening))
    predictors.sort(key=lambda p: (-axes[p.axes[0]].sign, not p.whitening.spans_constant))
    covariates = whiten(
        columns[-1], weights, intercept=specification.outer_intercept, centred=bool(axes)
    )
    return Basis(specification, tuple(predictors), covariates)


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
