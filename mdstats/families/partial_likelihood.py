"""Cox's partial likelihood and its derivatives, for a batch of predictors.

At an event time let S be the total risk of the rows at risk, D that of the d rows that fail, and W
their total weight. Efron's rule gives the k-th of them the denominator S - f D, with f = k / d;
Breslow's takes f = 0. With u = S / (S - f D), all that is needed of a time are the sums over k,
each term weighted by W / d, of log u, u, f u, u^2, f u^2 and f^2 u^2.
"""

from typing import NamedTuple, Self

import numpy as np

from mdstats._typing import Array
from mdstats.families.risk_sets import RiskSets, sum_by

_SMALLEST_RISK = 1e-280  # of a risk set, against the riskiest row; under it the loss is infinite
_WIDE_RANGE = 30.0  # of eta: past it, rows that are in no risk set must not set the scale
_SAFE_CANCELLATION = 1e3  # times the rows: how far a running total may exceed what is read from it


class Failures(NamedTuple):
    """What does not depend on the predictor. The first axis is the members, or has length 1."""

    weights: Array | None  # (., rows)
    by_row: Array  # (., rows) the weights of the rows that fail
    by_time: Array  # (., times) W
    tied: Array  # the times at which Efron's rule differs from Breslow's
    sizes: Array  # (., tied) d
    rows: Array  # the rows that fail at those times
    places: Array  # and where in ``tied`` each does

    @classmethod
    def of(
        cls, sets: RiskSets, status: Array, weights: Array | None, copies: Array | None, efron: bool
    ) -> Self:
        """``copies`` is how many observations each row stands for."""
        by_row = status[None] if weights is None else status * weights
        failing = by_row[:, sets.events]
        sizes = by_time = sum_by(sets.event_times, failing, sets.size)
        if weights is not None:
            present = (failing > 0) * (1.0 if copies is None else copies[:, sets.events])
            sizes = sum_by(sets.event_times, present, sets.size)
        is_tied = (sizes.max(axis=0) > 1) & efron
        tied, among = np.flatnonzero(is_tied), is_tied[sets.event_times]
        places = (np.cumsum(is_tied) - 1)[sets.event_times[among]]
        sizes = np.maximum(np.rint(sizes[:, tied]), 1).astype(np.intp)
        return cls(weights, by_row, by_time, tied, sizes, sets.events[among], places)


def _efron_means(shares: Array, sizes: Array) -> Array:
    """The means over k of log u, u, f u, u^2, f u^2 and f^2 u^2, where D / S is ``shares``."""
    if not shares.size:
        return np.empty((6, *shares.shape))
    d = np.broadcast_to(sizes, shares.shape).ravel()
    starts = np.cumsum(d) - d
    f = (np.arange(d.sum()) - np.repeat(starts, d)) / np.repeat(d, d)
    u = 1 / (1 - f * np.repeat(shares.ravel(), d))
    fu = f * u
    sums = [np.add.reduceat(term, starts) for term in (np.log(u), u, fu, u * u, fu * u, fu * fu)]
    return (np.array(sums) / d).reshape((6, *shares.shape))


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
            self.loss = -(failures.by_row[:, None, :] @ relative[:, :, None])[:, 0, 0]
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
        means = _efron_means(np.minimum(shares, 1.0), failures.sizes)
        self.log_denominators = np.log(self.totals)
        self.log_denominators[:, tied] -= means[0]
        self.loss += (failures.by_time * self.log_denominators).sum(axis=1)
        self.loss[lost] = np.inf
        self._u, self._fu, self._uu, self._fuu, self._ffuu = means[1:]
        self._breslow = failures.by_time / self.totals
        self.hazard = self._breslow.copy()
        self.hazard[:, tied] *= self._u

    def _totals(self) -> Array:
        totals = self.sets.over_rows(self.risk, self.careful)
        if self.failures.weights is None:
            return np.ascontiguousarray(totals)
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
        tied = self.failures.tied
        spared = self._breslow[:, tied] * self._fu
        if factors is None:
            return self._exposure(self.hazard, spared)
        return self._exposure(self.hazard * factors, spared * factors[tied])

    def _averages(self, columns: Array) -> tuple[Array, Array]:
        """The risk-weighted totals of the rows at risk, and of those that fail in ties, over S."""
        members, tied = len(self.risk), self.failures.tied
        at_risk = np.empty((members, columns.shape[-2], self.sets.size))
        failing = np.empty((members, columns.shape[-2], len(tied)))
        for j in range(columns.shape[-2]):  # one at a time, to hold no second copy of them all
            weighted = columns[..., j, :] * self.risk
            np.divide(self.sets.over_rows(weighted, self.careful), self.totals, out=at_risk[:, j])
            failing[:, j] = self._over_tied(weighted)
        return at_risk, failing / self.totals[:, None, tied]

    def coupling(self, columns: Array, factors: Array | None = None) -> Array:
        """The weighted sum over failures of the outer product of the risk set's mean column."""
        tied = self.failures.tied
        at_risk, failing = self._averages(columns)
        weights = self.failures.by_time if factors is None else self.failures.by_time * factors
        of_ties, among = weights[:, tied], at_risk[..., tied]

        def product(left: Array, middle: Array, right: Array) -> Array:
            return np.asarray((left * middle[:, None]) @ right.swapaxes(1, 2))

        cross = product(among, of_ties * self._fuu, failing)
        total = product(at_risk, weights, at_risk) - cross - cross.swapaxes(1, 2)
        total += product(among, of_ties * (self._uu - 1), among)
        total += product(failing, of_ties * self._ffuu, failing)
        total[np.isinf(self.loss)] = 0.0
        return total

    def score_residuals(self, columns: Array) -> Array:
        """Weighted, for a batch of one."""
        sets, failures, tied = self.sets, self.failures, self.failures.tied
        means, failing = (averages[0] for averages in self._averages(columns))
        among, breslow = means[:, tied], self._breslow[:, tied]
        drift = means * self._breslow
        drift[:, tied] = breslow * (among * self._uu - failing * self._fuu)
        spared = breslow * (among * self._fuu - failing * self._ffuu)
        means[:, tied] = among * self._u - failing * self._fu
        scores = self.risk * (self._exposure(drift, spared) - columns * self.cumulative_hazard())
        deviations = columns[:, sets.events] - means[:, sets.event_times]
        scores[:, sets.events] += failures.by_row[:, sets.events] * deviations
        return np.asarray(scores)
