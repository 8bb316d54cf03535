"""Invert tests: the values around each estimate that its test does not reject.

All the searches advance together, since their restricted fits cost little more as one batch. Each
runs in an angle, ``value = centre + scale * tan(angle)``, in which infinity is an ordinary place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdstats._typing import Array

_MOST_ROUNDS = 20
_ENDLESS = 300.0  # scales
_STRIDE = 2.5  # how many times further from its centre a search may go in one round
_NARROW = 1e-2  # of its distance: how closely the end of a variable's domain is found


@dataclass
class Side:
    """One end of one interval."""

    estimate: float  # may be infinite
    direction: float
    step: float  # about a standard error
    scale: float  # over which the test changes its character
    end: float  # of the values that the parameter can take
    reach: float = 100.0  # scales, beyond which a value counts as infinite
    first: float | None = None  # the first value to try, if not that of a Wald interval

    def __post_init__(self) -> None:
        self._centre = self.estimate if np.isfinite(self.estimate) else 0.0
        self._width = max(self.scale, 10 * self.step)
        self._origin = self._angle(self.estimate)
        far = self._centre + self.direction * self.reach * max(self.scale, self.step)
        self._room = min(self._distance(self.end), self._distance(far))
        self._nearest = 0.0 if np.isfinite(self.estimate) else self._width / (_ENDLESS * self.scale)
        self._inner, self._outer = (0.0, 0.0), (np.inf, np.inf)
        self._last = self._inner
        self._rejected: list[float] = []
        self.limit: float | None = None if self._room > 0 else self.end
        self._trial = 0.0

    def _angle(self, value: float) -> float:
        return float(np.arctan((value - self._centre) / self._width))

    def _distance(self, value: float) -> float:
        return self.direction * (self._angle(value) - self._origin)

    def _value(self, distance: float) -> float:
        return float(self._centre + self._width * np.tan(self._origin + self.direction * distance))

    def start(self, critical: float) -> None:
        wald = self.estimate + self.direction * min(critical * self.step, self.scale)
        self._trial = min(self._distance(wald if self.first is None else self.first), self._room)

    @property
    def trial(self) -> float:
        return self._value(self._trial)

    @property
    def widest(self) -> float:
        """The nearest rejected value beyond all that were accepted."""
        beyond = [distance for distance in self._rejected if distance > self._inner[0]]
        return self._value(min(beyond)) if beyond else self.end

    def learn(self, statistic: float, critical: float, precision: float) -> None:
        """``statistic`` is the t value at the trial, or -inf where there is no such value."""
        here, before, earlier = self._trial, self._inner, self._last
        if statistic == -np.inf:
            self._room = (before[0] + here) / 2
            self._trial = self._room
            self.limit = self.end if here - before[0] < _NARROW * here else None
            return
        self._last = here, statistic
        if statistic < critical:
            self._inner = self._last
        else:
            self._outer = self._last
            self._rejected.append(here)
        rise = (statistic - earlier[1]) / ((here - earlier[0]) or np.inf)
        guess = here + (critical - statistic) / rise if 0 < rise < np.inf else np.inf
        (near, _), (far, _) = self._inner, self._outer
        if abs(statistic - critical) < precision:
            self.limit = self._value(guess if near <= guess <= min(far, self._room) else here)
        elif far - near < precision * near / 2 or far < self._nearest:
            self.limit = self._value(far)
        elif (
            far < np.inf
            and statistic < critical
            and earlier[1] < critical
            and earlier[0]
            and guess > far
        ):
            # The values inside do not lead up to the rejection, which may be another valley's.
            self._outer, self._trial = (np.inf, np.inf), far
        elif far < np.inf:
            # Between false position and bisection, as a profile may be far from straight.
            share = (critical - self._inner[1]) / (self._outer[1] - self._inner[1])
            between = near + (far - near) * np.clip(np.sqrt(share / 2), 0.2, 0.7)
            trusted = near < guess < far and max(statistic, earlier[1]) < 2 * critical
            self._trial = guess if trusted else between
        elif here >= self._room or self._levels_off(before, critical):
            self.limit = self.end
        else:
            self._trial = min(guess, self._furthest(), self._room)

    def _furthest(self) -> float:
        value = self._value(self._inner[0]) - self._centre
        if value * self.direction > 0:
            return self._distance(self._centre + value * _STRIDE + self.direction * self.step)
        return self._distance(self._centre + value / _STRIDE + self.direction * self.scale / 2)

    def _levels_off(self, before: tuple[float, float], critical: float) -> bool:
        """Far out, a profile nears its ceiling at least as fast as the inverse of the distance."""
        old, new = (
            self.direction * (self._value(p[0]) - self._centre) for p in (before, self._inner)
        )
        far = old > max(2 * self.scale, 5 * self.step) and new > 0.95 * _STRIDE * old
        return far and self._inner[1] - before[1] < 0.5 * (critical - self._inner[1])


def confidence_limits(
    sides: list[Side], statistic: Callable[[Array, Array], Array], critical: float, precision: float
) -> Array:
    """``statistic(indices, values)`` gives the t values of some of the ``sides``."""
    for side in sides:
        side.start(critical)
    for _ in range(_MOST_ROUNDS):
        active = [index for index, side in enumerate(sides) if side.limit is None]
        if not active:
            break
        values = statistic(np.array(active), np.array([sides[index].trial for index in active]))
        for index, value in zip(active, values.tolist(), strict=True):
            sides[index].learn(np.inf if np.isnan(value) else value, critical, precision)
    return np.array([side.widest if side.limit is None else side.limit for side in sides])
