"""A model without its names: its axes, correlations and covariates, and its parameters' order."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array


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
    root_sign: float = 1.0  # a cap's imaginary axes count as real, under a root that is subtracted
    free_level: bool = False  # the likelihood ignores the predictor's level, as Cox's does
    signs_by_mean: bool = False  # as in saved format 1: every axis is turned to a positive mean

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
    def outer_positions(self) -> list[int]:
        """Of the outer intercept, if it is a parameter."""
        return [self.spans[-1].start] * self.outer_intercept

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
