"""An honest verdict on shape, from two separate straight lines.

The model's curve turns somewhere whether or not the data do, so it cannot be its own witness.
Whatever the split, a line fitted to one side of a monotone relation slopes the same way as the
relation. A U is declared only when the two lines slope significantly in opposite directions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import ErrorModel, check_alpha, two_sided
from mdstats.fit.fitted import standard_errors
from mdstats.inference import regression
from mdstats.inference.adjusters import adjusters
from mdstats.inference.curve import Curve

_FEWEST_ROWS, _FEWEST_CLUSTERS, _SMALLEST_SHARE = 10, 8, 0.05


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
    """

    variable: str
    unit: str
    verdict: str
    split: float
    left: Arm
    right: Arm
    end_slopes: tuple[float, float]

    def __repr__(self) -> str:
        scale = "" if self.unit == self.variable else f" in {self.unit}"
        lines = [f"Shape of {self.variable}: {self.verdict} (two separate lines{scale})"]
        for side, arm in (("<=", self.left), ("> ", self.right)):
            lines.append(
                f"  {self.variable} {side} {self.split:.4g}: {arm.nobs:,.0f} rows, "
                f"slope {arm.slope:.4g} (SE {arm.se:.3g}, p = {arm.pvalue:.3g})"
            )
        first, last = self.end_slopes
        return "\n".join([*lines, f"  end slopes of the fitted curve: {first:.4g} and {last:.4g}"])


@one_thread()
def shape_test(curve: Curve, turns: list[tuple[float, str]], alpha: float) -> ShapeTest:
    check_alpha(alpha)
    lines = _TwoLines(curve)
    inside = [point for point, _ in turns if curve.low < point < curve.high]
    split = lines.allowed(inside[0] if len(inside) == 1 else lines.parabola_vertex())
    arms = lines.arms(split)
    # The data chose the split, which favours a U, so that verdict is held to half the level.
    shapes = {(-1, 1): "U", (1, -1): "inverted U"}
    verdict = shapes.get(_directions(arms, alpha / 2), "inconclusive")
    directions = _directions(arms, alpha)
    if verdict == "inconclusive":
        # A split near an end has little power to show a trend, which the halves show best.
        middle = lines.allowed(lines.quantile(0.5))
        halves = arms if middle == split else lines.arms(middle)
        left, right = _directions(halves, alpha)
        if directions[0] == directions[1] != 0:
            verdict = "increasing" if directions[0] > 0 else "decreasing"
        elif left == right != 0 and _agree(arms, left, alpha):
            verdict, split, arms = "increasing" if left > 0 else "decreasing", middle, halves
    return ShapeTest(curve.name, lines.unit, verdict, split, *arms, _end_slopes(curve))


def _agree(arms: tuple[Arm, Arm], direction: int, alpha: float) -> bool:
    """Whether neither arm slopes the other way, even by a one-sided test."""
    return not any(direction * arm.slope < 0 and arm.pvalue < 2 * alpha for arm in arms)


def _directions(arms: tuple[Arm, Arm], alpha: float) -> tuple[int, int]:
    left, right = (int(np.sign(arm.slope)) if arm.pvalue < alpha else 0 for arm in arms)
    return left, right


def _end_slopes(curve: Curve) -> tuple[float, float]:
    first, last = curve.mean_slope(np.array([curve.low, curve.high]))[0]
    return float(first), float(last)


def _scale(curve: Curve) -> tuple[str, Array]:
    """The model's own transform of the variable, such as its log, if it has one that only rises."""
    design = curve.fit.model.design
    own = [
        (term.name, columns[term.start])
        for block, columns in zip(design.layout.blocks, design.columns, strict=True)
        for term in block.terms
        if term.variables == (curve.name,) and block.columns[term.start : term.stop] == (term.name,)
    ]
    if own and not any(np.shares_memory(values, curve.observed) for _, values in own):
        order = np.argsort(curve.observed)
        if (np.sign(np.diff(own[0][1][order])) == np.sign(np.diff(curve.observed[order]))).all():
            return own[0]
    return curve.name, curve.observed


class _TwoLines:
    def __init__(self, curve: Curve) -> None:
        fit = curve.fit
        self.model, self.values = fit.model, curve.observed
        self.unit, self.scaled = _scale(curve)
        # The lines need not fit, so their errors are never taken to have one variance.
        dependent = fit.errors.kind in ("cluster", "HAC")
        self.errors = replace(fit.errors, use_t=True) if dependent else ErrorModel("HC3")
        self.others = adjusters(curve)
        self.counts = np.ones(len(self.values)) if self.model.counts is None else self.model.counts
        self.distinct, inverse = np.unique(self.values, return_inverse=True)
        self.below = np.cumsum(np.bincount(inverse, self.counts))

    def quantile(self, share: float) -> float:
        return float(self.distinct[self.below.searchsorted(share * self.below[-1])])

    def allowed(self, split: float) -> float:
        """The nearest split that leaves each arm enough rows, and two values, for a slope."""
        total = self.below[-1]
        fewest = max(min(_FEWEST_ROWS, total // 3), _SMALLEST_SHARE * total)
        usable = np.flatnonzero((self.below >= fewest) & (total - self.below >= fewest))
        usable = usable[(usable >= 1) & (usable < len(self.distinct) - 2)]
        for codes in self.errors.groups:
            # A line through two or three clusters fits them, and its errors come out near 0.
            spans = pd.Series(self.values).groupby(codes).agg(["min", "max"])
            needed = min(_FEWEST_CLUSTERS, len(spans) // 2) - 1
            first, last = np.sort(spans["min"])[needed], np.sort(spans["max"])[-1 - needed]
            usable = usable[(self.distinct[usable] >= first) & (self.distinct[usable] < last)]
        if not len(usable):
            return self.quantile(0.5)
        return float(np.clip(split, self.distinct[usable[0]], self.distinct[usable[-1]]))

    def parabola_vertex(self) -> float:
        scaled = (self.scaled - self.scaled.mean()) / (self.scaled.std() or 1.0)
        result = self._regress(np.array([scaled, scaled * scaled]), self.others)
        linear, square = result.combinations.T @ result.effect
        vertex = -linear / (2 * square) if square else np.inf
        if scaled.min() < vertex < scaled.max():
            return float(self.values[scaled <= vertex].max())
        return self.quantile(0.5)

    def arms(self, split: float) -> tuple[Arm, Arm]:
        # With three values the middle one must belong to both lines, so they are joined there.
        joined = len(self.distinct) == 3
        below = self.values <= (self.distinct[1] if joined else split)
        sides = np.array([below, ~below])
        others = self.others if joined else np.concatenate([self.others, sides[:1]])
        result = self._regress(sides * (self.scaled - self.scaled[below].max()), others)
        slopes = result.combinations.T @ result.effect
        errors = standard_errors(
            (result.combinations.T @ result.cov @ result.combinations).diagonal()
        )
        if len(slopes) > len(result.effect):
            slopes = errors = np.full(2, np.nan)
        # A slope that is only rounding error is no evidence, even beside residuals of 0.
        floor = 1e-11 * np.abs(self.model.design.endog).max() / (np.ptp(self.scaled) or 1.0)
        pvalues = map(two_sided, slopes / np.maximum(errors, floor or np.nan), result.df)
        left, right = (
            Arm(*map(float, row))
            for row in zip(sides @ self.counts, slopes, errors, pvalues, strict=True)
        )
        return left, right

    def _regress(self, tested: Array, others: Array) -> regression.Partial:
        return regression.regress(self.model, self.errors, tested, others)
