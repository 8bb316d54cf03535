"""Where any U has its lowest point: a profile over the nadir of a shape-constrained fit.

For each trial nadir, the best convex curve that is lowest there is a non-negative least-squares fit
of hinges. The likelihood ratio for such a mode has a limit that is free of the curve (Doss and
Wellner, 2019), with quantiles close to a fixed share of those of chi-squared on one degree of
freedom. A tail that levels off would drag a convex fit's nadir, so where the data show one, that
arm may turn concave.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from mdstats._typing import Array
from mdstats.fit.covariance import critical_value
from mdstats.inference.binned import BinnedCurve
from mdstats.inference.ties import first_least

_CHI2_95 = 3.84
# The profile's 95% cut-offs, set by simulation. The convex one falls from that for a weak U towards
# that for a clear one, halfway when the U gains `_HALF_CLEAR` of chi-squared over a monotone curve.
_WEAK_CUT, _CLEAR_CUT, _HALF_CLEAR, _LEVELLING_CUT = 1.55, 1.15, 40.0, 1.8
# In units of chi-squared: the gain at which a tail may level off, and at which it must.
_MAY_LEVEL, _MUST_LEVEL = 10.0, 22.0
_BEND_SHARES = (0.2, 0.4, 0.65)  # of an arm's rows, from the nadir out
_N_TRIALS, _REFINEMENTS = 21, 3
_END_SHARE, _END_ROWS = 0.02, (5, 50)  # a turn among the outermost rows is not told from none
_TIED = 1e-6  # of chi-squared: the profile is often level, and rounding must not pick its low
_ROUNDING = 1e-12  # of the curve's own sum of squares
_UNSEEN = 1e-9  # of the longest hinge: a shorter one is rounding error

Bends = tuple[float | None, float | None]  # where the left and the right arm turn concave


class NadirProfile(NamedTuple):
    """``distances`` are like ``|t|`` on ``df`` degrees of freedom, and stay level past the ends."""

    points: Array
    distances: Array
    df: float
    estimate: float
    loss: float

    def at(self, points: Array) -> Array:
        return np.interp(points, self.points, self.distances)

    def interval(self, alpha: float) -> tuple[float, float]:
        return accepted_range(self.points, self.distances, critical_value(alpha, self.df))


def accepted_range(points: Array, distances: Array, critical: float) -> tuple[float, float]:
    """From the first to the last place within ``critical``; unbounded if that is an end."""
    first, last = np.flatnonzero(distances <= max(critical, distances.min()))[[0, -1]]

    def crossing(inner: int, outer: int) -> float:
        return float(np.interp(critical, distances[[inner, outer]], points[[inner, outer]]))

    low = -np.inf if first == 0 else crossing(first, first - 1)
    return low, np.inf if last == len(points) - 1 else crossing(last, last + 1)


def nadir_profile(binned: BinnedCurve, sign: float) -> NadirProfile:
    """Of a U if ``sign`` is 1, and of the peak of an inverted U if it is -1."""
    shapes = _Shapes(binned, sign)
    convex = shapes.profile((None, None))
    bends, gain = shapes.bends(convex.estimate)
    profiles = [convex] * (gain < _MUST_LEVEL)
    if gain > 0:
        # The convex fit's nadir was only a guide to where the arms begin.
        levelling = shapes.profile(bends)
        again = shapes.bends(levelling.estimate)[0]
        profiles.append(levelling if again in (bends, (None, None)) else shapes.profile(again))
    points = np.unique(np.concatenate([profile.points for profile in profiles]))
    distances = np.min([profile.at(points) for profile in profiles], axis=0)
    own_units = binned.exposure.in_own_units
    estimate = float(own_units(np.array(profiles[-1].estimate)))
    return NadirProfile(own_units(points), distances, profiles[-1].df, estimate, profiles[-1].loss)


class _Shapes:
    def __init__(self, binned: BinnedCurve, sign: float) -> None:
        self.binned, self.target = binned, sign * binned.target
        total, positions = binned.exposure.spread.total, binned.positions
        end = min(np.clip(_END_SHARE * total, *_END_ROWS) / total, 0.25)
        # In steps of bins, not of rows, which a heap of tied rows would take for itself.
        steps = np.arange(len(positions))
        first, last = np.interp([end, 1 - end], binned.shares, steps)
        self.hinges = positions[(first <= steps) & (steps <= last)]
        self.trials = np.interp(np.linspace(first, last, _N_TRIALS), steps, positions)
        self.floor = _ROUNDING * float(self.target @ self.target) + np.finfo(float).tiny
        self.usual = (positions - binned.quantiles(np.array(0.5))) ** 2
        self.usual_noise = self.noise(self.usual, self.floor)

    def noise(self, change: Array, otherwise: float) -> float:
        seen = self.binned.root @ change
        if seen @ seen <= _ROUNDING * np.ptp(change) ** 2 * (self.binned.root**2).sum():
            return otherwise
        return float(np.fmax(self.binned.noise(change), self.floor))

    def fit(self, nadir: float, bends: Bends) -> tuple[float, Array]:
        """The least loss, and the heights that have it."""
        parts = []
        for side, bend in zip((-1, 1), bends, strict=True):
            outward, hinges = side * self.binned.positions, side * self.hinges
            starts = np.append(side * nadir, hinges[hinges > side * nadir])[:, None]
            rises = np.maximum(outward - starts, 0.0)
            parts.append(rises)
            if bend is not None:
                # Ramps that end at the bend, or start there: the slope is greatest at the bend.
                parts.append(
                    np.abs(rises - np.maximum(outward - max(side * bend, side * nadir), 0))
                )
        shapes = np.concatenate(parts)
        seen = shapes @ self.binned.root.T
        lengths = np.linalg.norm(seen, axis=1)
        kept = lengths > _UNSEEN * lengths.max()
        coefs, distance = nnls(seen[kept].T, self.target, maxiter=30 * len(shapes))
        return float(distance) ** 2, coefs @ shapes[kept]

    def bends(self, nadir: float) -> tuple[Bends, float]:
        """Where the arms turn concave, if that gains enough, and the gain."""
        share = np.interp(nadir, self.binned.positions, self.binned.shares)
        loss, heights = self.fit(nadir, (None, None))
        near = self.binned.quantiles(share + np.array([-0.04, 0.0, 0.04]))
        found: list[float | None] = [None, None]
        total = 0.0
        for side in (0, 1):
            places = self.binned.quantiles(share + (side - share) * np.array(_BEND_SHARES))
            fits = [
                (*self.fit(trial, (None, place) if side else (place, None)), place)
                for place in places
                for trial in near
            ]
            least, bent, place = fits[first_least(np.array([fit[0] for fit in fits]))]
            gain = (loss - least) / self.noise(bent - heights, np.inf)
            if gain > _MAY_LEVEL:
                found[side], total = float(place), total + gain
        return (found[0], found[1]), total

    def profile(self, bends: Bends) -> NadirProfile:
        fits = {trial: self.fit(trial, bends) for trial in self.trials}
        monotone = np.array([self.fit(end, bends)[0] for end in self.binned.positions[[0, -1]]])
        clarity = max(monotone.min() - min(loss for loss, _ in fits.values()), 0.0)
        cut = _CLEAR_CUT + (_WEAK_CUT - _CLEAR_CUT) / (1 + clarity / self.usual_noise / _HALF_CLEAR)
        cut = cut if bends == (None, None) else _LEVELLING_CUT
        for step in range(_REFINEMENTS + 1):
            points = np.array(sorted(fits))
            excess = np.array([fits[point][0] for point in points])
            excess -= excess.min()
            tied = np.flatnonzero(excess <= _TIED * self.usual_noise)
            best, (first, last) = (
                tied[len(tied) // 2],
                np.flatnonzero(excess <= cut * self.usual_noise)[[0, -1]],
            )
            if step < _REFINEMENTS and len(points) > 1:
                cells = np.unique(np.clip([first - 1, best - 1, best, last], 0, len(points) - 2))
                fits |= {x: self.fit(x, bends) for x in (points[cells] + points[cells + 1]) / 2}
        # Each side's noise is that along the change of curve which first tells against it.
        outer = points[[max(first - 1, 0), min(last + 1, len(points) - 1)]]
        changes = [fits[point][1] - fits[points[best]][1] for point in outer]
        left, right = (self.noise(change, self.usual_noise) for change in changes)
        loss, lowest = fits[points[best]][0], points[tied]
        # A turn beyond the outermost trials, or none at all, counts as one at them.
        excess[[0, -1]] = np.minimum(excess[[0, -1]], np.maximum(monotone - loss, 0.0))
        squares = excess / np.where(points < points[best], left, right) * _CHI2_95 / cut
        estimate = float(lowest[0] + lowest[-1]) / 2
        return NadirProfile(points, np.sqrt(squares), self.binned.df(self.usual), estimate, loss)
