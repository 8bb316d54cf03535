"""Invert a test: the values around an estimate that it does not reject."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from mdstats._typing import Array

_FAR, _FARTHEST = 10.0, 1e5  # standard errors


def confidence_limit(
    statistic: Callable[[float], float],
    step: float,
    critical: float,
    room: float = np.inf,
    far: float = np.inf,
) -> float:
    """How far from the estimate ``statistic``, a t value, first reaches ``critical``.

    ``step`` is a signed standard error. The search stays within ``room``, and gives that if the
    test does not reject up to there or to ``far``.
    A statistic of -inf also marks the end of the room; NaN marks a failure.
    """
    statistic = cache(statistic)
    inner, outer, end = 0.0, 0.5 * critical, min(min(room, far) / abs(step), _FARTHEST)
    barred, unreached = np.inf, float(np.copysign(room, step))
    while not (value := statistic((outer := min(outer, end)) * step)) >= critical:
        if np.isfinite(value):
            # Far out, a profile nears its ceiling at least as fast as the inverse of the distance.
            rise = value - statistic(inner * step) if inner > _FAR else np.inf
            if outer >= 2.9 * inner and rise < 0.5 * (critical - value):
                return unreached
            growth = 3.0 if outer > _FAR else np.clip(1.02 * critical / max(value, 1e-9), 1.2, 3)
            inner, outer = outer, outer * float(growth)
        else:
            barred, unreached = outer, np.nan if np.isnan(value) else unreached
        if inner >= end or barred - inner < 1e-2 * max(inner, 1.0):
            return unreached
        outer = min(outer, (inner + barred) / 2)

    def excess(distance: float) -> float:
        value = statistic(distance * step) if distance else 0.0
        miss = float(np.nan_to_num(value, nan=critical, posinf=1e6, neginf=0.0)) - critical
        return 0.0 if abs(miss) < 1e-6 else miss  # each value costs a fit

    return float(brentq(excess, inner, outer, xtol=1e-6, rtol=1e-6)) * step


class WarmStarts:
    """Starts each restricted fit on the line through the two nearest on its side."""

    def __init__(
        self,
        start: Array,
        solve: Callable[[float, Array], tuple[float, Array]],
        stride: Callable[[float], float] = lambda change: np.inf,
    ) -> None:
        """``stride`` is how far the path can be followed in one fit, from a given change."""
        self._solve, self._stride, self._points = solve, stride, {0.0: start}

    def loss(self, change: float) -> float:
        near = min((c for c in self._points if c * change >= 0), key=lambda c: abs(c - change))
        while abs(change - near) > (stride := self._stride(near)):
            near += np.copysign(stride, change - near)
            if not np.isfinite(loss := self._fit(near)):
                return loss
        return self._fit(change)

    def _fit(self, change: float) -> float:
        known = [other for other in self._points if other * change >= 0]
        near, *others = sorted(known, key=lambda other: abs(other - change))
        starts = [self._points[near]]
        if others and abs(change - near) <= 1.5 * abs(others[0] - near):
            slope = (self._points[others[0]] - starts[0]) / (others[0] - near)
            starts.insert(0, starts[0] + slope * (change - near))
        for start in starts:
            loss, point = self._solve(change, start)
            if np.isfinite(loss):
                self._points[change] = point
                break
        return loss
