"""The data's own curve in a variable, as a least-squares problem with one unknown for each bin.

The family is fitted once, with a spline in the variable, and its working regression there is
reduced to cross-products. Trying a shape then costs the same however many rows there are.
"""

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.fit import covariance
from mdstats.inference.exposure import Exposure, mean_direction
from mdstats.inference.splines import Spread, natural_spline
from mdstats.inference.ties import TIED
from mdstats.least_squares import cross, orthonormal

_QUANTILE_BINS, _EVEN_BINS = 80, 20
_MOST_KNOTS, _ROWS_PER_KNOT = 10, 50
_NO_INFORMATION = 1e-9  # of the heaviest bin's weight


class BinnedCurve:
    """Heights ``h`` at ``positions`` lose ``|root @ h - target|^2`` of deviance.

    Heights rise with the outcome's mean, and ``root`` ignores their level. ``shares`` are those of
    the rows up to the middle of each bin.
    """

    def __init__(self, exposure: Exposure) -> None:
        self.exposure, family = exposure, exposure.model.family
        values, spread, others = exposure.values, exposure.spread, exposure.adjusters.for_curves
        knots = spread.knots(int(np.clip(exposure.size / _ROWS_PER_KNOT, 3, _MOST_KNOTS)))
        whiten, count = orthonormal(cross(others, family.weights)), len(knots) - 1
        columns = np.empty((count + len(whiten), len(values)))
        for span in row_blocks(len(values), len(columns)):
            columns[:count, span] = natural_spline(values[span], knots)
            columns[count:, span] = whiten @ others[:, span]
        self._others, coefs = columns[count:], exposure.coefficients(columns)
        self._eta = coefs @ columns
        self.df_resid = family.nobs - len(columns)
        response, weights = family.working(self._eta)
        self._weights = np.ones(len(values)) if weights is None else weights

        edges = _upper_edges(spread)
        self._bins = edges.searchsorted(values)
        sizes = np.bincount(self._bins, exposure.counts)
        self.shares = (np.cumsum(sizes) - sizes / 2) / spread.total
        prior = exposure.counts if family.weights is None else family.weights
        # Measured from its edge, a bin of one value lies exactly at that value.
        depths = np.bincount(self._bins, prior * (edges[self._bins] - values))
        self.positions = edges - depths / np.bincount(self._bins, prior)

        whiten = orthonormal(cross(self._others, weights))
        overlap = whiten @ np.array([self._sums(column) for column in self._others])
        self._taken = whiten.T @ overlap  # from heights, the adjusters' coefficients
        totals = self._sums(1.0)
        information = np.diag(totals) - overlap.T @ overlap
        pilot = coefs[:count] @ natural_spline(self.positions, knots)
        pull = information @ (pilot - pilot.mean()) + self._sums(response - self._eta)
        strengths, vectors = np.linalg.eigh(information)
        kept = strengths > _NO_INFORMATION * totals.max()
        lengths, vectors = np.sqrt(strengths[kept]), vectors[:, kept].T
        self.root = lengths[:, None] * vectors
        self.target = mean_direction(exposure.model) * (vectors @ pull) / lengths

    def _sums(self, column: Array | float) -> Array:
        return np.bincount(self._bins, self._weights * column)

    def quantiles(self, shares: Array) -> Array:
        return np.interp(shares, self.shares, self.positions)

    def _on_rows(self, heights: Array) -> Array:
        """The part of a curve that the adjusters cannot take."""
        return np.asarray(heights.take(self._bins) - (self._taken @ heights) @ self._others)

    def noise(self, heights: Array) -> float:
        """The deviance that chance alone gains along a change of curve, on average.

        That is the dispersion, times the design effect of uneven noise, weights and clusters.
        """
        column, exposure = self._on_rows(heights), self.exposure
        column /= np.sqrt(column * self._weights @ column)
        errors, family = exposure.robust_errors, exposure.model.family
        noise = covariance.estimate(errors, family, self._eta, column[None], self.df_resid).item()
        return float(noise if errors.dependent else noise * family.nobs / self.df_resid)

    def df(self, heights: Array) -> float:
        """The degrees of freedom of that noise."""
        errors = self.exposure.robust_errors
        if not errors.group_df:
            return self.df_resid
        column = self._on_rows(heights) * np.sqrt(self._weights)
        return covariance.cluster_df(errors, column[None] / np.linalg.norm(column))


def _upper_edges(spread: Spread) -> Array:
    distinct = spread.distinct
    if len(distinct) <= _QUANTILE_BINS + _EVEN_BINS:
        return distinct
    steps = np.linspace(distinct[0], distinct[-1], _EVEN_BINS) - TIED * np.ptp(distinct)
    even = distinct[distinct.searchsorted(steps)]
    return np.union1d(spread.quantiles(np.linspace(0, 1, _QUANTILE_BINS)), even)
