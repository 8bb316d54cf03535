"""Profile likelihoods of single parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, inverse
from mdstats.fit.fitted import Fit
from mdstats.inference.inversion import Side, confidence_limits
from mdstats.optimize import covariate_paths, paper_paths
from mdstats.predictor import root
from mdstats.predictor.edges import LIMIT, UNIDENTIFIED
from mdstats.progress import with_progress

_NEARLY_ZERO = 0.1  # of a slope's estimate
_NEARLY_ONE = 0.99  # of a correlation
_HIGH_ROOT = 0.02  # of the sharpness
_FAIR_START = 4.0  # of chi-squared
_DRAWN_POINTS, _DRAWN_ERRORS = 12, 12  # on each side of a drawn profile
_BATCH, _MOST_VALUES = 16, 200_000  # parameters; and refits times rows
_PATIENCE = 4  # refits along a limit creep, and one that stops early rejects its value wrongly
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
        # That far out the curve is close to its limit, and calling it so only widens the interval.
        self._reach = 8.0 if quick else 100.0
        if np.isin(positions, curve_positions(fit)).all():
            self._paths, self._start = paper_paths(*known, quick)
        else:
            self._paths, self._start = covariate_paths(*known), fit.solution.params
        if not quick:
            self._paths.spells *= _PATIENCE

    @cached_property
    def _reachable(self) -> bool:
        """Where limits lie within limits, rounding can keep the parameters from fitting at all."""
        if self.fit.solution.edges.status != "limit":
            return True
        self._paths.precision = CLOSELY
        cutoff = _FAIR_START * self._variances.max(keepdims=True)
        excess = self._paths.excess(np.zeros(1, int), self._start[self.positions[:1]], cutoff)
        return bool(excess < cutoff)

    def t_values(self, paths: Array, values: Array, critical: float, precision: float) -> Array:
        """Exact near ``critical``. Wald's, or 0 for want of one, if no refit can be made."""
        if not self._reachable:
            own = self.positions[paths]
            return np.nan_to_num(np.abs(values - self.fit.solution.params[own]) / self.fit.bse[own])
        variances, self._paths.precision = self._variances[paths], precision / 10
        return np.sqrt(self._paths.excess(paths, values, critical**2 * variances) / variances)

    def limits(self, critical: float, precision: float) -> Array:
        """(parameters, 2)."""
        sides = [self._side(int(p), (-1.0) ** (i + 1)) for i, p in enumerate(self.positions)]
        statistic = partial(self.t_values, critical=critical, precision=precision)
        ways = np.array([side.direction for side in sides])
        limits = confidence_limits(sides, statistic, critical, precision)
        cutoffs = critical**2 * self._variances
        limits = np.where(self._paths.endless(ways, cutoffs), ways * np.inf, limits)
        missed = self._paths.beyond(limits, ways, cutoffs)
        if paths := [path for path in missed if limits[path] != sides[path].end]:
            again = [replace(sides[path], first=missed[path]) for path in paths]
            found = confidence_limits(
                again, lambda own, at: statistic(np.take(paths, own), at), critical, precision
            )
            limits[paths] = ways[paths] * np.max(ways[paths] * [limits[paths], found], axis=0)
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

    @property
    def _nearly_parabolic(self) -> bool:
        form, coefs = self.fit.predictor.form, self.fit.predictor.coefs
        return form.raised and bool(root.sharpness(form, coefs[None]) < _HIGH_ROOT)

    def _side(self, position: int, direction: float) -> Side:
        fit, specification = self.fit, self.fit.model.specification
        estimate, unit = fit.solution.limiting_params[position], fit.solution.units[position]
        low, high, first = -np.inf, np.inf, None
        if position in range(specification.spans[-2].start, specification.spans[-2].stop):
            low, high = -1.0, 1.0
            if fit.solution.marks[position] == LIMIT and abs(estimate) > _NEARLY_ONE:
                # The stand-in stops short of the limit, which no restricted fit can reach.
                estimate, first = (
                    np.sign(estimate),
                    self._start[position].clip(-_NEARLY_ONE, _NEARLY_ONE),
                )
        elif any(position in group for group in specification.constant_positions.values()):
            low = 0.0
        elif position in self._lone_slopes and estimate:
            # A step across 0 would land in the estimate's mirror image.
            low, high = (0.0, high) if estimate > 0 else (low, 0.0)
        step = fit.bse[position]
        if not step > 0:
            step = unit * min(np.sqrt(fit.scale / fit.model.totals.nobs) / fit.predictor.scale, 1.0)
        if self._nearly_parabolic and abs(estimate) > unit:
            # An error many times the estimate would send refits out to where rounding fails them.
            step = min(step, abs(estimate))
        if np.isinf(estimate):
            step, first = unit / 10, np.copysign(self._start[position], estimate)
        scale = unit if np.isinf(estimate) else max(unit, abs(estimate) / 2)
        return Side(
            estimate, direction, step, scale, low if direction < 0 else high, self._reach, first
        )


def has_profile(fit: Fit) -> Array:
    """All but the parameters that no data could identify or bound, and those of an exact fit."""
    solution = fit.solution
    marks = np.array(solution.marks, dtype=object)
    loose = (marks == UNIDENTIFIED) & (solution.rank < len(solution.params))
    if solution.edges.separated:
        loose |= marks == LIMIT
        loose[list(solution.edges.separated)] = True
    return np.asarray(~loose & (fit.scale > 0 and not fit.exact))


def own_ratios(fit: Fit, positions: Array) -> Array:
    if not fit.errors.robust:
        return np.ones(len(positions))
    return variance_ratios(fit, fit.solution.sensitivity[positions], fit.cov)


def _at_once(fit: Fit) -> int:
    """How many refits to make together, as a Cox model's each hold all its rows."""
    family = fit.model.family
    return max(_MOST_VALUES // (1 if family.rowwise else len(family.outcome)), 2)


def _batches(fit: Fit, positions: Array) -> Iterator[Array]:
    """The curve's parameters and the others follow paths of different kinds."""
    on_curve = np.isin(positions, curve_positions(fit))
    parts = [part for part in (positions[on_curve], positions[~on_curve]) if len(part)]
    size = min(_at_once(fit) // 2, _BATCH)
    batches = [part[at : at + size] for part in parts for at in range(0, len(part), size)]
    return with_progress(batches, "Profiles")


@one_thread()
def profile_intervals(fit: Fit, alpha: float) -> Array:
    critical = critical_value(alpha, fit.df_tests)
    intervals = np.where(fit.regular, fit.solution.params, np.nan)[:, None].repeat(2, axis=1)
    for batch in _batches(fit, np.flatnonzero(has_profile(fit))):
        profiles = Profiles(fit, batch, own_ratios(fit, batch), False)
        intervals[batch] = profiles.limits(critical, EXACTLY)
    return intervals


@one_thread()
def profile_curves(fit: Fit, names: Sequence[str], alpha: float) -> list[pd.DataFrame]:
    """For each parameter, the signed t value around its estimate, out past its interval."""
    known, tables = fit.model.names, {}
    for name in names:
        if name not in known:
            raise ValueError(f"{name!r} is not a parameter; the model has {', '.join(known)}")
        if not fit.bse[known.index(name)] > 0 or fit.exact:
            raise ValueError(f"{name} has no standard error, so it has no profile; choose another")
    critical = critical_value(alpha / 5, fit.df_tests)
    for batch in _batches(fit, np.array([known.index(name) for name in names])):
        profiles = Profiles(fit, batch, own_ratios(fit, batch), True)
        estimates, most = fit.solution.params[batch, None], _DRAWN_ERRORS * fit.bse[batch, None]
        reach = (profiles.limits(critical, CLOSELY) - estimates).clip(-most, most)
        values = estimates + reach * np.linspace(0, 1, _DRAWN_POINTS + 1)[1:, None, None]
        paths = np.tile(np.arange(reach.size), _DRAWN_POINTS)
        parts = np.array_split(np.arange(len(paths)), len(paths) // _at_once(fit) + 1)
        sizes = [profiles.t_values(paths[at], values.flat[at], critical, EXACTLY) for at in parts]
        signed = np.concatenate(sizes).reshape(values.shape) * [-1, 1]
        for place, position in enumerate(batch):
            name, own = known[position], np.append(estimates[place], values[:, place])
            rows = np.column_stack([own, np.append(0.0, signed[:, place])])
            tables[name] = pd.DataFrame(rows[own.argsort()], columns=[name, "t"])
    return [tables[name] for name in names]
