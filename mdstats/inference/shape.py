"""A verdict on shape, from two separate straight lines.

The model's curve turns somewhere whether or not the data do, so it cannot be its own witness.
Whatever the split, a line fitted to one side of a monotone relation slopes the same way as the
relation. A U is declared only when the two lines slope significantly in opposite directions.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.inference import regression
from mdstats.inference.binned import BinnedCurve
from mdstats.inference.curve import Curve
from mdstats.inference.exposure import Exposure, describe_strays, group_rows, mean_direction
from mdstats.inference.reference import read_at
from mdstats.inference.splines import natural_spline
from mdstats.inference.ties import first_least

_FEWEST_ROWS, _FEWEST_CLUSTERS, _SMALLEST_SHARE = 10, 8, 0.05
_KNOTS, _TREND_SHARES = 5, [0.25, 0.5, 0.75]
_MOST_TAKEN = 0.2  # of an arm's rows, and of its range
_PRICE_OF_SPLIT = 1.5  # divides alpha, since the data chose the split; set by simulation
_PULLED_IN = 0.01  # the share of the rows at each end that count as being at its quantile
_ROUNDING = 1e-11  # of the predictor's size


class Arm(NamedTuple):
    """The line fitted to the rows on one side of the split."""

    nobs: float
    slope: float
    se: float
    pvalue: float


@dataclass(frozen=True)
class ShapeTest:
    """What the data say about a variable's shape, without assuming the model's curve.

    Attributes
    ----------
    verdict : {"U", "inverted U", "increasing", "decreasing", "inconclusive"}
    unit : str
        What the lines are straight in: the variable, or the model's transform of it.
    split : float
        Where the rows were divided.
    left, right : Arm
        Each side's ``nobs``, and its line's ``slope``, ``se`` and ``pvalue``.
    end_slopes : tuple of float
        The fitted curve's slopes at the least and greatest values. They are not evidence.
    measure : str
        What the slopes are changes in, such as the outcome or its log odds.
    n_strays : float
        Rows left out because a wide gap parts them from the rest, as it does a code such as 99.
    obstacle : str
        Why the lines could not be fitted, in which case their figures are NaN; otherwise empty.
    """

    variable: str
    unit: str
    verdict: str
    split: float
    left: Arm
    right: Arm
    end_slopes: tuple[float, float]
    measure: str
    errors: str
    alpha: float
    n_strays: float
    obstacle: str

    def __repr__(self) -> str:
        scale = "" if self.unit == self.variable else f" in {self.unit}"
        lines = [f"Shape of {self.variable}: {self.verdict} (two separate lines{scale})"]
        if self.obstacle:
            return f"{lines[0]}\n  The lines cannot be fitted: {self.obstacle}."
        for side, arm in (("<=", self.left), ("> ", self.right)):
            lines.append(
                f"  {self.variable} {side} {self.split:.4g}: {arm.nobs:,.0f} rows, "
                f"slope {arm.slope:.4g} (SE {arm.se:.3g}, p = {arm.pvalue:.3g})"
            )
        lines += [
            f"  Slopes: {self.measure} per unit of {self.unit}. Errors: {self.errors}.",
            f"  Rule: a U or inverted U needs opposite slopes, each with p < "
            f"{self.alpha / _PRICE_OF_SPLIT:.2g}, which allows",
            f"  for the choice of split; a trend needs like slopes, each with p < {self.alpha:g}.",
        ]
        return "\n".join(lines) + describe_strays(self.n_strays)


@one_thread()
def shape_test(
    fit: Fit,
    var: str,
    alpha: float = 0.05,
    at: Mapping[str, Any] | None = None,
    rows: Array | None = None,
) -> ShapeTest:
    """On the group that ``at`` names, unless ``rows`` are given."""
    rows = group_rows(fit.model, read_at(fit.model, at)) if rows is None else rows
    exposure = Exposure(Curve(fit, var, at), rows)
    return two_lines(exposure, binned_curve(exposure), alpha)


def binned_curve(exposure: Exposure) -> BinnedCurve | str:
    """The data's own curve, or why they have none."""
    name, groups = exposure.name, exposure.errors.groups
    if len(exposure.spread.distinct) < 3:
        return f"{name} has fewer than three values"
    if exposure.model.family.n_events == 0:
        return "the rows have no events"
    if exposure.model.family_kind.name == "binomial" and exposure.model.family.outcome.min() == 1:
        return "every row is an event"
    if any(np.ptp(codes) == 0 for codes in groups):
        return "the rows are all in one cluster"
    if exposure.spread.total < len(exposure.adjusters.for_curves) + 5:
        return "there are too few rows"
    binned = BinnedCurve(exposure)
    return binned if len(binned.root) > 1 else f"the other terms determine {name}"


def two_lines(exposure: Exposure, binned: BinnedCurve | str, alpha: float) -> ShapeTest:
    covariance.check_alpha(alpha)
    verdict, split, obstacle = "inconclusive", np.nan, ""
    arms = (Arm(0.0, np.nan, np.nan, np.nan),) * 2
    if isinstance(binned, str):
        obstacle = binned
    else:
        verdict, split, arms = judge_shape(TwoLines(binned), alpha)
        split = float(exposure.in_own_units(np.array(split)))
        obstacle = thin_side(arms, exposure.name)
    curve, model = exposure.curve, exposure.model
    first, last = mean_direction(model) * curve.mean_slope(np.array([curve.low, curve.high]))[0]
    return ShapeTest(
        *(exposure.name, exposure.unit, verdict, split, *arms, (float(first), float(last))),
        *(_measure(model), covariance.describe(exposure.robust_errors), alpha),
        *(exposure.n_strays, obstacle),
    )


def thin_side(arms: tuple[Arm, Arm], name: str) -> str:
    """Why an arm has no test, or nothing if both have one."""
    untested = np.isnan([arm.pvalue for arm in arms]).any()
    return f"one side has too few rows, clusters or values of {name}" if untested else ""


def _measure(model: BoundModel) -> str:
    if ratio := model.link.ratio_name:
        return f"log {ratio}"
    link, outcome = model.family_kind.link, model.layout.outcome
    return (
        outcome if link == "identity" else f"{'-' * (mean_direction(model) < 0)}{link}({outcome})"
    )


def judge_shape(lines: TwoLines, alpha: float) -> tuple[str, float, tuple[Arm, Arm]]:
    opposed = lines.turn_split()
    arms = lines.arms(opposed)
    turns = {(-1, 1): "U", (1, -1): "inverted U"}
    if verdict := turns.get(_directions(arms, alpha / _PRICE_OF_SPLIT)):
        return verdict, opposed, arms
    alike = lines.trend_split()
    parts = arms if alike == opposed else lines.arms(alike)
    left, right = _directions(parts, alpha)
    # A trend also needs that no arm slope the other way, even by a one-sided test.
    if left == right != 0 and -left not in _directions(arms, 2 * alpha):
        return "increasing" if left > 0 else "decreasing", alike, parts
    return "inconclusive", opposed, arms


def _directions(arms: tuple[Arm, Arm], alpha: float) -> tuple[int, int]:
    left, right = (int(np.sign(arm.slope)) if arm.pvalue < alpha else 0 for arm in arms)
    return left, right


def _lengths(columns: Array) -> Array:
    return np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)


class TwoLines:
    def __init__(self, binned: BinnedCurve) -> None:
        self.binned, self.exposure, self.spread = binned, binned.exposure, binned.exposure.spread
        self.splits = self._usable_splits()
        distinct, (low, high) = (
            self.spread.distinct,
            self.spread.quantiles([_PULLED_IN, 1 - _PULLED_IN]),
        )
        # However few its rows, each arm keeps two values.
        self.limits = (
            min(low, distinct[max(distinct.searchsorted(self.splits[0]) - 1, 0)]),
            max(high, distinct[min(distinct.searchsorted(self.splits[-1]) + 2, len(distinct) - 1)]),
        )

    def _usable_splits(self) -> Array:
        """Those that leave each arm enough rows, and two values, for a slope."""
        distinct, below, total = self.spread.distinct, self.spread.below, self.spread.total
        fewest = max(min(_FEWEST_ROWS, total // 3), _SMALLEST_SHARE * total)
        usable = distinct[1:-2][((below >= fewest) & (total - below >= fewest))[1:-2]]
        for codes in self.exposure.errors.groups:
            # A line through two or three clusters fits them, and its errors come out near 0.
            spans = pd.Series(self.exposure.values).groupby(codes).agg(["min", "max"])
            needed = min(_FEWEST_CLUSTERS, len(spans) // 2) - 1
            first, last = np.sort(spans["min"])[needed], np.sort(spans["max"])[-1 - needed]
            usable = usable[(usable >= first) & (usable < last)]
        if len(usable):
            return np.asarray(usable)
        return self.spread.quantiles([0.5]).clip(distinct[1], distinct[max(len(distinct) - 3, 1)])

    def _columns(self, values: Array, split: float) -> Array:
        """The two slopes, and the jump between the lines."""
        below = values <= split
        sides = np.array([below, ~below])
        slopes = sides * (values.clip(*self.limits) - split)
        # With three values the middle one must belong to both lines, so they are joined there.
        return slopes if len(self.spread.distinct) == 3 else np.concatenate([slopes, sides[:1]])

    def turn_split(self) -> float:
        """Near a spline's lowest point or its highest, whichever the lines bear out better."""
        binned = self.binned
        spline = natural_spline(binned.positions.clip(*self.limits), self.spread.knots(_KNOTS))
        heights = np.linalg.lstsq(binned.root @ spline.T, binned.target, rcond=None)[0] @ spline
        extremes = binned.positions[first_least(np.array([heights, -heights]))]
        candidates = self._nearest_splits(extremes)
        strengths = np.array([self._strengths(split) for split in candidates]) * [[-1, 1], [1, -1]]
        chosen = first_least(-strengths.min(axis=1))
        # The weaker arm takes some of the stronger's rows, as in Simonsohn's test.
        left, right = np.abs(strengths[chosen])
        taken = _MOST_TAKEN * (left - right) / (left + right or 1.0)
        split, shares = candidates[chosen], self.spread.below / self.spread.total
        share = shares[self.spread.distinct.searchsorted(split)]
        share -= taken * (share if taken > 0 else 1 - share)
        place = self.spread.distinct[[first_least(np.abs(shares - share))]]
        # A heap of tied rows must not carry the split far off.
        reach = _MOST_TAKEN * (split - self.limits[0] if taken > 0 else self.limits[1] - split)
        return float(self._nearest_splits(place.clip(split - reach, split + reach))[0])

    def _nearest_splits(self, places: Array) -> Array:
        return np.asarray(self.splits[first_least(np.abs(self.splits - places[:, None]))])

    def trend_split(self) -> float:
        """Where the weaker of two like slopes is strongest."""
        splits = self._nearest_splits(self.spread.quantiles(_TREND_SHARES))
        strengths = np.array([self._strengths(split) for split in splits])
        weaker = np.maximum(strengths.min(axis=1), -strengths.max(axis=1))
        return float(splits[first_least(-weaker)])

    def _strengths(self, split: float) -> Array:
        """The slopes on the bins, in proportion to their t statistics."""
        seen = self.binned.root @ self._columns(self.binned.positions, split).T
        estimators = np.linalg.pinv(seen / _lengths(seen))[:2]
        return np.asarray(estimators @ self.binned.target / _lengths(estimators.T))

    def arms(self, split: float) -> tuple[Arm, Arm]:
        exposure = self.exposure
        columns = self._columns(exposure.values, split)
        others = np.concatenate([exposure.adjusters.for_curves, columns[2:]])
        result = regression.partial_regression(
            exposure.model, exposure.robust_errors, columns[:2], others
        )
        slopes = errors = np.full(2, np.nan)
        if len(result.effect) == 2:
            slopes = mean_direction(exposure.model) * result.combinations.T @ result.effect
            cov = result.combinations.T @ result.cov @ result.combinations
            errors = standard_errors(cov.diagonal())
        # A slope that is only rounding error is no evidence, even beside residuals of 0.
        floor = _ROUNDING * (np.abs(result.eta).max() or 1.0) / np.ptp(self.limits)
        pvalues = map(
            covariance.two_sided, slopes / np.maximum(errors, floor), result.df, strict=True
        )
        below = exposure.counts @ (exposure.values <= split)
        sizes = below, self.spread.total - below
        left, right = (
            Arm(*map(float, row)) for row in zip(sizes, slopes, errors, pvalues, strict=True)
        )
        return left, right
