"""The joint summit or floor of several inputs, which one input's own turn need not be near."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import DataError, FormulaError
from mdstats.fit import covariance
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.inference.curve_table import tabulate
from mdstats.inference.reference import (
    AverageRow,
    numeric_values,
    only_extremes,
    read_at,
    under_root,
)
from mdstats.inference.uncertainty import Uncertainty

_STEP = 1e-4  # of each input's range, for derivatives
_SETTLED, _MOST_STEPS, _MOST_HALVINGS = 1e-7, 60, 20
_FLAT = 1e-5  # a curvature, beside the largest curvature or slope
_FARTHEST = 1e3  # ranges of the data
_IN_HULL = 1e-7
_N_STARTS = 200


@dataclass(frozen=True)
class JointOptimum:
    """Where the fitted surface is level in every input at once.

    Attributes
    ----------
    estimate : Series
        By variable; NaN for a ridge.
    conf_int : DataFrame
        Its lower and upper limits by variable, which assume the model's form. They are infinite if
        the data do not show that the surface bends along that input.
    value, value_conf_int : float, tuple of float
        The mean there; for a Cox model, the hazard ratio to the mean row.
    kind : {"maximum", "minimum", "saddle", "ridge"}
        A ridge has no single level point.
    inside : bool
        Whether the point lies within the convex hull of the fitted rows.
    """

    estimate: pd.Series
    conf_int: pd.DataFrame
    value: float
    value_conf_int: tuple[float, float]
    kind: str
    inside: bool
    alpha: float
    errors: str
    held: str

    def __repr__(self) -> str:
        names = " and ".join(self.estimate.index)
        if self.kind == "ridge":
            return (
                f"The fitted surface has no single summit or floor in {names}: it is a ridge or a "
                "slope. Give each input a curve of its own, or take one input at a time."
            )

        def interval(low: float, high: float) -> str:
            ends = (f"{end:.5g}" if np.isfinite(end) else "unbounded" for end in (low, high))
            return f"({100 * (1 - self.alpha):g}% CI {' to '.join(ends)})"

        saddle = "Saddle (neither a summit nor a floor)"
        lines = [
            f"{saddle if self.kind == 'saddle' else f'Joint {self.kind}'} of {names}{self.held}"
        ]
        for name, place in self.estimate.items():
            lines.append(f"  {name} = {place:.5g} {interval(*self.conf_int.loc[name])}")
        value = f"{self.value:.5g} {interval(*self.value_conf_int)}"
        unknown = "unknown, as the point is outside the model's domain (f < 0)"
        lines.append(f"  fitted value {unknown if np.isnan(self.value) else value}")
        outside = "The data do not surround this point: it comes from extending the model's form."
        lines.append("The data surround this point." if self.inside else outside)
        return "\n".join(
            [*lines, f"The intervals assume that form. Standard errors: {self.errors}"]
        )


class _Surface:
    """Points are (inputs, points), in ranges of the data from their least values."""

    def __init__(self, fit: Fit, names: list[str], at: Mapping[str, Any]) -> None:
        self.fit, self.names, self.row = fit, names, AverageRow(fit.model, at)
        observed = np.array([numeric_values(fit.model, name) for name in names])
        for name, values in zip(names, observed, strict=True):
            if only_extremes(values):
                raise DataError(f"{name!r} has no values between its extremes; set it with at=")
        self.low, self.span = observed.min(axis=1), np.ptp(observed, axis=1)
        self.observed = (observed - self.low[:, None]) / self.span[:, None]
        layout = fit.model.layout
        outer = {name for term in layout.covariates.terms for name in term.variables}
        # One root is level where ``f`` is, which is defined past the wall and has no kink.
        self._one_root = under_root(layout) >= set(names) and outer.isdisjoint(names)

    def values(self, points: Array) -> dict[str, Array]:
        return dict(zip(self.names, self.low[:, None] + self.span[:, None] * points, strict=True))

    def derivatives(self, point: Array) -> tuple[Array, Array]:
        """The slopes and the Hessian, each with its value first and then its derivatives."""
        size, predictor = len(point), self.fit.predictor
        steps = _STEP * np.eye(size)
        centres = point + np.concatenate([np.zeros((1, size)), steps, -steps])
        low, high = (
            self.row.cells(self.values((centres[:, None] + way * steps).reshape(-1, size).T))
            for way in (-1, 1)
        )
        if self._one_root and len(low.shares) == 1:
            changes = np.vstack(predictor.quadratic_change(low.columns, high.columns))
        else:
            below, above = (np.vstack(predictor.gradient(cells.columns)) for cells in (low, high))
            changes = low.mean(above - below)
        slopes = changes.reshape(len(changes), -1, size) / (2 * _STEP)
        hessian = (slopes[:, 1 : size + 1] - slopes[:, size + 1 :]) / (2 * _STEP)
        return slopes[:, 0], (hessian + hessian.swapaxes(1, 2)) / 2

    def _steepness(self, point: Array) -> float:
        try:
            return float(np.linalg.norm(self.derivatives(point)[0][0]))
        except DataError, FormulaError:  # outside the domain of a log or a spline
            return np.nan

    def level_point(self, point: Array) -> Array | None:
        """By Newton's method. None if the surface is straight in some direction."""
        if np.isnan(self._steepness(point)):
            return None
        for _ in range(_MOST_STEPS):
            slopes, hessian = (part[0] for part in self.derivatives(point))
            bends, steepness = np.abs(np.linalg.eigvalsh(hessian)), np.linalg.norm(slopes)
            if bends.min() <= _FLAT * max(bends.max(), steepness) or abs(point).max() > _FARTHEST:
                return None
            step = np.linalg.solve(hessian, slopes)
            if np.abs(step).max() < _SETTLED * max(np.abs(point).max(), 1.0):
                return np.asarray(point - step)
            trials = (point - step / 2**halvings for halvings in range(_MOST_HALVINGS))
            better = next((trial for trial in trials if self._steepness(trial) < steepness), None)
            if better is None:
                return point if np.abs(step).max() < _STEP else None
            point = better
        return None

    def kind(self, point: Array) -> str:
        bends = np.linalg.eigvalsh(self.derivatives(point)[1][0])
        link, eta = (
            self.fit.model.link,
            self.row.eta(self.fit.predictor, self.values(point[:, None])),
        )
        bends = -bends if link.slope(eta + self.row.offset)[0] < 0 else bends
        return "minimum" if bends.min() > 0 else "maximum" if bends.max() < 0 else "saddle"

    def surrounds(self, point: Array) -> bool:
        """Whether some weighted mean of the rows is the point."""
        rows = np.vstack([self.observed - point[:, None], np.ones(self.observed.shape[1])])
        return bool(nnls(rows, np.eye(len(rows))[-1])[1] < _IN_HULL)


def _best_point(surface: _Surface) -> Array | None:
    """A spline can be level in several places. Prefer a summit or floor among the data."""
    rows, centre = surface.observed, surface.observed.mean(axis=1)
    some = centre[:, None] + 0.9 * (rows[:, :: rows.shape[1] // _N_STARTS + 1] - centre[:, None])
    eta = surface.row.eta(surface.fit.predictor, surface.values(some))
    extremes = [np.nan_to_num(way * eta, nan=-np.inf).argmax() for way in (1, -1)]
    found = []
    for start in (centre, *some[:, extremes].T):
        if (point := surface.level_point(start)) is not None:
            found.append((surface.kind(point) == "saddle", not surface.surrounds(point), point))
    return min(found, key=lambda each: each[:2])[2] if found else None


def _fieller(slopes: Array, hessian: Array, cov: Array, critical: float) -> Array:
    """How far each input can move, with the others at their best, before its slope is not 0.

    Unlike the delta method, this does not divide by an uncertain curvature.
    """
    inverse, limits = np.linalg.inv(hessian[0]), []
    for index, column in enumerate(inverse):
        way = column / column[index] if column[index] else column + np.nan
        level, bend = slopes[1:] @ way, hessian @ way @ way
        a = bend[0] ** 2 - critical**2 * bend[1:] @ cov @ bend[1:]
        b, c = critical**2 * level @ cov @ bend[1:], critical**2 * level @ cov @ level
        reach = np.sqrt(b * b + a * max(c, 0.0)) if a > 0 else np.inf
        limits.append([(b - reach) / a, (b + reach) / a] if a > 0 else [-np.inf, np.inf])
    return np.array(limits)


@one_thread()
def joint_optimum(
    fit: Fit, names: Sequence[str], at: Mapping[str, Any] | None = None, alpha: float = 0.05
) -> JointOptimum:
    names, held, wide = list(names), read_at(fit.model, at), fit.off_edges
    if not names or len({*names, *held}) < len(names) + len(held):
        raise ValueError('name each input once, as in ["N", "P"], and leave those out of at=')
    critical = covariance.critical_value(alpha, wide.df_tests)
    surface = _Surface(wide, names, held)
    point = _best_point(surface)
    estimate, limits = np.full(len(names), np.nan), np.tile([-np.inf, np.inf], (len(names), 1))
    value, low, high, kind, inside = np.nan, np.nan, np.nan, "ridge", False
    if point is not None:
        kind, inside = surface.kind(point), surface.surrounds(point)
        estimate = surface.low + surface.span * point
        moves = _fieller(*surface.derivatives(point), wide.cov, critical)
        limits = estimate[:, None] + surface.span[:, None] * moves
        # The surface is level there, so the point's own error does not move the value at first.
        eta, gradient = surface.row.gradient(wide.predictor, surface.values(point[:, None]))
        error = standard_errors((gradient.T @ wide.cov @ gradient)[0])
        table = tabulate(
            fit.model, eta + surface.row.offset, Uncertainty(error), wide.df_tests, alpha, False
        )
        value, low, high = table.iloc[0, :3].tolist()
    others = [f"{name} = {each}" for name, each in held.items()]
    others += ["other variables at the average row"] * bool(
        fit.model.encoder.variables.keys() - {*names, *held}
    )
    return JointOptimum(
        pd.Series(estimate, names),
        pd.DataFrame(limits, names, ["lower", "upper"]),
        value,
        (low, high),
        kind,
        inside,
        alpha,
        covariance.describe(wide.errors),
        f", with {', '.join(others)}" if others else "",
    )
