"""Effects on the outcome's own scale: marginal effects, and contrasts between two values."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design.layout import Columns
from mdstats.errors import PredictionWarning
from mdstats.fit.covariance import critical_value, two_sided
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.inference.reference import (
    AverageRow,
    as_columns,
    check_variable,
    neighbours,
    observed_values,
    only_extremes,
    read_at,
    starts_vertically,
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
    model = fit.model
    fixed = read_at(model, given)
    label = "".join(f", {name} = {value}" for name, value in fixed.items())
    if at == "mean":
        row = AverageRow(model, fixed)
        return _Rows(row.typical, row.columns, np.ones(1), f"at the mean{label}")
    if at != "overall":
        raise ValueError(f'at is {at!r}; use "overall", "mean", or a dict of values by variable')
    count = len(model.design.endog)
    weights = np.ones(count) if model.weights is None else model.weights
    if model.weight_kind == "precision":
        weights = np.ones(count)
    values = model.design.variables | fixed

    def columns(changed: Mapping[str, Any]) -> Columns:
        return model.encoder.encode(as_columns(model, values | dict(changed), count)).columns

    return _Rows(values, columns, weights / weights.sum(), f"averaged over the rows{label}")


def _total(blocks: Iterator[tuple[slice, Array, Array]], weights: Array) -> Array:
    """A weighted sum over the rows, followed by its derivatives; NaN if any row has no value."""
    parts = (
        np.append(values @ weights[span], jacobian @ weights[span])
        for span, values, jacobian in blocks
    )
    return np.asarray(sum(parts))


def _with_error(fit: Fit, total: Array, *rows: Columns) -> tuple[float, float]:
    if np.isnan(total[0]) or any(fit.predictor.undetermined(columns).any() for columns in rows):
        return np.nan, np.nan
    return float(total[0]), float(standard_errors(total[1:] @ fit.cov @ total[1:]))


def _difference(fit: Fit, high: Columns, low: Columns, weights: Array) -> tuple[float, float]:
    above, below = (_total(fit.predictor.linearised(columns), weights) for columns in (high, low))
    return _with_error(fit, above - below, high, low)


def _slope(fit: Fit, rows: _Rows, name: str) -> tuple[float, float]:
    observed = fit.model.design.variables[name]
    values = np.broadcast_to(rows.values[name], rows.weights.shape)
    below, above = neighbours(observed, values)
    here, low, high = (rows.columns({name: each}) for each in (values, below, above))
    moves = without_jumps(fit.model, low, high, above - below, np.ptp(observed))
    if not moves or (values.min() == observed.min() and starts_vertically(fit.model, name)):
        return np.nan, np.nan
    total = _total(fit.predictor.differential(here, low, high), rows.weights / (above - below))
    return _with_error(fit, total, low, high)


def _effects(fit: Fit, rows: _Rows, name: str) -> Iterator[tuple[str, tuple[float, float]]]:
    observed = observed_values(fit.model, name)
    if isinstance(observed, pd.Categorical):
        levels = fit.model.encoder.variables[name].levels or observed.categories
        base = rows.columns({name: levels[0]})
        for level in levels[1:]:
            other = rows.columns({name: level})
            yield f"{name}[T.{level}]", _difference(fit, other, base, rows.weights)
        return
    low, high = observed.min(), observed.max()
    if low < high and only_extremes(observed):
        # Two values show no slope between them, only a difference.
        ends = rows.columns({name: high}), rows.columns({name: low})
        yield name, _difference(fit, *ends, rows.weights / (high - low))
    else:
        yield name, _slope(fit, rows, name)


def _warn_undefined(names: list[str]) -> None:
    if names:
        message = (
            f"no effect is defined for {', '.join(names)}: the curve is a step or vertical at some "
            'rows, or they reach values that the data cannot determine; try at="mean" or contrast()'
        )
        warnings.warn(message, PredictionWarning, stacklevel=4)


@one_thread()
def marginal_effects(fit: Fit, at: Any, atexog: Mapping[str, Any] | None) -> MarginalEffects:
    rows = _rows(fit, "overall", {**at, **(atexog or {})}) if isinstance(at, Mapping) else None
    rows = rows or _rows(fit, at, atexog)
    found = dict(pair for name in fit.model.encoder.variables for pair in _effects(fit, rows, name))
    table = pd.DataFrame.from_dict(found, orient="index", columns=["estimate", "se"], dtype=float)
    _warn_undefined(list(table.index[table.estimate.isna()]))
    return MarginalEffects(table.estimate, table.se, fit.df_tests, rows.where)


@one_thread()
def contrast(fit: Fit, name: str, a: Any, b: Any, at: Any, alpha: float) -> Contrast:
    check_variable(fit.model, name)
    rows = _rows(fit, "mean", at) if isinstance(at, Mapping) else _rows(fit, at, None)
    high, low = (rows.columns(read_at(fit.model, {name: value})) for value in (a, b))
    estimate, error = _difference(fit, high, low, rows.weights)
    _warn_undefined([f"{name} at {a} and {b}"] if np.isnan(estimate) else [])
    margin = critical_value(alpha, fit.df_tests) * error
    return Contrast(
        f"{fit.model.layout.outcome} at {name} = {a} minus at {b}, {rows.where}",
        estimate,
        error,
        (estimate - margin, estimate + margin),
        float(two_sided(estimate / (error or np.nan), fit.df_tests)),
        alpha,
    )
