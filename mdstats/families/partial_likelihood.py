"""Cox's partial likelihood and its derivatives, for a batch of predictors.

At an event time let S be the total risk of the rows at risk, D that of the d rows that fail, and W
their total weight. Efron's rule gives the k-th of them the denominator S - f D, with f = k / d;
Breslow's takes f = 0. With u = S / (S - f D), all that is needed of a time are the sums over k,
each term weighted by W / d, of log u, u, f u, u^2, f u^2 and f^2 u^2.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.families.efron import Ties
from mdstats.families.risk_sets import RiskSets, sum_by
from mdstats.least_squares import cross

_SMALLEST_RISK = 1e-280  # of a risk set, against the riskiest row; under it the loss is infinite
_FEW_VALUES = 100_000
_WIDE_RANGE = 30.0  # of eta: past it, rows that are in no risk set must not set the scale
_SAFE_CANCELLATION = 1e3  # times the rows: how far a running total may exceed what is read from it


class Failures(NamedTuple):
    """What does not depend on the predictor. The first axis is the members, or has length 1."""

    weights: Array | None  # (., rows)
    by_row: Array  # (., rows) the weights of the rows that fail
    by_time: Array  # (., times) W
    tied: Array  # the times at which Efron's rule differs from Breslow's
    ties: Ties  # of the sizes d, (., tied)
    rows: Array  # the rows that fail at those times
    places: Array  # and where in ``tied`` each does
    of_weights: Array  # (.,) the part of the loss that is due to the weights' size alone

    @classmethod
    def of(
        cls, sets: RiskSets, status: Array, weights: Array | None, copies: Array | None, efron: bool
    ) -> Self:
        """``copies`` is how many observations each row stands for."""
        by_row = status[None] if weights is None else status * weights
        failing = by_row[:, sets.events]
        sizes = by_time = sum_by(sets.event_times, failing, sets.size)
        of_weights = np.zeros(1)
        if weights is not None:
            present = (failing > 0) * (1.0 if copies is None else copies[:, sets.events])
            sizes = sum_by(sets.event_times, present, sets.size)
            of_weights = xlogy(by_time, by_time / np.maximum(np.rint(sizes), 1)).sum(axis=1)
        is_tied = (sizes.max(axis=0) > 1) & efron
        tied, among = np.flatnonzero(is_tied), is_tied[sets.event_times]
        places = (np.cumsum(is_tied) - 1)[sets.event_times[among]]
        sizes = np.maximum(np.rint(sizes[:, tied]), 1).astype(np.int64)
        rows = sets.events[among]
        return cls(weights, by_row, by_time, tied, Ties.of(sizes), rows, places, of_weights)


def _dots(a: Array, b: Array) -> Array:
    return np.asarray((a[:, None, :] @ b[:, :, None])[:, 0, 0])


class PartialLikelihood:
    """At ``eta`` (members, rows), offset included. Risks are relative to ``exp(shift)``."""

    def __init__(self, sets: RiskSets, failures: Failures, eta: Array) -> None:
        self.sets, self.failures = sets, failures
        weights, tied = failures.weights, failures.tied
        self.shift = eta.max(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            if not (self.shift - eta.min(axis=1, keepdims=True)).max() < _WIDE_RANGE:
                counted = sets.stop > 0 if weights is None else (sets.stop > 0) & (weights > 0)
                self.shift = np.where(counted, eta, -np.inf).max(axis=1, keepdims=True)
                eta = np.where(counted, eta, self.shift - _WIDE_RANGE)
            relative = eta - self.shift
            self.loss = -_dots(failures.by_row, relative)
            self.unit_risk = np.exp(relative, out=relative)
        self.unit_risk[~np.isfinite(self.loss)] = 0.0
        self.risk = self.unit_risk if weights is None else self.unit_risk * weights
        self.careful = False
        self.totals = self._totals()
        if sets.subtracts and self._cancels():
            self.careful = True
            self.totals = self._totals()
        lost = ~(self.totals.min(axis=1, initial=1.0) > _SMALLEST_RISK) | ~np.isfinite(self.loss)
        self.totals[lost] = 1.0
        shares = self._over_tied(self.risk) / self.totals[:, tied]
        means = failures.ties.means(np.minimum(shares, 1.0))
        self._log_u, self._u, self._fu, self._uu, self._fuu, self._ffuu = means
        self.loss += _dots(failures.by_time, self.log_denominators())
        self.loss[lost] = np.inf
        self.hazard = failures.by_time / self.totals
        self._tied_breslow = self.hazard[:, tied]
        self.hazard[:, tied] *= self._u

    @property
    def half_deviance(self) -> Array:
        """Never negative, whereas small weights can take the loss below 0."""
        return np.asarray(self.loss - self.failures.of_weights)

    def log_denominators(self) -> Array:
        logs = np.log(self.totals)
        logs[:, self.failures.tied] -= self._log_u
        return np.asarray(logs)

    def _totals(self) -> Array:
        totals = self.sets.over_rows(self.risk, self.careful)
        if self.failures.weights is None:
            return totals
        return np.where(self.failures.by_time > 0, totals, 1.0)

    def _cancels(self) -> bool:
        limit = _SAFE_CANCELLATION * self.risk.shape[1]
        if not (self.totals.min(axis=1, initial=np.inf) * limit > self.risk.sum(axis=1)).all():
            return True
        return bool((self.failures.by_time / self.totals).sum(axis=1).max() > limit)

    def _over_tied(self, values: Array) -> Array:
        failures = self.failures
        return sum_by(failures.places, values[..., failures.rows], len(failures.tied))

    def _exposure(self, by_time: Array, spared: Array) -> Array:
        """Totals over each row's span, less what Efron's rule spares a row that fails in a tie."""
        totals = self.sets.over_times(by_time, self.careful)
        totals[..., self.failures.rows] -= spared[..., self.failures.places]
        return totals

    def cumulative_hazard(self, factors: Array | None = None) -> Array:
        """Each row's, at a risk of 1. ``factors`` multiply each time's part."""
        spared = self._tied_breslow * self._fu
        if factors is None:
            return self._exposure(self.hazard, spared)
        return self._exposure(self.hazard * factors, spared * factors[self.failures.tied])

    @cached_property
    def expected(self) -> Array:
        """Each row's weighted number of events."""
        expected = self.cumulative_hazard()
        expected *= self.risk
        expected[np.isinf(self.loss)] = 0.0
        expected.flags.writeable = False  # callers share it
        return expected

    def _averages(self, columns: Array, centres: Array | None = None) -> tuple[Array, Array]:
        """The risk-weighted totals of the rows at risk, and of those that fail in ties, over S."""
        count, tied = columns.shape[-2], self.failures.tied
        at_risk = np.empty((len(self.risk), count, self.sets.size))
        failing = np.empty((len(self.risk), count, len(tied)))
        step = max(_FEW_VALUES // self.risk.size, 1)  # so as to hold no second copy of many rows
        scratch = np.empty((len(self.risk), min(step, count), self.risk.shape[1]))
        for some in (slice(j, j + step) for j in range(0, count, step)):
            own = columns[..., some, :]
            weighted = scratch[:, : own.shape[-2]]
            if centres is not None:
                own = np.subtract(own, centres[some], out=weighted)
            np.multiply(own, self.risk[:, None], out=weighted)
            totals = self.sets.over_rows(weighted, self.careful)
            np.divide(totals, self.totals[:, None], out=at_risk[:, some])
            failing[:, some] = self._over_tied(weighted)
        return at_risk, failing / self.totals[:, None, tied]

    def coupling(
        self, columns: Array, factors: Array | None = None, centres: Array | None = None
    ) -> Array:
        """The weighted sum over failures of the outer product of the risk set's mean column."""
        tied, (at_risk, failing) = self.failures.tied, self._averages(columns, centres)
        weights = self.failures.by_time if factors is None else self.failures.by_time * factors
        spans = row_blocks(self.sets.size, at_risk.shape[0] * at_risk.shape[1])
        total = np.asarray(sum(cross(at_risk[..., span], weights[:, span]) for span in spans))
        if len(tied):
            of_ties, among = weights[:, tied], at_risk[..., tied]
            mixed = cross(among, of_ties * self._fuu, failing)
            total += cross(among, of_ties * (self._uu - 1)) - mixed - mixed.swapaxes(1, 2)
            total += cross(failing, of_ties * self._ffuu)
        total[np.isinf(self.loss)] = 0.0
        return total

    def information(self, columns: Array, factors: Array | None = None) -> Array:
        """For a batch of one. The likelihood ignores a constant, which would only cost digits."""
        expected = self.expected if factors is None else self.risk * self.cumulative_hazard(factors)
        centres, spans = columns.mean(axis=1, keepdims=True), row_blocks(*columns.shape[::-1])
        blocks = ((columns[:, span] - centres, expected[0, span]) for span in spans)
        squares = sum((block * weights) @ block.T for block, weights in blocks)
        return np.asarray(squares - self.coupling(columns, factors, centres)[0])

    def score_residuals(self, columns: Array) -> Array:
        """Weighted, for a batch of one."""
        sets, failures, tied = self.sets, self.failures, self.failures.tied
        scores = columns - columns.mean(axis=1, keepdims=True)
        means, failing = (averages[0] for averages in self._averages(scores))
        among, breslow = means[:, tied], self._tied_breslow
        drift = means * self.hazard
        drift[:, tied] = breslow * (among * self._uu - failing * self._fuu)
        spared = breslow * (among * self._fuu - failing * self._ffuu)
        means[:, tied] = among * self._u - failing * self._fu
        scores *= failures.by_row - self.expected
        failed = failures.by_row[0, sets.events]
        for score, mean, own_drift, own_spared in zip(scores, means, drift, spared, strict=True):
            exposure = self._exposure(own_drift, own_spared)
            score += np.multiply(exposure, self.risk[0], out=exposure)
            score[sets.events] -= failed * mean.take(sets.event_times)
        return np.asarray(scores)
