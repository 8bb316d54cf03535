"""Likelihood-ratio and F tests of a smaller model within a fit.

By default nothing is refitted. The difference in deviance is referred to chi-squared or F, with two
corrections: Rao and Scott's for robust errors, and extra degrees of freedom for the parameters that
the smaller model leaves undefined, since the fit searches over those.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.families import Family, Gaussian
from mdstats.fit import covariance
from mdstats.fit.fitted import Fit
from mdstats.inference import rao_scott
from mdstats.inference.bootstrap import check_count, run_batches
from mdstats.inference.comparable import Entry, check_comparable, entry
from mdstats.optimize import least_deviance, prepare
from mdstats.predictor.specification import Specification

_BATCH = 20
_TIED, _WORSE = 1e-6, 0.01  # differences in -2 log-likelihood
_IN_SPAN = 1e-8  # of a column's variance


class NestedTest(NamedTuple):
    """As statsmodels returns it: the statistic, its p-value, and the parameters dropped."""

    statistic: float
    pvalue: float
    df_diff: float


class _Null(NamedTuple):
    """The smaller model, on the fit's rows."""

    eta: Array  # less the fit's offset
    shift: Array  # its offset, less the fit's
    jacobian: Array
    specification: Specification
    columns: tuple[Array, ...]


@one_thread()
def nested_test(
    fit: Fit, restricted: Any, kind: str, replicates: int | None, seed: Any, n_jobs: int | None
) -> NestedTest:
    full, small = entry("this fit", fit), entry("the restricted fit", restricted)
    null, family = _null(small, full, check_comparable(full, small)), full.family
    df = full.k - small.k
    ratio, mean_square = _ratio(fit, family.deviance(null.eta))
    _check_nested(fit, small, null, ratio)
    ratio, mean_square = max(ratio, 0.0), max(mean_square, 0.0)
    statistic = mean_square / df if kind == "F" else ratio
    surveyed = rao_scott.design_based(fit.model, fit.errors)
    absent = _absent_axes(fit, null)
    errors = covariance.for_effects(fit.errors) if absent else fit.errors
    count = df if replicates is not None else df + _searched(fit, absent)
    if errors.robust and (surveyed or replicates != 0):
        effects, df_denom = _reference(replace(fit, errors=errors), null, df)
        scaled = mean_square * (fit.scale or 1.0)
        pvalue = rao_scott.tail(
            scaled, np.append(effects, [effects.mean()] * (count - df)), df_denom
        )
        if surveyed:
            statistic = scaled / (effects.sum() if kind == "F" else effects.mean())
        equivalent = special.chdtri(df, pvalue)
    else:
        equivalent = mean_square
        f_tail = special.fdtrc(count, fit.df_resid, mean_square / count)
        pvalue = f_tail if kind == "F" else special.chdtrc(count, ratio)
    if replicates:
        check_count(replicates, "bootstrap")
        wild = family.least_squares and family.counts is None and len(errors.groups) < 2
        wild = wild and errors.kind not in ("HAC", "survey")
        shared = fit.model.specification, fit.model.design.columns, family, null, fit.scale
        shared_by_batches = (*shared, wild, errors.groups)
        ratios = run_batches(
            _null_ratios, shared_by_batches, replicates, _BATCH, seed, n_jobs, True
        )
        beyond = np.concatenate(ratios) >= (ratio if wild else equivalent) - _TIED
        pvalue = (1 + beyond.sum()) / (1 + replicates)
    return NestedTest(float(statistic), float(pvalue), float(df))


def _null(small: Entry, full: Entry, order: Array | slice) -> _Null:
    if small.family.kind != full.family.kind:
        raise DataError(
            "the two fits have different links or options of their family, so neither is nested in "
            "the other; use mdstats.compare"
        )
    columns: tuple[Array, ...]
    if small.fit is None:
        assert small.columns is not None
        jacobian, columns = small.columns, (small.columns,)
        is_cox = small.family.kind.name == "cox"
        specification = Specification((), None, False, len(jacobian), 1, is_cox)
    else:
        specification, columns = small.fit.model.specification, small.fit.model.design.columns
        jacobian = small.fit.predictor.gradient(columns)[1]
    zero = np.zeros(len(small.eta))
    shift = small.family.with_offset(zero)[order] - full.family.with_offset(zero)
    ordered = tuple(np.ascontiguousarray(block[:, order]) for block in columns)
    return _Null(small.eta[order] + shift, shift, jacobian[:, order], specification, ordered)


def _ratio(fit: Fit, deviance: float) -> tuple[float, float]:
    """The likelihood ratio against a model with that deviance, and the gain over the dispersion."""
    family = fit.model.family
    if not isinstance(family, Gaussian):
        return ((deviance - fit.solution.deviance) / fit.scale,) * 2
    ratio = 2 * (family.loglike_of(fit.solution.deviance) - family.loglike_of(deviance))
    return ratio, float(np.expm1(ratio / family.nobs) * fit.df_resid)


def _check_nested(fit: Fit, small: Entry, null: _Null, ratio: float) -> None:
    if small.k >= fit.solution.rank:
        raise ValueError(
            f"the restricted fit has {small.k} parameters and this one {fit.solution.rank}; "
            "call the test on the larger fit, or use mdstats.compare if they are not nested"
        )
    if null.shift.any() and not _spanned(null.shift[None], fit.model.design.columns).all():
        raise DataError(
            "the two fits' offsets differ by more than this fit's terms can make up, so the "
            "restricted fit is not nested in it; give both the same offset and exposure"
        )
    if ratio < -_WORSE:
        raise ValueError(
            "the restricted fit is the better one, so it is not nested in this one; "
            "use mdstats.compare"
        )


def _spanned(columns: Array, blocks: tuple[Array, ...]) -> Array:
    """Which of ``columns`` are a line in the columns of ``blocks``."""
    others = np.concatenate(blocks)
    others = others - others.mean(axis=1, keepdims=True)
    centred = columns - columns.mean(axis=1, keepdims=True)
    left = centred - np.linalg.lstsq(others.T, centred.T, rcond=None)[0].T @ others
    return np.asarray((left * left).sum(axis=1) <= _IN_SPAN * (centred * centred).sum(axis=1))


def _absent_axes(fit: Fit, null: _Null) -> list[int]:
    """The width of each axis that has no slope under the null hypothesis."""
    *axes, covariates = fit.model.design.columns
    return [
        len(axis)
        for axis in axes
        if len(axis)
        and not _spanned(axis, null.columns[:-1] or (axis[:0],)).any()
        and (not _spanned(axis, null.columns).any() or _spanned(axis, (covariates,)).all())
    ]


def _searched(fit: Fit, absent: list[int]) -> int:
    """An absent axis has no direction, and under a free level no vertex. Each counts twice."""
    specification = fit.model.specification
    has_level = fit.model.layout.covariates.intercept or specification.free_level
    return sum(width - 1 + has_level for width in absent)


def _reference(fit: Fit, null: _Null, df: int) -> tuple[Array, float]:
    """The design effects, and the degrees of freedom that they are estimated on."""
    model, errors = fit.model, fit.errors
    eta, jacobian = fit.for_effects.predictor.gradient(model.design.columns)
    df_denom = errors.finite_df(fit.df_resid)
    if rao_scott.design_based(model, errors) and not model.layout.axes:
        # As R's survey does it. Elsewhere the smaller model's residuals keep the size better.
        df_denom = max(df_denom - fit.df_model, 1) if errors.groups else df_denom - 0
    else:
        eta = null.eta
    effects = rao_scott.design_effects(errors, model.family, eta, jacobian, null.jacobian, df)
    return effects, df_denom


def _null_ratios(
    specification: Specification,
    columns: tuple[Array, ...],
    family: Family,
    null: _Null,
    dispersion: float,
    wild: bool,
    groups: tuple[Array, ...],
    rng: Generator,
    size: int,
) -> Array:
    """Refit both models to outcomes drawn from the smaller one."""
    ratios, residuals = np.empty(size), family.residuals(null.eta)
    clusters = groups[0] if groups else np.arange(len(residuals))
    for member in range(size):
        if wild:
            flipped = rng.integers(2, size=clusters.max() + 1)[clusters]
            drawn = replace(family, outcome=family.outcome - 2 * flipped * residuals)
        else:
            drawn = family.simulate(null.eta, dispersion, rng)
        shifted = (
            replace(drawn, offset=drawn.with_offset(null.shift)) if null.shift.any() else drawn
        )
        small = least_deviance(prepare(null.specification, null.columns, shifted))
        full = least_deviance(prepare(specification, columns, drawn))
        ratios[member] = family.nobs * np.log(small / full) if wild else (small - full) / dispersion
    return ratios
