"""The errors, limits and tests of estimates, from their derivatives along a fit's directions."""

from dataclasses import dataclass

import numpy as np

from mdstats._typing import Array
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.predictor.hedged import Hedged, Lookalikes

_USUAL = 1.959964  # the critical value at which a profile's width is read as a standard error


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Of estimates that are normal. Every array has one estimate to a column."""

    errors: Array

    def margins(self, critical: Array | float) -> tuple[Array, Array]:
        """How far each lower and upper limit lies from its estimate."""
        margin = critical * self.errors
        return margin, margin

    def scores(self, estimates: Array) -> Array:
        """The critical value at which each interval just reaches 0, with the estimate's sign."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(estimates / self.errors)


@dataclass(frozen=True, eq=False)
class Profiled(Uncertainty):
    """The profile likelihood over the fit and its lookalikes, one to a row, and the lines from the
    fit to each. ``errors`` are those of a normal estimate with as wide a 95% interval."""

    shifts: Array  # of each curve's estimate from the fit's
    variances: Array  # about that estimate
    costs: Array  # how much worse each curve fits, in squared standard errors

    @np.errstate(divide="ignore", invalid="ignore")  # NaN leaves out a curve that costs too much
    def margins(self, critical: Array | float) -> tuple[Array, Array]:
        shifts, costs, least = self.shifts, self.costs, self._line_variances
        shares = np.fmin(
            critical * np.abs(shifts) / np.sqrt(costs * (costs * least + shifts**2)), 1
        )
        at_curves = np.sqrt(critical**2 - costs) * np.sqrt(self.variances)
        on_lines = np.sqrt(np.maximum(critical**2 - shares**2 * costs, 0) * least)
        shares *= shifts
        below = np.fmax.reduce(np.fmax(at_curves - shifts, on_lines - shares))
        return below, np.fmax.reduce(np.fmax(at_curves + shifts, on_lines + shares))

    @np.errstate(divide="ignore", invalid="ignore")
    def scores(self, estimates: Array) -> Array:
        shifts, costs, least = self.shifts, self.costs, self._line_variances
        shares = np.clip(-estimates * shifts / (costs * least + shifts**2), 0, 1)
        at_curves = costs + (estimates + shifts) ** 2 / self.variances
        on_lines = shares**2 * costs + (estimates + shares * shifts) ** 2 / least
        squares = np.fmin.reduce(np.fmin(at_curves, on_lines))
        return np.asarray(np.sign(estimates) * np.sqrt(squares))

    @property
    def _line_variances(self) -> Array:
        return np.asarray(np.minimum(self.variances, self.variances[0]))


def uncertainty(fit: Fit, gradient: Array) -> Uncertainty:
    """``gradient`` is (directions, estimates)."""
    if isinstance(fit.predictor, Hedged):
        return _profiled(fit.predictor.lookalikes, fit.cov, gradient)
    return Uncertainty(standard_errors(_squares(fit.cov @ gradient, gradient)))


def _profiled(lookalikes: Lookalikes, cov: Array, gradient: Array) -> Profiled:
    own, others = gradient[: len(cov)], gradient[len(cov) :]
    expected, rounding = lookalikes.expected, lookalikes.rounding
    as_round = own - rounding[:, None] * (rounding @ expected @ own)
    # Each estimate has a dispersion of its own: its robust variance over its plain one. A fit that
    # is stuck at a V has another, as with the rounding held it rests on rows far along the arms.
    both = np.stack([own, as_round])
    robust, plain = _squares(cov @ both, both), _squares(expected @ both, both)
    free, held = np.divide(robust, plain, out=np.ones_like(plain), where=plain > 0)
    free[free < 0] = np.nan
    covariates, curves = lookalikes.covariates @ others, lookalikes.curves @ others
    variances = np.vstack([plain[1], _squares(covariates, covariates) + _squares(curves, curves)])
    variances *= np.maximum(free, held) if lookalikes.pointed else free
    shifts, costs = np.zeros((2, *variances.shape))
    shifts[1:] = lookalikes.shifts @ others
    with np.errstate(divide="ignore", invalid="ignore"):
        costs[1:] = lookalikes.costs[:, None] / free
    found = Profiled(np.empty(len(free)), shifts, variances, costs)
    found.errors[:] = np.add(*found.margins(_USUAL)) / (2 * _USUAL)
    return found


def _squares(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("...ij,...ij->...j", first, second))
