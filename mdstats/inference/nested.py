"""Likelihood-ratio and F tests of a smaller model within a fit.

By default nothing is refitted. The difference in deviance is referred to chi-squared or F, with two
corrections: Rao and Scott's for robust errors, and the degrees of freedom of an axis that the
smaller model lacks.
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
from mdstats.fit.covariance import ErrorModel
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
    fixed: Array  # the part of ``eta`` that a refit keeps, constraints included
    jacobian: Array
    specification: Specification
    columns: tuple[Array, ...]


@one_thread()
def nested_test(
    fit: Fit, restricted: Any, kind: str, replicates: int | None, seed: Any, n_jobs: int | None
) -> NestedTest:
    full, small = entry("this fit", fit), entry("the restricted fit", restricted)
    null, df = _null(small, full, check_comparable(full, small)), full.k - small.k
    deviance = full.family.deviance(null.eta)
    ratio, gain = _ratio(fit, deviance)
    _check_nested(fit, small, null, ratio)
    ratio, gain = max(ratio, 0.0), max(gain, 0.0)
    statistic = gain / df if kind == "F" else ratio
    absent = _absent_axes(fit, null) if replicates is None else []
    errors = fit.errors
    if absent and not errors.named:
        errors = replace(errors, kind="HC1")  # the null's residuals hold what HC3 would add
    # The fit searches over an absent axis's direction, so the parameters of that count twice.
    count = df + sum(width - 1 for width in absent) - _idle_sharpness(fit, null, absent)
    count = max(count, 1)
    surveyed = rao_scott.design_based(fit.model, errors)
    if errors.robust and (surveyed or replicates != 0):
        effects, df_denom = _reference(fit, errors, null, df)
        gain = max(deviance - fit.solution.deviance, 0.0)
        if surveyed:
            statistic = gain / (effects.sum() if kind == "F" else effects.mean())
        kept = np.append(np.sort(effects)[-count:], [effects.mean()] * (count - df))
        effects = kept * (effects.mean() / (kept.mean() or 1.0))
        pvalue = rao_scott.tail(gain, effects, df_denom)
        gain = special.chdtri(df, pvalue)  # what it is worth under the family's own variance
    elif kind == "F":
        pvalue = special.fdtrc(count, fit.df_resid, gain / count)
    else:
        pvalue = special.chdtrc(count, ratio)
    if replicates:
        pvalue = _bootstrap_pvalue(fit, null, ratio, gain, replicates, seed, n_jobs)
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
    eta = small.eta[order] + shift
    fixed = eta if small.fit is None else shift
    return _Null(eta, shift, fixed, jacobian[:, order], specification, ordered)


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


def _idle_sharpness(fit: Fit, null: _Null, absent: list[int]) -> bool:
    """With no curve at all, rounding off the best V gains too little to count as a parameter."""
    specification = fit.model.specification
    sloped = sum(axis.n_columns > 0 for axis in specification.axes)
    rounded = fit.predictor.basis.structure.raised and len(specification.constant_positions) > 0
    return rounded and 0 < len(absent) == sloped and not null.specification.axes


def _reference(fit: Fit, errors: ErrorModel, null: _Null, df: int) -> tuple[Array, float]:
    """The design effects, and the degrees of freedom that they are estimated on."""
    model = fit.model
    eta, jacobian = fit.off_edges.predictor.gradient(model.design.columns)
    df_denom = errors.finite_df(fit.df_resid)
    if rao_scott.design_based(model, errors) and not model.layout.axes:
        # As R's survey does it. Elsewhere the smaller model's residuals keep the size better.
        if errors.group_df and df_denom >= fit.solution.rank:
            df_denom -= fit.solution.rank - 1
    else:
        eta = null.eta
    effects = rao_scott.design_effects(errors, model.family, eta, jacobian, null.jacobian, df)
    return effects, df_denom


def _bootstrap_pvalue(
    fit: Fit, null: _Null, ratio: float, gain: float, count: int, seed: Any, n_jobs: int | None
) -> float:
    """With wild residuals where those keep the errors' dependence, else by the family's own law."""
    check_count(count, "bootstrap")
    model, family, groups = fit.model, fit.model.family, fit.errors.groups
    wild = family.least_squares and family.counts is None and len(groups) < 2
    wild = wild and fit.errors.kind not in ("HAC", "survey")
    clusters = (groups[0] if groups else np.arange(len(null.eta))) if wild else None
    shared = (model.specification, model.design.columns), family, null, fit.scale, clusters
    ratios = np.concatenate(run_batches(_null_ratios, shared, count, _BATCH, seed, n_jobs, True))
    return float(1 + (ratios >= (ratio if wild else gain) - _TIED).sum()) / (1 + count)


def _null_ratios(
    model: tuple[Specification, tuple[Array, ...]],
    family: Family,
    null: _Null,
    dispersion: float,
    clusters: Array | None,
    rng: Generator,
    size: int,
) -> Array:
    """Refit both models to outcomes drawn from the smaller one."""
    deviances, residuals = np.empty((2, size)), family.residuals(null.eta)
    for member in range(size):
        if clusters is None:
            drawn = family.simulate(null.eta, dispersion, rng)
        else:
            flipped = rng.integers(2, size=clusters.max() + 1)[clusters]
            drawn = replace(family, outcome=family.outcome - 2 * flipped * residuals)
        shifted = replace(drawn, offset=drawn.with_offset(null.fixed))
        problems = prepare(null.specification, null.columns, shifted), prepare(*model, drawn)
        deviances[:, member] = [least_deviance(problem) for problem in problems]
    small, full = deviances
    return np.asarray(
        (small - full) / dispersion if clusters is None else family.nobs * np.log(small / full)
    )
