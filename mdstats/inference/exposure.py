"""One variable on some of the fitted rows, ready to be studied without the model's curve."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.inference.adjusters import Adjusters, Rows, plain_columns
from mdstats.inference.curve import Curve
from mdstats.inference.reference import observed_values, subgroups
from mdstats.inference.splines import Spread, natural_spline
from mdstats.inference.ties import TIED
from mdstats.optimize import fit_columns

# Strays are a share of the rows up to this, beyond a gap that is this share of the others' range
# and this many of the usual steps between values.
_MOST_STRAYS, _GAP_IN_RANGES, _GAP_IN_STEPS = 0.03, 0.3, 3
_AMPLE = 2000  # observations, or events
_PRECISION = 1e-7  # of the deviance, before a last step that squares it


class Exposure:
    """``values`` are in ``unit``, on ``rows``. ``model`` and ``errors`` know only those rows."""

    def __init__(self, curve: Curve, rows: Array | None = None, keep_strays: bool = False) -> None:
        whole, self.curve, self.name = curve.fit.model, curve, curve.name
        self.unit, scaled = _scale(whole, curve.name, curve.observed)
        # All the rows are a slice, which copies nothing.
        self.rows: Rows = slice(None) if rows is None or len(rows) == len(scaled) else rows

        def spread() -> Spread:
            counts = None if whole.counts is None else whole.counts[self.rows]
            return Spread(scaled[self.rows], counts)

        self.spread = with_strays = spread()
        low, high = _bulk(with_strays)
        if not keep_strays and (low, high) != tuple(with_strays.distinct[[0, -1]]):
            kept = (low <= scaled) & (scaled <= high)
            self.rows = np.arange(len(scaled))[self.rows][kept[self.rows]]
            self.spread = spread()
        self.values, self.n_strays = scaled[self.rows], with_strays.total - self.spread.total
        self.counts = np.ones(len(self.values)) if whole.counts is None else whole.counts[self.rows]
        self.model, self.errors = _on_rows(whole, curve.fit.errors, self.rows)

    @cached_property
    def adjusters(self) -> Adjusters:
        return Adjusters(self.curve, self.rows, self.values, self.size)

    @cached_property
    def robust_errors(self) -> ErrorModel:
        """For lines and shapes that need not fit, whose errors never have one variance."""
        if self.errors.dependent:
            return replace(self.errors, use_t=True)
        # Plain HC3, but a Cox model needs the default's allowance for small strata.
        return ErrorModel("HC3", named=self.model.family.rowwise)

    @cached_property
    def size(self) -> float:
        """How many observations the rows are worth, when it comes to affording columns."""
        nobs, events = self.model.family.nobs, self.model.family.n_events
        if events is None or events > nobs:
            return nobs
        return min(events, nobs - events) if self.model.family_kind.name == "binomial" else events

    def coefficients(self, columns: Array) -> Array:
        """Of the family's regression on ``columns``."""
        fit, family = self.curve.fit, self.model.family
        # Few rows may be all but separated, and then the end depends on the start.
        if self.size < _AMPLE or family.least_squares or not fit.solution.evidence.converged:
            return fit_columns(family, columns)
        return fit_columns(family, columns, fit.eta[self.rows], _PRECISION)

    def spline(self, n_knots: int) -> Array:
        return natural_spline(self.values, self.spread.knots(n_knots))

    def in_own_units(self, points: Array) -> Array:
        """From the model's transform of the variable back to the variable."""
        if self.unit == self.name:
            return points
        return np.interp(points, self.spread.distinct, self._own_distinct)

    @cached_property
    def _own_distinct(self) -> Array:
        return np.unique(self.curve.observed[self.rows])


def describe_strays(count: float) -> str:
    """A further line for a printout, if any rows were left out."""
    return f"\n  Rows left out, as far from all other values: {count:,.0f}." if count else ""


def group_rows(model: BoundModel, at: Mapping[str, Any]) -> Array:
    """The rows at the levels that ``at`` names. A continuous variable names no group."""
    chosen = np.ones(len(model.design.endog), dtype=bool)
    for name, value in at.items():
        observed = observed_values(model, name)
        equal = np.asarray(observed == value)
        if equal.any() and len(pd.unique(observed)) == len(subgroups(model, name)):
            chosen &= equal
    if not chosen.any():
        raise ValueError(f"no fitted row is in the group {dict(at)}; name fewer variables in at=")
    return np.flatnonzero(chosen)


def mean_direction(model: BoundModel) -> float:
    """-1 if the mean falls as the predictor rises, as under the inverse link, and otherwise 1."""
    return float(np.sign(model.link.slope(model.link.of_mean(np.array([0.5])))).item())


def _scale(model: BoundModel, name: str, observed: Array) -> tuple[str, Array]:
    """The model's own transform of the variable, such as its log, if it has one that only rises."""
    own = plain_columns(model).get(name, [])
    if own and not any(np.array_equal(values, observed) for _, values in own):
        order = np.argsort(observed)
        if (np.sign(np.diff(own[0][1][order])) == np.sign(np.diff(observed[order]))).all():
            return own[0]
    return name, observed


def _bulk(spread: Spread) -> tuple[float, float]:
    """The range without the few values that a wide gap cuts off, as it does a code such as 99."""
    values, shares = spread.distinct, spread.below[:-1] / spread.total
    if len(values) < 3:
        return values[0], values[-1]
    steps, (low, high) = np.diff(values), spread.quantiles([_MOST_STRAYS, 1 - _MOST_STRAYS])
    gaps = steps * (1 - TIED)
    left = (shares < _MOST_STRAYS) & (gaps > _GAP_IN_RANGES * (high - values[1:]))
    right = (shares > 1 - _MOST_STRAYS) & (gaps > _GAP_IN_RANGES * (values[:-1] - low))
    if (left | right).any():
        wide = (gaps > _GAP_IN_STEPS * np.median(steps)) & (low < high)
        left, right = left & wide, right & wide
    return values[1:][left].max(initial=values[0]), values[:-1][right].min(initial=values[-1])


def _on_rows(model: BoundModel, errors: ErrorModel, rows: Rows) -> tuple[BoundModel, ErrorModel]:
    if isinstance(rows, slice):
        return model, errors
    family, groups = model.family.take(rows), tuple(codes[rows] for codes in errors.groups)
    df = errors.group_df
    # A survey's rows are a domain, in which every PSU still counts.
    if groups and errors.strata is None:
        groups = tuple(pd.factorize(codes)[0] for codes in groups)
        df = df and min(df, *(float(codes.max()) for codes in groups))
    totals = replace(model.totals, nobs=family.nobs, n_events=family.n_events)
    model = replace(model, totals=totals, kept_design=None, kept_family=family)
    return model, replace(errors, groups=groups, group_df=df)
