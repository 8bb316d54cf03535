"""The default intervals and p-values of the coefficient table.

The likelihood is far from quadratic in the curve's parameters, and with no association some of
them are not defined at all. So their intervals are profiles, and their tests are never more
significant than the test that their axis matters. Other coefficients get Wald's.
"""

from dataclasses import dataclass, field

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, two_sided
from mdstats.fit.fitted import Fit
from mdstats.inference import profile
from mdstats.inference.terms import association_test, axis_test
from mdstats.progress import with_progress

MOST_PROFILED = 24  # a curve with more parameters has a factor on an axis, and gets Wald's
_USUAL_ALPHA = 0.05
KEPT_ALPHAS = (0.01, _USUAL_ALPHA, 0.1)


def wald_intervals(fit: Fit, alpha: float) -> Array:
    margins = np.outer(critical_value(alpha, fit.df_tests) * fit.bse, [-1, 1])
    return np.asarray(fit.solution.params[:, None] + margins)


@dataclass
class Coefficients:
    """Worked out on demand and remembered. Without rows, only what was remembered is known."""

    fit: Fit
    known_pvalues: Array | None = None
    known_intervals: dict[float, Array] = field(default_factory=dict)
    # One for each alpha, as a refit starts from earlier ones, and no call may affect another.
    _profiles: dict[float, profile.Profiles] = field(default_factory=dict)

    @property
    def profiled(self) -> Array:
        """The positions of the parameters whose intervals are profiles."""
        fit, positions = self.fit, profile.curve_positions(self.fit)
        if len(positions) > MOST_PROFILED or not (self.known_intervals or fit.model.kept_design):
            return positions[:0]
        return np.asarray(positions[profile.has_profile(fit)[positions]])

    @one_thread()
    def intervals(self, alpha: float) -> Array:
        if alpha not in self.known_intervals:
            intervals, positions = wald_intervals(self.fit, alpha), self.profiled
            if not len(positions):
                return intervals
            if self.fit.model.kept_design is None:
                intervals[positions] = self._between_known(alpha)[positions]
                return intervals
            critical = critical_value(alpha, self.fit.df_tests)
            intervals[positions] = self._paths(alpha).limits(critical, profile.CLOSELY)
            self.known_intervals[alpha] = intervals
        return self.known_intervals[alpha]

    @one_thread()
    def pvalues(self) -> Array:
        if self.known_pvalues is None:
            fit = self.fit
            pvalues = two_sided(fit.tvalues, fit.df_tests)
            if fit.model.kept_design is not None and fit.model.layout.axes and not fit.exact:
                rejected = ~(pvalues > _USUAL_ALPHA)
                if len(positions := self.profiled):
                    sizes, rejected[positions] = self._t_at_zero()
                    pvalues[positions] = two_sided(sizes, fit.df_tests)
                _no_more_than_their_axes(fit, pvalues, rejected)
            self.known_pvalues = pvalues
        return self.known_pvalues

    def without_data(self, fit: Fit) -> Coefficients:
        """For ``fit``, which is this one without its rows."""
        for alpha in with_progress(KEPT_ALPHAS, "Profiles"):
            self.intervals(alpha)
        return Coefficients(fit, self.pvalues(), dict(self.known_intervals))

    def _paths(self, alpha: float) -> profile.Profiles:
        if alpha not in self._profiles:
            fit, positions = self.fit, self.profiled
            ratios = profile.own_ratios(fit, positions)
            if (cov := fit.robust_cov) is not None:
                # Allow for uneven noise, as effects do, but never by narrowing the interval.
                robust = profile.variance_ratios(fit, fit.solution.sensitivity[positions], cov)
                ratios = np.maximum(ratios, robust)
            self._profiles[alpha] = profile.Profiles(fit, positions, ratios, quick=True)
        return self._profiles[alpha]

    def _t_at_zero(self) -> tuple[Array, Array]:
        """Each profile's t value at 0, and whether 0 is rejected, even inside the interval."""
        low, high = self.intervals(_USUAL_ALPHA)[self.profiled].T
        estimates = self.fit.solution.limiting_params[self.profiled]
        critical = critical_value(_USUAL_ALPHA, self.fit.df_tests)
        paths = 2 * np.arange(len(low)) + (estimates < 0)
        inside, profiles = (low <= 0) & (high >= 0), self._paths(_USUAL_ALPHA)
        if len(near := paths[inside & (estimates != 0)]):
            # A gentle approach, which leaves the next refit a start in the right valley.
            profiles.t_values(near, np.zeros(len(near)), critical, profile.CLOSELY)
        values = profiles.t_values(paths, np.zeros(len(low)), np.inf, profile.CLOSELY)
        values[estimates == 0] = 0.0
        # One long step may end in another valley, but must agree with the interval.
        sizes = np.where(inside, np.fmin(values, critical), np.fmax(values, critical))
        return sizes, ~(inside & (values < critical))

    def _between_known(self, alpha: float) -> Array:
        """On the line, in the critical value, through the two nearest intervals that were kept."""
        wanted, df = critical_value(alpha, self.fit.df_tests), self.fit.df_tests
        known = {critical_value(each, df): ends for each, ends in self.known_intervals.items()}
        low, high = sorted(sorted(known, key=lambda each: abs(each - wanted))[:2])
        finite = np.isfinite(known[high])
        slopes = np.subtract(known[high], known[low], out=np.zeros(finite.shape), where=finite)
        return np.asarray(known[high] + slopes * (wanted - high) / (high - low))


def _no_more_than_their_axes(fit: Fit, pvalues: Array, rejected: Array) -> None:
    layout, specification = fit.model.layout, fit.model.specification
    tests = {i: axis_test(fit, i).pvalue for i, axis in enumerate(layout.axes) if axis.columns}
    tests = {index: pvalue for index, pvalue in tests.items() if not np.isnan(pvalue)}
    floors, first = (
        np.zeros(len(pvalues)),
        specification.spans[-1].start + layout.covariates.intercept,
    )
    for index, pvalue in tests.items():
        axis, span = layout.axes[index], specification.spans[index]
        # Without an outer intercept, an axis's own carries the outcome's level whatever its slopes.
        floors[span.start + (axis.intercept and not fit.predictor.form.raised) : span.stop] = pvalue
        # A lone slope is its axis, unless the data bend in a way that the axis cannot follow.
        unmoved = index in fit.solution.edges.vanished or not rejected[span.stop - 1]
        if len(axis.columns) == 1 and fit.solution.rank == len(pvalues) and not unmoved:
            pvalues[span.stop - 1] = pvalue
        variables = {name for term in axis.terms for name in term.variables}
        for term in layout.covariates.terms:
            if variables == set(term.variables):
                whole = association_test(fit, term.variables[0]).pvalue
                floors[first + term.start : first + term.stop] = np.nan_to_num(whole)
    for position, pair in enumerate(specification.estimated_pairs, specification.spans[-2].start):
        floors[position] = max(tests.get(index, 0.0) for index in pair)
    np.maximum(pvalues, floors, out=pvalues)
