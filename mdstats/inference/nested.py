"""Likelihood-ratio and F tests of a smaller model within a fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from mdstats._typing import Array
from mdstats.families.base import Family
from mdstats.fit.fitted import Fit
from mdstats.inference.bootstrap import Resampler, check_count, fit_groups, resampler, run_batches
from mdstats.inference.comparable import Entry, check_comparable, entry
from mdstats.optimize import least_deviance, prepare
from mdstats.predictor.specification import Specification

_REPLICATES, _BATCH = 499, 20


class NestedTest(NamedTuple):
    """As statsmodels returns it: the statistic, its p-value, and the parameters dropped."""

    statistic: float
    pvalue: float
    df_diff: float


def nested_test(
    fit: Fit, restricted: Any, kind: str, replicates: int | None, seed: Any, n_jobs: int | None
) -> NestedTest:
    full, small = entry("this fit", fit), entry("the restricted fit", restricted)
    order = check_comparable(full, small)
    _check_nested(full, small)
    df = full.k - small.k
    ratio = max(2 * (full.llf - small.llf), 0.0)
    statistic = ratio
    if kind == "F":
        statistic = float(np.expm1(ratio / full.nobs) * fit.df_resid / df)
    if replicates is None and (fit.errors.robust or _searches_directions(fit, small)):
        replicates = _REPLICATES
    if replicates:
        check_count(replicates, "bootstrap")
        pvalue = _bootstrap_pvalue(fit, restricted, small, order, ratio, replicates, seed, n_jobs)
    elif kind == "F":
        pvalue = special.fdtrc(df, fit.df_resid, statistic)
    else:
        pvalue = special.chdtrc(df, statistic)
    return NestedTest(statistic, float(pvalue), float(df))


def _check_nested(full: Entry, small: Entry) -> None:
    if small.k >= full.k:
        raise ValueError(
            f"the restricted fit has {small.k} parameters and this one {full.k}; "
            "call the test on the larger fit, or use mdstats.compare if they are not nested"
        )
    if small.llf > full.llf + 0.005:
        raise ValueError(
            "the restricted fit is the better one, so it is not nested in this one; "
            "use mdstats.compare"
        )


def _searches_directions(fit: Fit, small: Entry) -> bool:
    """Whether the fit chooses a direction or a vertex that the smaller model leaves undefined.

    The best of many such choices beats the smaller model by more than chi-squared allows.
    """
    layout = fit.model.layout
    new = [
        axis
        for axis in layout.axes
        if axis.terms and all(small.variables.keys().isdisjoint(t.variables) for t in axis.terms)
    ]
    several = sum(len(axis.columns) for axis in new) > 1 and any(len(a.columns) > 1 for a in new)
    return several or (bool(new) and layout.covariates.intercept)


def _bootstrap_pvalue(
    fit: Fit,
    restricted: Any,
    small: Entry,
    order: Any,
    observed: float,
    replicates: int,
    seed: Any,
    n_jobs: int | None,
) -> float:
    """Refit both models to outcomes drawn from the smaller one, with wild residuals."""
    model = fit.model
    if small.exog is None:
        own = restricted._fit
        specification, columns, null = own.model.specification, own.model.design.columns, own.fitted
    else:
        columns, null = (small.exog.T,), small.fitted
        specification = Specification((), None, False, len(small.exog.T))
    columns = tuple(np.ascontiguousarray(block[:, order]) for block in columns)
    draw = resampler(fit, True, fit_groups(fit), null[order])
    shared = (
        model.family,
        [(model.specification, model.design.columns), (specification, columns)],
        draw,
    )
    pairs = np.concatenate(run_batches(_null_fits, shared, replicates, _BATCH, seed, n_jobs, True))
    ratios = model.totals.nobs * np.log(pairs[:, 1] / pairs[:, 0])
    return float((1 + (ratios >= observed - 1e-6).sum()) / (1 + replicates))


def _null_fits(
    family: Family,
    models: list[tuple[Specification, Any]],
    draw: Resampler,
    rng: Generator,
    size: int,
) -> Array:
    families = [replace(family, outcome=y) for y in draw.outcomes(rng, size)]
    return np.array([[least_deviance(prepare(*m, each)) for m in models] for each in families])
