"""The errors, limits and tests of estimates, from their derivatives along a fit's directions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.predictor.hedged import Hedged, Lookalikes

Margins = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Of estimates that are normal. Every array has one estimate to a column."""

    errors: Array

    def margins(self, critical: Array | float) -> Margins:
        """How far each lower and upper limit lies from its estimate."""
        margin = critical * self.errors
        return margin, margin

    def scores(self, estimates: Array) -> Array:
        """The critical value at which each interval just reaches 0, with the estimate's sign."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            sizes = np.where((estimates == 0) & ~np.isnan(self.errors), 0, self._sizes(estimates))
        return np.asarray(np.copysign(sizes, estimates))

    def _sizes(self, estimates: Array) -> Array:
        return np.asarray(np.abs(estimates) / self.errors)


class Profile(NamedTuple):
    """The likelihood over the fit and its lookalikes, one to a row, and along the lines from the
    fit to each."""

    shifts: Array  # of each curve's estimate from the fit's
    variances: Array  # about that estimate
    costs: Array  # how much worse each curve fits, in squared standard errors

    @np.errstate(divide="ignore", invalid="ignore")  # NaN leaves out a curve that costs too much
    def margins(self, critical: Array | float) -> Margins:
        shifts, costs, square = self.shifts, self.costs, critical**2
        reach = np.sqrt(square - costs) * np.sqrt(self.variances)
        # A line reaches farthest on the side of its curve, and counts if that is before its end.
        along = shifts * shifts / costs
        lines = along + self._line_variances
        lines = np.copysign(lines * (square * along < costs * lines), shifts)
        below = np.fmax(np.fmax.reduce(reach - shifts), np.sqrt(-square * np.fmin.reduce(lines)))
        above = np.fmax(np.fmax.reduce(reach + shifts), np.sqrt(square * np.fmax.reduce(lines)))
        return below, above

    def sizes(self, estimates: Array) -> Array:
        shifts, costs, least = self.shifts, self.costs, self._line_variances
        shares = np.clip(-estimates * shifts / (costs * least + shifts**2), 0, 1)
        at_curves = costs + (estimates + shifts) ** 2 / self.variances
        on_lines = shares**2 * costs + (estimates + shares * shifts) ** 2 / least
        return np.asarray(np.sqrt(np.fmin.reduce(np.fmin(at_curves, on_lines))))

    @property
    def _line_variances(self) -> Array:
        return self.variances.clip(max=self.variances[0])


@dataclass(frozen=True, eq=False)
class Profiled(Uncertainty):
    """``errors`` are those of a normal estimate with as wide a 95% interval."""

    profile: Profile
    critical: float  # of that interval
    usual: Margins

    def margins(self, critical: Array | float) -> Margins:
        return self.usual if np.all(critical == self.critical) else self.profile.margins(critical)

    def _sizes(self, estimates: Array) -> Array:
        return self.profile.sizes(estimates)


def uncertainty(fit: Fit, gradient: Array) -> Uncertainty:
    """``gradient`` is (directions, estimates)."""
    if not isinstance(fit.predictor, Hedged):
        return Uncertainty(standard_errors(_squares(fit.cov @ gradient, gradient)))
    found = profile(fit.predictor.lookalikes, fit.cov, gradient)
    usual = found.margins(critical := critical_value(0.05, fit.df_tests))
    return Profiled(np.add(*usual) / (2 * critical), found, critical, usual)


def profile(lookalikes: Lookalikes, cov: Array, gradient: Array) -> Profile:
    own, others = gradient[: len(cov)], gradient[len(cov) :]
    expected, rounding = lookalikes.expected, lookalikes.rounding
    as_round = own - rounding[:, None] * (rounding @ expected @ own)
    # Each estimate has a dispersion of its own: its robust variance over its plain one. A fit that
    # is stuck at a V has another, as with the rounding held it rests on rows far along the arms.
    both = np.stack([own, as_round])
    robust, plain = _squares(cov @ both, both), _squares(expected @ both, both)
    free, held = np.divide(robust, plain, out=np.ones_like(plain), where=plain > 0)
    free[free < 0] = np.nan
    covariates, (*each, size) = lookalikes.covariates @ others, lookalikes.curves.shape
    curves = (lookalikes.curves.reshape(-1, size) @ others).reshape(*each, -1)  # as one product
    variances = np.vstack([plain[1], _squares(covariates, covariates) + _squares(curves, curves)])
    variances *= np.maximum(free, held) if lookalikes.pointed else free
    shifts, costs = np.zeros((2, *variances.shape))
    shifts[1:] = lookalikes.shifts @ others
    with np.errstate(divide="ignore", invalid="ignore"):
        costs[1:] = lookalikes.costs[:, None] / free
    return Profile(shifts, variances, costs)


def _squares(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("...ij,...ij->...j", first, second))
