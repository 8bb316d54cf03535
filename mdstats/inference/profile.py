"""Profile likelihoods of single parameters."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, inverse
from mdstats.fit.fitted import Fit
from mdstats.inference.inversion import Side, confidence_limits
from mdstats.optimize import Paths, covariate_paths, near_params, paper_paths
from mdstats.predictor.edges import UNIDENTIFIED
from mdstats.progress import with_progress

_NEARLY_ZERO = 0.1  # of a slope's estimate
_BATCH = 16  # parameters
_PATIENCE = 10  # refits along a limit creep, and one that stops early rejects its value wrongly
EXACTLY, CLOSELY = 1e-4, 2e-2  # how near the critical value a limit's t value must be


def variance_ratios(fit: Fit, gradients: Array, cov: Array) -> Array:
    """Of ``cov`` to the likelihood's own covariance, for estimates with these gradients. One with
    none, as on an edge, gets the mean over all directions."""
    information = fit.solution.curvature
    if information is None:
        eta, jacobian = fit.predictor.gradient(fit.model.design.columns)
        information = fit.model.family.information(eta, jacobian)
    plain, own = (((gradients @ c) * gradients).sum(axis=1) for c in (inverse(information), cov))
    mean = np.trace(cov @ information) / max(len(cov), 1)
    ratios = np.divide(own, plain, out=np.full(len(own), mean), where=plain > 0) / fit.scale
    return np.where(ratios > 0, ratios, 1.0)


def curve_positions(fit: Fit) -> Array:
    """The curve's parameters: the axes', and those outside that trade off with them."""
    layout, spans = fit.model.layout, fit.model.specification.spans
    inside = {name for axis in layout.axes for term in axis.terms for name in term.variables}
    first = spans[-1].start + layout.covariates.intercept
    positions = list(range(first if layout.axes else 0))
    for term in layout.covariates.terms:
        if inside.intersection(term.variables):
            positions += range(first + term.start, first + term.stop)
    return np.array(positions, dtype=int)


class Profiles:
    """Of the parameters at ``positions``: two paths each, one down and one up.

    The deviance is scaled to match ``cov`` where that is not the likelihood's own covariance.
    """

    def __init__(self, fit: Fit, positions: Array, ratios: Array, quick: bool) -> None:
        self.fit, self.positions = fit, np.repeat(positions, 2)
        self._variances = np.repeat(fit.scale * ratios, 2)
        known = fit.model.problem, fit.solution, fit.optimum.best, self.positions
        self._near = near_params(*known[:3])
        # That far out the curve is close to its limit, and calling it so only widens the interval.
        self._reach = 8.0 if quick else 100.0
        self._paths: Paths
        if np.isin(positions, curve_positions(fit)).all():
            self._paths = paper_paths(*known, quick)
        else:
            self._paths = covariate_paths(*known)
        if not quick:
            self._paths.spells *= _PATIENCE

    def statistic(self, critical: float) -> Callable[[Array, Array], Array]:
        def t_values(paths: Array, values: Array) -> Array:
            variances = self._variances[paths]
            return np.sqrt(self._paths.excess(paths, values, critical**2 * variances) / variances)

        return t_values

    def limits(self, critical: float, precision: float) -> Array:
        """(parameters, 2)."""
        self._paths.precision = precision / 10
        sides = [self._side(int(p), (-1.0) ** (i + 1)) for i, p in enumerate(self.positions)]
        limits = confidence_limits(sides, self.statistic(critical), critical, precision)
        limits = limits.reshape(-1, 2)
        # Negating an axis changes nothing, so a slope that all but reaches 0 can go on beyond it.
        sizes = np.sort(np.abs(limits), axis=1)
        estimates = np.abs(self.fit.solution.limiting_params[self.positions[::2]])
        reached = (sizes[:, 0] < _NEARLY_ZERO * np.minimum(estimates, sizes[:, 1])) & (
            sizes[:, 1] < np.inf
        )
        through = np.isin(self.positions[::2], self._lone_slopes) & (
            reached | (limits[:, 0] <= 0) & (limits[:, 1] >= 0)
        )
        limits[through] = np.outer(sizes[through, 1], [-1, 1])
        return limits

    @property
    def _lone_slopes(self) -> list[int]:
        specification = self.fit.model.specification
        pairs = zip(specification.axes, specification.spans, strict=False)
        return [span.stop - 1 for axis, span in pairs if axis.n_columns == 1]

    def _side(self, position: int, direction: float) -> Side:
        fit, specification = self.fit, self.fit.model.specification
        estimate, unit = fit.solution.limiting_params[position], fit.solution.units[position]
        low, high = -np.inf, np.inf
        if position in range(specification.spans[-2].start, specification.spans[-2].stop):
            low, high = -1.0, 1.0
        elif any(position in group for group in specification.constant_positions.values()):
            low = 0.0
        elif position in self._lone_slopes and estimate:
            # A step across 0 would land in the estimate's mirror image.
            low, high = (0.0, high) if estimate > 0 else (low, 0.0)
        step = fit.bse[position]
        if not step > 0:
            step = unit * min(np.sqrt(fit.scale / fit.model.totals.nobs) / fit.predictor.scale, 1.0)
        first = None
        if np.isinf(estimate):
            step, first = unit / 10, np.copysign(self._near[position], estimate)
        scale = unit if np.isinf(estimate) else max(unit, abs(estimate) / 2)
        return Side(
            estimate, direction, step, scale, low if direction < 0 else high, self._reach, first
        )


def has_profile(fit: Fit) -> Array:
    """All but the parameters that no data could identify, and those of an exact fit."""
    solution = fit.solution
    loose = np.array(solution.marks, dtype=object) == UNIDENTIFIED
    loose &= solution.rank < len(solution.params)
    loose[list(solution.edges.separated)] = True
    return np.asarray(~loose & (fit.scale > 0 and not fit.exact))


def own_ratios(fit: Fit, positions: Array) -> Array:
    if not fit.errors.robust:
        return np.ones(len(positions))
    return variance_ratios(fit, fit.solution.sensitivity[positions], fit.cov)


@one_thread()
def profile_intervals(fit: Fit, alpha: float) -> Array:
    critical = critical_value(alpha, fit.df_tests)
    intervals = np.where(fit.regular, fit.solution.params, np.nan)[:, None].repeat(2, axis=1)
    positions = np.flatnonzero(has_profile(fit))
    on_curve = np.isin(positions, curve_positions(fit))
    parts = [part for part in (positions[on_curve], positions[~on_curve]) if len(part)]
    batches = [batch for part in parts for batch in np.array_split(part, len(part) // _BATCH + 1)]
    for batch in with_progress(batches, "Profiles"):
        profiles = Profiles(fit, batch, own_ratios(fit, batch), False)
        intervals[batch] = profiles.limits(critical, EXACTLY)
    return intervals


@one_thread()
def profile_curve(fit: Fit, name: str, alpha: float = 0.05, points: int = 12) -> pd.DataFrame:
    """The signed t value at values around a parameter's estimate, out past its interval."""
    if name not in fit.model.names:
        raise ValueError(f"{name!r} is not a parameter; the model has {', '.join(fit.model.names)}")
    position = np.array([fit.model.names.index(name)])
    estimate, error = fit.solution.params[position[0]], fit.bse[position[0]]
    if not error > 0 or fit.exact:
        raise ValueError(f"{name} has no standard error, so it has no profile; choose another")
    profiles = Profiles(fit, position, own_ratios(fit, position), True)
    critical = critical_value(alpha / 5, fit.df_tests)
    reach = (profiles.limits(critical, CLOSELY)[0] - estimate).clip(-12 * error, 12 * error)
    values = estimate + np.outer(np.linspace(0, 1, points + 1)[1:], reach)
    sizes = profiles.statistic(critical)(np.tile([0, 1], points), values.ravel()).reshape(-1, 2)
    columns = {name: [estimate, *values.ravel()], "t": [0.0, *(sizes * [-1, 1]).ravel()]}
    return pd.DataFrame(columns).sort_values(name, ignore_index=True)
