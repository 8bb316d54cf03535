"""Rubin's rules, on arrays with one imputation to a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdstats._typing import Array
from mdstats.fit.covariance import check_alpha
from mdstats.inference.hypothesis import Joint
from mdstats.inference.uncertainty import Profiled, Uncertainty

_LEAST_SHARE = 1e-4  # of the variance that is between imputations, as in R's mice
_LEAST_P, _CLEAR = 1e-300, 4.0
_HIGHEST_SCORE, _HALVINGS = 1e3, 34  # which leave a score good to 1e-7


class Pooled(NamedTuple):
    estimate: Array
    se: Array
    df: Array
    fmi: Array

    @property
    def pvalue(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.where(self.estimate == 0, 0.0 * self.se, np.abs(self.estimate) / self.se)
        return np.asarray(2 * special.stdtr(self.df, -size))

    def limits(self, alpha: float, unsure: Uncertainty | None = None) -> Array:
        check_alpha(alpha)
        unsure = unsure or Uncertainty(self.se)
        below, above = unsure.margins(-special.stdtrit(self.df, alpha / 2))
        return np.array([self.estimate - below, self.estimate + above])


@np.errstate(invalid="ignore")
def rubin(estimates: Any, errors: Any, df: float) -> Pooled:
    """With Barnard and Rubin's degrees of freedom, where complete data would have ``df``."""
    m, between = len(estimates), _between(estimates)
    total = np.mean(np.square(errors), axis=0) + between
    share = between / np.where(total == 0, 1.0, total)
    kept = np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE)
    own = 1 / (kept**2 / (m - 1) + (1 / df + 2 / (df * (df + 1))) / (1 - kept))
    fmi = share + (1 - share) * 2 / (own + 3)
    return Pooled(np.mean(estimates, axis=0), np.sqrt(total), own, fmi)


@dataclass(frozen=True, eq=False)
class _PooledProfiles(Uncertainty):
    """Rubin's rules on each side, with the errors that the fits' margins imply."""

    parts: Sequence[Uncertainty]
    between: Array

    @np.errstate(over="ignore")  # with next to no degrees of freedom, there are no limits
    def margins(self, critical: Array | float) -> tuple[Array, Array]:
        within = np.square([part.margins(critical) for part in self.parts]).mean(axis=0)
        below, above = np.sqrt(within + critical**2 * self.between)
        return below, above

    def _sizes(self, estimates: Array) -> Array:
        low, high = np.zeros_like(estimates), np.full_like(estimates, _HIGHEST_SCORE)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            reaches = np.where(estimates > 0, *self.margins(middle)) >= np.abs(estimates)
            low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
        return np.asarray(high + 0 * self.errors)


def pooled_uncertainty(
    estimates: Any, parts: Sequence[Uncertainty], df: float
) -> tuple[Pooled, Uncertainty]:
    """Where no fit's limits come from a profile, this is `rubin`."""
    pooled = rubin(estimates, [part.errors for part in parts], df)
    if not any(isinstance(part, Profiled) for part in parts):
        return pooled, Uncertainty(pooled.se)
    return pooled, _PooledProfiles(pooled.se, parts, _between(estimates))


def _between(estimates: Any) -> Array:
    return np.asarray((1 + 1 / len(estimates)) * np.var(estimates, axis=0, ddof=1))


def uneven_limits(estimates: Any, limits: Any, single: float, df: float, alpha: float) -> Array:
    """Each side pooled with the error that it implies, at the fits' ``single`` critical value.

    ``limits`` has each fit's lower and upper ones. Wald's give Rubin's own.
    """
    sides = np.swapaxes(limits, 0, 1) - np.asarray(estimates)
    pooled = (rubin(estimates, side / single, df) for side in sides)
    # A side that ends at the estimate, as at a kink, would leave no degrees of freedom.
    lower, upper = (each._replace(df=np.maximum(each.df, 1)).limits(alpha) for each in pooled)
    return np.array([lower[0], upper[1]])


def pooled_test(pvalues: Any, df: float) -> Joint:
    """D2 of Li, Meng, Raghunathan and Rubin, for tests of ``df`` restrictions.

    It pools the chi-squared values that have these p-values, which keeps each test's own
    allowance for few rows or clusters.
    """
    m, statistics = len(pvalues), special.chdtri(df, np.maximum(pvalues, _LEAST_P))
    rise = (1 + 1 / m) * np.sqrt(statistics).var(ddof=1)
    statistic = np.maximum(statistics.mean() - df * rise * (m + 1) / (m - 1), 0) / (1 + rise)
    df_denom = df ** (-3 / m) * (m - 1) * (1 + 1 / rise) ** 2 if rise > _LEAST_SHARE else np.inf
    return Joint(float(statistic), df, float(df_denom), "D2")


def pooled_pvalues(pvalues: Any, signs: Any) -> Array:
    """Of two-sided tests, by Rubin's rules on their normal scores.

    How far each lies past a clear rejection is no disagreement between the imputations.
    """
    scores = -np.sign(signs) * special.ndtri(np.maximum(pvalues, _LEAST_P) / 2)
    shared = np.maximum(np.maximum(scores.min(axis=0), -scores.max(axis=0)) - _CLEAR, 0)
    within = rubin(scores.clip(-_CLEAR, _CLEAR), np.ones_like(scores), np.inf).pvalue
    return np.asarray(2 * special.ndtr(special.ndtri(within / 2) - shared))
