"""Wald tests of linear restrictions on the parameters."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from patsy import DesignInfo, PatsyError
from scipy import special
from statsmodels.stats.contrast import ContrastResults

from mdstats._typing import Array
from mdstats.families.links import fixed_dispersion
from mdstats.fit.covariance import warn_if_missing
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.optimize import solve

_NEGATIVE, _SINGULAR = -1e-8, 1e-13  # eigenvalues of a correlation matrix


class Joint(NamedTuple):
    statistic: float  # chi-squared, or the F statistic times ``df``
    df: float
    df_denom: float
    method: str

    @property
    def pvalue(self) -> float:
        return joint_pvalue(self.statistic, self.df, self.df_denom)


def read_restrictions(fit: Fit, restrictions: Any) -> tuple[Array, Array]:
    """``R`` and ``q`` of ``R params = q``, from text, a matrix, or a pair."""
    names = fit.model.names
    try:
        parsed = DesignInfo(names).linear_constraint(restrictions)
    except (PatsyError, ValueError) as error:
        raise ValueError(f"{error}\nthe parameters are {', '.join(names)}") from None
    return parsed.coefs, parsed.constants[:, 0]


def combination_covariance(fit: Fit, matrix: Array, cov_p: Any = None) -> Array:
    """NaN only for the combinations that take in a parameter with no standard error."""
    cov = fit.cov_params if cov_p is None else np.nan_to_num(np.asarray(cov_p, dtype=float))
    known = ~matrix[:, ~fit.regular].any(axis=1)
    return np.where(np.outer(known, known), matrix @ cov @ matrix.T, np.nan)


def t_test(fit: Fit, restrictions: Any, cov_p: Any, use_t: bool | None) -> ContrastResults:
    matrix, values = read_restrictions(fit, restrictions)
    effect = matrix @ fit.solution.params
    errors = standard_errors(combination_covariance(fit, matrix, cov_p).diagonal())
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (effect - values) / errors
    df = fit.errors.finite_df(fit.df_resid)
    if fit.errors.use_t if use_t is None else use_t:
        result = ContrastResults(effect=effect, t=statistic, sd=errors, df_denom=df)
    else:
        result = ContrastResults(
            effect=effect, statistic=statistic, sd=errors, df_denom=df, distribution="norm"
        )
    result.pvalue = np.maximum(result.pvalue, _least_pvalues(fit, matrix, values)).squeeze()
    return result


def _least_pvalues(fit: Fit, matrix: Array, values: Array) -> Array:
    """0, but for a restriction that sets a correlation to 1 or -1.

    The two axes are then one and lose an intercept, and a Wald test rejects too often. Its p-value
    is not allowed below that of the deviance test against the model with those axes merged.
    """
    specification = fit.model.specification
    least = np.zeros(len(matrix))
    for position, pair in enumerate(specification.estimated_pairs, specification.spans[-2].start):
        alone = (np.count_nonzero(matrix, axis=1) == 1) & (matrix[:, position] != 0)
        on_edge = alone & (np.abs(values) == np.abs(matrix[:, position]))
        if on_edge.any() and fit.regular[position]:
            least[on_edge] = _merged_pvalue(fit, *pair)
    return least


def _merged_pvalue(fit: Fit, a: int, b: int) -> float:
    model = fit.model
    axes, columns = list(model.specification.axes), list(model.design.columns)
    columns[a], gone = np.concatenate([columns[a], columns.pop(b)]), axes.pop(b)
    axes[a] = axes[a]._replace(
        intercept=axes[a].intercept or gone.intercept, n_columns=len(columns[a])
    )
    merged = solve(model.prepare(replace(model.specification, axes=tuple(axes)), columns))[0]
    df_denom = np.inf if fixed_dispersion(model.family_kind) else fit.df_resid
    statistic = max(merged.deviance - fit.solution.deviance, 0.0) / (fit.scale or np.nan)
    return joint_pvalue(statistic, max(fit.solution.rank - merged.rank, 1), df_denom)


def joint_statistic(effect: Array, cov: Array) -> tuple[float, int]:
    """The Wald chi-squared statistic and its degrees of freedom, whatever the effects' units."""
    spread = standard_errors(cov.diagonal())
    if not len(effect) or not (spread > 0).all():
        return np.nan, len(effect)
    values, vectors = np.linalg.eigh(cov / np.outer(spread, spread))
    if values[0] < _NEGATIVE:
        return np.nan, len(effect)
    kept = values > _SINGULAR * values[-1]
    parts = (effect / spread) @ vectors[:, kept]
    return float(parts @ (parts / values[kept])), int(kept.sum())


def joint_pvalue(statistic: float, df: float, df_denom: float) -> float:
    """For a chi-squared ``statistic``, referred to F unless ``df_denom`` is infinite."""
    if df_denom == np.inf:
        return float(special.chdtrc(df, statistic))
    return float(special.fdtrc(df, df_denom, statistic / df)) if df else np.nan


def few_units_test(effect: Array, cov: Array, df: float, method: str) -> Joint:
    """For a covariance that has only ``df`` degrees of freedom, as a survey's has.

    This is Korn and Graubard's adjusted Wald test. With more effects than half of ``df`` the
    inverse is mostly noise, and their squared t statistics are summed, as by Rao and Scott.
    """
    statistic, count = joint_statistic(effect, cov)
    if 2 * len(effect) <= df + 1 or np.isnan(statistic):
        return Joint(statistic * (df - count + 1) / df, count, df - count + 1, method)
    spread = np.sqrt(cov.diagonal())
    shared = len(effect) ** 2 / float(((cov / np.outer(spread, spread)) ** 2).sum())
    return Joint(shared * float(np.mean((effect / spread) ** 2)), shared, df, "Rao-Scott")


def wald(fit: Fit, effect: Array, cov: Array, use_f: bool | None = None) -> Joint:
    if not (fit.errors.use_t if use_f is None else use_f):
        return Joint(*joint_statistic(effect, cov), np.inf, "Wald")
    df = fit.errors.finite_df(fit.df_resid)
    if fit.errors.kind == "survey":
        return few_units_test(effect, cov, df, "Wald")
    return Joint(*joint_statistic(effect, cov), df, "Wald")


def wald_test(fit: Fit, restrictions: Any, cov_p: Any, use_f: bool | None) -> ContrastResults:
    matrix, values = read_restrictions(fit, restrictions)
    for position in np.flatnonzero(matrix.any(axis=0) & ~fit.regular):
        raise ValueError(
            f"{fit.model.names[position]} has no standard error ({fit.solution.marks[position]}), "
            "so it cannot be in a Wald test; use wald_test_terms() or compare_f_test()"
        )
    effect = matrix @ fit.solution.params - values
    cov = combination_covariance(fit, matrix, cov_p)
    statistic, df, df_denom, _ = wald(fit, effect, cov, use_f)
    warn_if_missing(effect, statistic)
    if df_denom < np.inf:
        result = ContrastResults(F=statistic / df, df_denom=df_denom, df_num=df)
    else:
        result = ContrastResults(
            chi2=statistic, df_denom=df, statistic=statistic, distribution="chi2", dist_args=(df,)
        )
    result.pvalue = np.maximum(result.pvalue, _least_pvalues(fit, matrix, values).min())
    return result
