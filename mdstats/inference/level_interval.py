"""The interval for a turning point that assumes the model's form.

It holds each value at which "the curve is level here" is not rejected. Under the root that is a
profile likelihood, scaled by the ratio of variances for robust errors. For a variable that is also
a covariate, or a mean of several groups' curves, it is Fieller's test. Neither divides by the
curvature, so both hold where that is weak.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.fit.covariance import critical_value
from mdstats.inference.curve import Curve
from mdstats.inference.inversion import Side, confidence_limits
from mdstats.inference.profile import EXACTLY, variance_ratios
from mdstats.optimize import level_paths

_NUDGE = 1e-3  # of the data's range
# Ranges of the data, past which a limit is infinite. Refits of a V that far out only creep.
_REACH, _REACH_OF_V = 100.0, 3.0
_AT_VERTEX = 1e-14  # of the radicand


def _nearness_gradient(curve: Curve, points: Array) -> Array:
    """Of the log of a factor that is 0 at a V's vertex, and about 1 far from it.

    A V's slope jumps, and has no derivative in the vertex. Times this it passes through 0.
    """
    predictor, cells = curve.fit.predictor, curve.cells(points)
    ends = curve.cells(np.array([curve.low, curve.high]))
    far = ends.mean(predictor.radicand(ends.columns)).mean(axis=1, keepdims=True)
    under = predictor.radicand(cells.columns)
    squares = np.maximum(under[0], _AT_VERTEX)
    near = cells.mean(under[1:] * squares**-1.5) / cells.mean(squares**-0.5)
    total = cells.mean(under) + far
    return np.asarray((near - total[1:] / total[0]) / 2)


def _off_edges(curve: Curve) -> Curve:
    """Rounding a lopsided V off moves its turn, so the errors must allow for that."""
    fit, freed = curve.fit.off_edges, copy(curve)
    sharp = replace(fit.predictor, lift=0.0)
    freed.fit = replace(fit, solution=replace(fit.solution, predictor=sharp))
    return freed


def level_interval(curve: Curve, estimate: float, alpha: float) -> tuple[float, float]:
    if not curve.under_root and curve.fit.solution.edges.status != "interior":
        curve = _off_edges(curve)
    fit, span = curve.fit, curve.high - curve.low
    critical = critical_value(alpha, fit.df_tests)

    def fieller(_: Array, points: Array) -> Array:
        slopes, gradients = curve.slope(points)
        if fit.model.layout.axes and not curve.under_root:
            gradients = gradients + slopes * _nearness_gradient(curve, points)
        variances = np.einsum("ij,ij->j", fit.cov @ gradients, gradients)
        spread = np.sqrt(np.where(variances > 0, variances, np.nan))
        return np.nan_to_num(np.abs(slopes) / spread, nan=-np.inf)

    def profile(sides: Array, points: Array) -> Array:
        variances = np.full(len(points), fit.scale)
        if fit.errors.robust:
            variances *= variance_ratios(fit, curve.slope(points)[1].T, fit.cov)
        return np.sqrt(paths.excess(sides, points, critical**2 * variances) / variances)

    def statistic(sides: Array, points: Array) -> Array:
        values = np.full(len(points), -np.inf)
        if (defined := np.array([curve.is_defined(point) for point in points])).any():
            values[defined] = test(sides[defined], points[defined])
        return values

    test = profile if curve.under_root else fieller
    if curve.under_root:
        known = fit.model.problem, fit.solution, fit.optimum.best
        paths = level_paths(*known, lambda points: curve.around(points)[:2])
    # A rough standard error, from the slope's own a little way towards the middle of the data.
    nudge = np.copysign(_NUDGE * span, (curve.low + curve.high) / 2 - estimate)
    step = abs(nudge) / max(fieller(np.zeros(1), np.array([estimate + nudge]))[0], _NUDGE)
    step, reach = max(step, abs(nudge)), _REACH_OF_V if fit.solution.curvature is None else _REACH
    sides = [Side(estimate, way, step, span, way * np.inf, reach) for way in (-1.0, 1.0)]
    low, high = confidence_limits(sides, statistic, critical, EXACTLY)
    return float(low), float(high)
