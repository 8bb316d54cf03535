"""Ordinary regressions and score tests on the side, on a fit's outcome, rows and weights.

They test what the model's own parameters cannot: hypotheses under which those are not identified,
and shapes that the model's curve would assume. Columns are (columns, rows), and roughly centred.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.families.base import Family
from mdstats.families.links import fixed_dispersion
from mdstats.fit import covariance, sandwich
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.inference.hypothesis import Joint, few_units_test, joint_statistic
from mdstats.least_squares import cross, orthonormal, regress
from mdstats.optimize import fit_columns

_MOST_CROSSED, _FEW_ROWS = 4, 30
_FARTHEST = 5.0  # root mean squares: a robust score test pulls a column's outliers in to here
_LONGEST_STEP, _LEAST_ROOM = 1.0, 0.25  # on a link's scale; one less a row's leverage
_RIDGE, _DEPENDENT = 1e-11, 1e-8  # of a column's sum of squares
_LEAST_SPREAD = 0.2  # of the mean, where a falling line of spreads is cut off
_UNEXPLAINED = 1e-14  # the least share of the null's residuals that is not rounding


class Partial(NamedTuple):
    """The tested columns' coefficients, given the others."""

    effect: Array  # of orthonormal combinations of the tested columns
    cov: Array
    combinations: Array  # the columns' own coefficients are combinations.T @ effect
    df: Array  # for each of the columns' own coefficients
    eta: Array  # of the whole regression


class _Metric:
    """The family's information at ``eta``, or at its first guess, as an inner product."""

    def __init__(self, family: Family, eta: Array | None) -> None:
        self.family, self.weights = family, family.working(eta).weights
        self.eta = np.zeros(len(family.outcome)) if eta is None else eta

    def gram(self, columns: Array) -> Array:
        if self.family.rowwise or not len(columns):
            return cross(columns, self.weights)
        return self.family.information(self.eta, columns)

    def squares(self, columns: Array) -> Array:
        weighted = columns if self.weights is None else columns * self.weights
        return np.asarray(np.einsum("ij,ij->i", weighted, columns))

    def basis(self, columns: Array) -> Array:
        return np.asarray(orthonormal(self.gram(columns), self.squares(columns)) @ columns)

    def rest(self, columns: Array, basis: Array) -> Array:
        if self.family.rowwise:
            return np.asarray(columns - cross(columns, self.weights, basis) @ basis)
        products = self.gram(np.concatenate([columns, basis]))[: len(columns), len(columns) :]
        # No constant is there to take the columns' levels, which would count as variance.
        return self.family.without_free_levels(columns - products @ basis, self.weights)


def fitted_eta(model: BoundModel, columns: Array) -> Array:
    """The predictor of the family's own fit on ``columns``, which may be collinear, or none."""
    basis = _Metric(model.family, None).basis(columns)
    return fit_columns(model.family, basis) @ basis if len(basis) else np.zeros(basis.shape[1])


def partial_regression(
    model: BoundModel, errors: ErrorModel, tested: Array, others: Array
) -> Partial:
    """The family's own fit. ``others`` must hold the constant, which a Cox model ignores."""
    family, metric = model.family, _Metric(model.family, None)
    others = metric.basis(others)
    rest = metric.rest(tested, others)
    combinations = orthonormal(metric.gram(rest), metric.squares(tested))
    design = np.concatenate([combinations @ rest, others])
    coefs = fit_columns(family, design) if len(design) else np.zeros(0)
    eta, df_resid, count = coefs @ design, model.totals.nobs - len(design), len(combinations)
    cov, df = np.full((count, count), np.nan), np.full(len(tested), np.inf)
    if df_resid > 0 and count:
        cov = covariance.estimate(errors, family, eta, design, df_resid)[:count, :count]
        df[:] = errors.df(df_resid)
        if errors.group_df and errors.use_t and len(tested) <= _MOST_CROSSED:
            # Each coefficient has its own, since it may rest on a few of the clusters.
            for index, row in enumerate(combinations.T @ design[:count]):
                df[index] = min(df[index], _cluster_df(errors, row[None], metric.weights))
    return Partial(coefs[:count], cov, combinations, df, eta)


def _cluster_df(errors: ErrorModel, columns: Array, weights: Array | None) -> float:
    rows = columns if weights is None else columns * np.sqrt(weights)
    return covariance.cluster_df(errors, orthonormal(rows @ rows.T) @ rows)


def score_test(
    model: BoundModel,
    errors: ErrorModel,
    null_eta: Array,
    tested: Array,
    others: Array,
    exposures: Array,
) -> Joint:
    """Whether ``tested`` adds to a null fit, which has the columns or derivatives ``others``.

    The variance comes from the null's residuals, which keeps the size where a Wald test's sandwich
    is too small. Put plain columns before their squares. The noise may widen along ``exposures``.
    """
    family, metric = model.family, _Metric(model.family, null_eta)
    others = metric.basis(others)
    rest, squares = metric.rest(tested, others), metric.squares(tested)
    if errors.robust:
        tested = _tamed(metric, rest, squares)
        rest, squares = metric.rest(tested, others), metric.squares(tested)
    rest = orthonormal(metric.gram(rest), squares) @ rest
    count, df_null = len(rest), model.totals.nobs - len(others)
    if not 0 < count < df_null:
        return Joint(np.nan, count, np.inf, "too few rows" if count else "collinear")
    scores = family.row_scores(null_eta, rest)
    total = scores.sum(axis=1)
    if not errors.robust:
        statistic = total @ total / (family.dispersion(null_eta, df_null) or np.nan)
        estimated = errors.use_t and not fixed_dispersion(family.kind)
        return _self_normalised(statistic, count, df_null if estimated else np.inf)
    if errors.kind in ("HC2", "HC3"):
        # The null's residuals already hold what HC3 would add.
        unbiased = replace(errors, kind="HC2")
        scores /= covariance.shrinkage(unbiased, family, null_eta, others, np.eye(len(others)))
    variance = covariance.meat(replace(errors, correction=False), family, scores, df_null)
    if errors.groups:
        return _grouped(errors, total, variance, scores)
    if family.rowwise and not (errors.dependent or family.least_squares):
        # A higher mean has a higher variance, so the null's residuals are large where an effect is.
        fitted = _fitted_scores(metric, rest, total)
        variance = (variance + covariance.meat(errors, family, fitted, df_null)) / 2
    statistic = joint_statistic(total, variance)[0]
    if not errors.dependent or np.isnan(statistic):
        # With rare events or skewed noise, most samples lack the rows that make the variance.
        for variances in _smooth_variances(family, null_eta, df_null, exposures):
            statistic = np.fmin(statistic, joint_statistic(total, cross(rest, variances))[0])
    test = _self_normalised(statistic, count, df_null if errors.use_t else np.inf)
    if family.least_squares and not errors.dependent and df_null <= _FEW_ROWS:
        return min(test, _cautious_wald(model, rest, others), key=lambda each: each.pvalue)
    return test


def _smooth_variances(
    family: Family, eta: Array, df_resid: float, exposures: Array
) -> Iterator[Array]:
    """Each row's variance if all are alike, and if their spread is linear in the ``exposures``."""
    pulls, variances = sandwich.pooled_variances(family, eta, df_resid)
    yield variances
    if fixed_dispersion(family.kind) or not (0 < len(exposures) <= _MOST_CROSSED):
        return
    counts, columns = family.counts, np.vstack([np.ones(len(eta)), standardised(exposures)])
    usual = np.sqrt(variances if counts is None else variances * counts)
    sizes = np.divide(np.abs(pulls), usual, out=np.zeros(len(eta)), where=usual > 0)
    if (mean := np.average(sizes, weights=counts)) > 0:
        squares = np.maximum(regress(columns, sizes / mean, counts) @ columns, _LEAST_SPREAD) ** 2
        yield variances * squares / np.average(squares, weights=counts)


def _fitted_scores(metric: _Metric, tested: Array, total: Array) -> Array:
    """HC3's scores one step from the null towards the data, brought back to the null's variance."""
    family, change = metric.family, total @ tested
    if family.kind.link != "identity":
        change = change.clip(-_LONGEST_STEP, _LONGEST_STEP)
    eta = metric.eta + change
    scores = family.row_scores(eta, tested)
    before, after = metric.weights, family.working(eta).weights
    if before is not None and after is not None:
        scores *= np.sqrt(np.divide(before, after, out=np.ones(len(eta)), where=after > 0))
    leverage = covariance.leverage(family, metric.eta, tested, np.eye(len(tested)))
    return np.asarray(scores / np.maximum(1 - leverage, _LEAST_ROOM))


def _cautious_wald(model: BoundModel, tested: Array, others: Array) -> Joint:
    """A score cannot outgrow the number of rows, however clear the effect, but this can.

    It is half the lesser of the classical and HC3 statistics, on the rows that carry ``tested``.
    """
    fits = [
        partial_regression(model, ErrorModel(kind), tested, others) for kind in ("nonrobust", "HC3")
    ]
    statistic = np.min([joint_statistic(each.effect, each.cov)[0] for each in fits]) / 2
    shares = covariance.leverage(model.family, fits[0].eta, tested, np.eye(len(tested)))
    squares = np.average(shares**2, weights=model.counts) * model.totals.nobs
    return Joint(float(statistic), len(tested), len(tested) / squares, "Wald")


def _tamed(metric: _Metric, rest: Array, squares: Array) -> Array:
    """The columns that add to those before them, with their outliers pulled in."""
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    gram = metric.gram(rest) / np.outer(lengths, lengths) + _RIDGE * np.eye(len(rest))
    rest = rest[np.linalg.cholesky(gram).diagonal() ** 2 > _DEPENDENT]
    total = metric.squares(np.ones((1, rest.shape[1])))
    for _ in range(2):  # the first spread is itself swollen by the outliers
        limits = _FARTHEST * np.sqrt(metric.squares(rest) / total)[:, None]
        rest = rest.clip(-limits, limits)
    return rest


def _grouped(errors: ErrorModel, total: Array, variance: Array, scores: Array) -> Joint:
    if len(errors.groups) == 2 and np.linalg.eigvalsh(variance)[0] <= 0:
        variance = np.add(*(sandwich.cluster_meat(scores, [way], None) for way in errors.groups))
    df = float(min(way.max() for way in errors.groups))
    if errors.strata is not None:
        return few_units_test(total, variance, errors.finite_df(df), "score")
    if 2 * len(total) > df + 1:
        return few_units_test(total, variance, df, "score")
    # Only one-way sums bound the statistic by the number of clusters.
    statistic, count = joint_statistic(total, variance)
    if len(errors.groups) == 2:
        return Joint(statistic, count, df, "score")
    return _self_normalised(statistic, count, df + 1)


def _self_normalised(statistic: float, count: int, units: float) -> Joint:
    """As an F test, for a statistic whose variance comes from the same ``units`` as its total."""
    if units == np.inf:
        return Joint(float(statistic), count, units, "score")
    left = max(units - statistic, _UNEXPLAINED * units)
    return Joint(float(statistic * (units - count) / left), count, units - count, "score")


def standardised(columns: Array) -> Array:
    centred = columns - columns.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=1, keepdims=True))
    varies = spread[:, 0] > 1e-12 * np.abs(columns[:, :1]).sum(axis=1)
    return np.asarray(centred[varies] / spread[varies])


def with_squares(columns: Array, crossed: bool = False) -> Array:
    """The columns and their squares; if ``crossed`` and they are few, all their products."""
    columns = standardised(columns)
    pairs = [(index, index) for index in range(len(columns))]
    if crossed and len(columns) <= _MOST_CROSSED:
        pairs = list(combinations_with_replacement(range(len(columns)), 2))
    return np.concatenate([columns, *(columns[[a]] * columns[[b]] for a, b in pairs)])
