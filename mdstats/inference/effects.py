"""Effects on the outcome's own scale: marginal effects, and contrasts between two values."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.covariance import critical_value, two_sided
from mdstats.design.layout import Columns
from mdstats.errors import PredictionWarning
from mdstats.fitted import Fit, standard_errors
from mdstats.inference.reference import (
    AverageRow,
    check_variable,
    neighbours,
    read_at,
    without_jumps,
)


@dataclass(frozen=True)
class Contrast:
    """The difference in the mean outcome between two values of a variable.

    Attributes
    ----------
    estimate, se, pvalue : float
    conf_int : tuple of float
    """

    description: str
    estimate: float
    se: float
    conf_int: tuple[float, float]
    pvalue: float
    alpha: float

    def __repr__(self) -> str:
        low, high = self.conf_int
        return (
            f"{self.description}: {self.estimate:.4g} "
            f"({100 * (1 - self.alpha):g}% CI {low:.4g} to {high:.4g}, p = {self.pvalue:.3g})"
        )


@dataclass(frozen=True)
class MarginalEffects:
    """Each variable's effect: a slope, or for a factor each level's difference from the first.

    Attributes
    ----------
    margeff, margeff_se, tvalues, pvalues : Series
    """

    margeff: pd.Series
    margeff_se: pd.Series
    df: float
    where: str

    @property
    def tvalues(self) -> pd.Series:
        return self.margeff / self.margeff_se

    @property
    def pvalues(self) -> pd.Series:
        return pd.Series(two_sided(self.tvalues.to_numpy(), self.df), self.margeff.index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals, in columns 0 and 1."""
        margin = critical_value(alpha, self.df) * self.margeff_se
        return pd.DataFrame({0: self.margeff - margin, 1: self.margeff + margin})

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The effects as a table."""
        letter, interval = "z" if self.df == np.inf else "t", self.conf_int(alpha)
        return pd.DataFrame(
            {
                "dy/dx": self.margeff,
                "Std. Err.": self.margeff_se,
                letter: self.tvalues,
                f"Pr(>|{letter}|)": self.pvalues,
                "Conf. Int. Low": interval[0],
                "Conf. Int. Hi.": interval[1],
            }
        )

    def summary(self, alpha: float = 0.05) -> str:
        """The effects as text."""
        table = self.summary_frame(alpha).to_string(float_format="{:.4g}".format)
        return f"Marginal effects, {self.where}\n{table}"

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True)
class _Rows:
    """The rows that an effect is averaged over."""

    values: Mapping[str, Any]
    columns: Callable[[Mapping[str, Any]], Columns]  # with some variables set
    weights: Array
    where: str


def _rows(fit: Fit, at: Any, given: Mapping[str, Any] | None) -> _Rows:
    study = fit.study
    fixed = read_at(study, given)
    label = "".join(f", {name} = {value}" for name, value in fixed.items())
    if at == "mean":
        row = AverageRow(study, fixed)
        return _Rows(row.typical, row.columns, np.ones(1), f"at the mean{label}")
    if at != "overall":
        raise ValueError(f'at is {at!r}; use "overall", "mean", or a dict of values by variable')
    count = len(study.design.endog)
    weights = np.ones(count) if study.weights is None else study.weights
    if study.weight_kind == "precision":
        weights = np.ones(count)
    values = study.design.variables | fixed

    def columns(changed: Mapping[str, Any]) -> Columns:
        frame = pd.DataFrame(values | dict(changed), index=pd.RangeIndex(count), copy=False)
        return study.encoder.encode(frame).columns

    return _Rows(values, columns, weights / weights.sum(), f"averaged over the rows{label}")


def _total(fit: Fit, columns: Columns, weights: Array) -> Array:
    """The weighted sum of the means, followed by its derivatives; NaN if any row has no mean."""
    total = np.zeros(1 + len(fit.cov))
    for span, means, jacobian in fit.surface.linearised(columns):
        total[0] += (means - fit.surface.offset) @ weights[span]
        total[1:] += jacobian @ weights[span]
    return total


def _difference(fit: Fit, high: Columns, low: Columns, weights: Array) -> tuple[float, float]:
    if fit.surface.undetermined(high).any() or fit.surface.undetermined(low).any():
        return np.nan, np.nan
    change = _total(fit, high, weights) - _total(fit, low, weights)
    if np.isnan(change[0]):
        return np.nan, np.nan
    return float(change[0]), float(standard_errors(change[1:] @ fit.cov @ change[1:]))


def _effects(fit: Fit, rows: _Rows, name: str) -> Iterator[tuple[str, tuple[float, float]]]:
    study, levels = fit.study, fit.study.encoder.variables[name].levels
    if levels is not None:
        base = rows.columns({name: levels[0]})
        for level in levels[1:]:
            other = rows.columns({name: level})
            yield f"{name}[T.{level}]", _difference(fit, other, base, rows.weights)
        return
    observed = study.design.variables[name]
    low, high = observed.min(), observed.max()
    if low < high and ((observed == low) | (observed == high)).all():
        # Two values show no slope between them, only a difference.
        ends = rows.columns({name: high}), rows.columns({name: low})
        yield name, _difference(fit, *ends, rows.weights / (high - low))
        return
    below, above = neighbours(observed, np.broadcast_to(rows.values[name], rows.weights.shape))
    ends, step = (rows.columns({name: above}), rows.columns({name: below})), above - below
    moves = without_jumps(study, ends[1], ends[0], step, high - low)
    on_axis = any(name in term.variables for axis in study.layout.axes for term in axis.terms)
    # The curve is vertical where it meets f = 0, so a slope averaged over such a row is infinite.
    vertical = on_axis and fit.solution.edges.n_on_wall and rows.values[name] is observed
    if moves and not (vertical and study.kind == "MDVLM-IA"):
        yield name, _difference(fit, *ends, rows.weights / step)
    else:
        yield name, (np.nan, np.nan)


def _warn_undefined(names: list[str]) -> None:
    if names:
        message = (
            f"no effect is defined for {', '.join(names)}: the curve has steps only, or the rows "
            'reach f <= 0 or values that the data cannot determine; try at="mean" or contrast()'
        )
        warnings.warn(message, PredictionWarning, stacklevel=4)


@one_thread()
def marginal_effects(fit: Fit, at: Any, atexog: Mapping[str, Any] | None) -> MarginalEffects:
    rows = _rows(fit, "overall", {**at, **(atexog or {})}) if isinstance(at, Mapping) else None
    rows = rows or _rows(fit, at, atexog)
    found = dict(pair for name in fit.study.encoder.variables for pair in _effects(fit, rows, name))
    table = pd.DataFrame.from_dict(found, orient="index", columns=["estimate", "se"], dtype=float)
    _warn_undefined(list(table.index[table.estimate.isna()]))
    return MarginalEffects(table.estimate, table.se, fit.df_tests, rows.where)


@one_thread()
def contrast(fit: Fit, name: str, a: Any, b: Any, at: Any, alpha: float) -> Contrast:
    check_variable(fit.study, name)
    rows = _rows(fit, "mean", at) if isinstance(at, Mapping) else _rows(fit, at, None)
    high, low = (rows.columns(read_at(fit.study, {name: value})) for value in (a, b))
    estimate, error = _difference(fit, high, low, rows.weights)
    _warn_undefined([f"{name} at {a} and {b}"] if np.isnan(estimate) else [])
    margin = critical_value(alpha, fit.df_tests) * error
    return Contrast(
        f"{fit.study.layout.outcome} at {name} = {a} minus at {b}, {rows.where}",
        estimate,
        error,
        (estimate - margin, estimate + margin),
        float(two_sided(estimate / (error or np.nan), fit.df_tests)),
        alpha,
    )
