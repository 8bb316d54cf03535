"""Invert a test: the values around an estimate that it does not reject."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from mdstats._typing import Array

_FARTHEST = 1e5  # standard errors


def confidence_limit(
    statistic: Callable[[float], float], step: float, critical: float, room: float = np.inf
) -> float:
    """How far from the estimate ``statistic``, a t value, first reaches ``critical``.

    ``step`` is a signed standard error. The search stays within ``room``, and gives that if the
    test never rejects; a NaN statistic also marks the end of the room.
    """
    statistic = cache(statistic)
    inner, outer, end = 0.0, 0.5 * critical, min(room / abs(step), _FARTHEST)
    while True:
        outer = min(outer, end)
        value = statistic(outer * step)
        if value >= critical:
            break
        if np.isnan(value) and outer - inner > 1e-3 * outer:
            end = outer = (inner + outer) / 2
        elif np.isnan(value) or outer >= end:
            return float(np.copysign(room, step))
        else:
            inner, outer = outer, outer * float(np.clip(1.05 * critical / max(value, 1e-9), 1.2, 3))

    def excess(distance: float) -> float:
        return (statistic(distance * step) if distance else 0.0) - critical

    return float(brentq(excess, inner, outer, xtol=1e-7, rtol=1e-7)) * step


class WarmStarts:
    """Runs each restricted fit from the nearest one that lies between it and the estimate."""

    def __init__(self, start: Array, solve: Callable[[float, Array], tuple[float, Array]]) -> None:
        self._solve, self._points = solve, {0.0: start}

    def loss(self, change: float) -> float:
        between = [known for known in self._points if 0 <= known * change <= change * change]
        loss, point = self._solve(change, self._points[max(between, key=abs) if change else 0.0])
        if np.isfinite(loss):
            self._points[change] = point
        return loss
