"""The fitted curve along one variable, with everything else held at the average row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import brentq

from mdstats._typing import Array
from mdstats.design.layout import Columns
from mdstats.errors import DataError, FormulaError
from mdstats.fit.fitted import Fit
from mdstats.inference.reference import AverageRow, Cells, neighbours, numeric_values, without_jumps
from mdstats.predictor.edges import UNIDENTIFIED

_GRID = 201
_BEYOND = np.geomspace(0.02, 1e3, 40)  # ranges of the data


class Curve:
    def __init__(self, fit: Fit, name: str, at: Mapping[str, Any] | None = None) -> None:
        self.fit, self.name = fit, name
        self.observed = numeric_values(fit.model, name)
        self.low, self.high = float(self.observed.min()), float(self.observed.max())
        self._ends = np.array([self.low, self.high])
        self.row = AverageRow(fit.model, at)
        layout = fit.model.layout
        self._n_groups = len(self.cells(self._ends[:1]).shares)
        # Whether the curve is one root, and so level just where ``f`` is.
        self.under_root = self._n_groups == 1 and not any(
            name in term.variables for term in layout.covariates.terms
        )

    def cells(self, points: Array) -> Cells:
        return self.row.cells({self.name: points})

    def eta(self, points: Array) -> Array:
        """The curve on the link's scale, without the offset."""
        return self.row.eta(self.fit.predictor, {self.name: points})

    def around(self, points: Array) -> tuple[Columns, Columns, Array]:
        """The cells' columns just below and above each point, and the distance between them."""
        below, above = neighbours(self._ends, points)
        low, high = self.cells(below).columns, self.cells(above).columns
        step = np.repeat(above - below, self._n_groups)
        without_jumps(self.fit.model, low, high, step, self.high - self.low)
        return low, high, step

    def slope(self, points: Array) -> tuple[Array, Array]:
        """A number with the sign of the curve's slope, and its derivatives.

        Where it can, this is the slope of ``f``, which is nearly linear in the coefficients and
        is defined outside the model's domain too.
        """
        if not self.under_root:
            return self.mean_slope(points)
        low, high, step = self.around(points)
        change, gradient = self.fit.predictor.quadratic_change(low, high)
        return change / step, gradient / step

    def mean_slope(self, points: Array) -> tuple[Array, Array]:
        """The curve's slope on the link's scale, and its derivatives."""
        cells, (low, high, step) = self.cells(points), self.around(points)
        _, *parts = zip(*self.fit.predictor.differential(cells.columns, low, high), strict=True)
        change, gradient = (cells.mean(np.concatenate(part, axis=-1) / step) for part in parts)
        return change, gradient

    def deepest(self, turns: list[tuple[float, str]]) -> tuple[float, str]:
        """The turn that stands out most from the turns, or the ends of the data, beside it."""
        if len(turns) == 1:
            return turns[0]
        points = np.array([self.low, *(point for point, _ in turns), self.high])
        rises = np.abs(np.diff(self.eta(points)))
        depths = np.fmin(rises[1:], rises[:-1])
        return turns[int(np.nan_to_num(depths).argmax())]

    def is_defined(self, point: float) -> bool:
        """Whether the formula can be evaluated there, which ``np.log`` and ``bs`` restrict."""
        try:
            self.around(np.array([point]))
        except DataError, FormulaError:
            return False
        return True

    def turns(self) -> list[tuple[float, str]]:
        """Each minimum and maximum inside the data, or failing that the nearest outside."""
        if self.low == self.high:
            return []
        even = np.linspace(self.low, self.high, _GRID)
        some = self.observed[:: max(len(self.observed) // 2000, 1)]
        inside = self._turns(np.union1d(even, np.quantile(some, np.linspace(0, 1, 51))))
        if inside or self._is_line():
            return inside
        outside = self._turns(self._outside(-1)[::-1])[-1:] + self._turns(self._outside(1))[:1]
        return sorted(outside, key=lambda turn: abs(turn[0] - (self.low + self.high) / 2))[:1]

    def _is_line(self) -> bool:
        """A V whose vertex could be anywhere outside the data, and so is no turn."""
        sources, spans = self.fit.predictor.basis.sources, self.fit.model.specification.spans
        if not (self.fit.predictor.form.raised and len(sources) == 1):
            return False
        return self.fit.solution.marks[spans[sources[0].axes[0]].start] == UNIDENTIFIED

    def _outside(self, side: int) -> Array:
        edge = self.high if side > 0 else self.low
        points = edge + side * (self.high - self.low) * _BEYOND
        if not self.is_defined(points[-1]):
            if side < 0 < self.low:
                points = self.low / (1 + _BEYOND)
            points = points[: self._n_defined(points)]
        return np.append(edge, points)

    def _n_defined(self, points: Array) -> int:
        low, high = 0, len(points)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.is_defined(points[middle]) else (low, middle)
        return low

    def _turns(self, grid: Array) -> list[tuple[float, str]]:
        slopes = self.slope(grid)[0]
        unit = 1.0 if self.under_root else self.fit.predictor.scale
        sloping = np.abs(slopes) * (self.high - self.low) > 1e-8 * unit * self._signal()
        grid, rising = grid[sloping], slopes[sloping] > 0
        found = []
        for index in np.flatnonzero(rising[1:] != rising[:-1]):
            ends = grid[index], grid[index + 1]
            point = brentq(
                lambda x: float(np.nan_to_num(self.slope(np.array([x]))[0][0])),
                *ends,
                xtol=1e-11 * (self.high - self.low),
            )
            if not np.isnan(self.eta(np.array([point]))[0]):
                found.append((float(point), "maximum" if rising[index] else "minimum"))
        return found

    def _signal(self) -> float:
        """The outcome's spread on the solver's scale, beside which a slope can be rounding."""
        totals = self.fit.model.totals
        spread = np.sqrt(totals.centered_tss / totals.nobs)  # NaN unless by least squares
        return float(np.fmin(spread / self.fit.predictor.scale, 1.0))
