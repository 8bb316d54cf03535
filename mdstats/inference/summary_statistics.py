"""The statistics of a summary that need the rows, kept so that a fit can do without them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mdstats.blocks import one_thread
from mdstats.families import Gaussian
from mdstats.fit.fitted import Fit
from mdstats.inference.influence import weighted_residuals
from mdstats.inference.terms import overall_test
from mdstats.optimize import fit_columns


@dataclass(frozen=True)
class SummaryStatistics:
    fvalue: float
    f_pvalue: float
    durbin_watson: float  # this and the next four are NaN unless the fit is by least squares
    jarque_bera: float
    jarque_bera_pvalue: float
    skew: float
    kurtosis: float
    null_deviance: float  # of a constant and the offset
    llnull: float  # NaN under sampling weights
    pearson_chi2: float  # NaN for a Cox model


@one_thread()
def summary_statistics(fit: Fit) -> SummaryStatistics:
    fvalue = f_pvalue = np.nan
    if not fit.exact:
        test = overall_test(fit)
        fvalue, f_pvalue = test.statistic / (test.df or np.nan), test.pvalue
    return SummaryStatistics(fvalue, f_pvalue, *_moments(fit), *_null(fit), _pearson_chi2(fit))


def _null(fit: Fit) -> tuple[float, float]:
    """The deviance and the log-likelihood. A GLM keeps the fit's dispersion, as in statsmodels."""
    family = fit.model.family
    if isinstance(family, Gaussian):
        deviance = fit.model.totals.centered_tss
        loglike = family.loglike_of(deviance)
    else:
        ones = np.ones((int(not fit.model.specification.free_level), len(family.outcome)))
        eta = fit_columns(family, ones) @ ones if len(ones) else np.zeros(ones.shape[1])
        deviance, loglike = family.deviance(eta), float(family.loglike_rows(eta, fit.scale).sum())
    return deviance, np.nan if family.weight_kind == "sampling" else loglike


def _pearson_chi2(fit: Fit) -> float:
    family = fit.model.family
    if family.least_squares or not family.rowwise:
        return fit.solution.deviance if family.rowwise else np.nan
    squares = np.square(family.residuals(fit.eta, "pearson"))
    weights = family.weights if family.precisions is None else None  # or the residuals hold them
    return float(squares.sum() if weights is None else squares @ weights)


def _moments(fit: Fit) -> tuple[float, float, float, float, float]:
    """Only additive errors are meant to be normal, and alike from row to row."""
    if fit.exact or not fit.model.least_squares:
        return np.nan, np.nan, np.nan, np.nan, np.nan
    residuals, counts, nobs = weighted_residuals(fit), fit.model.counts, fit.model.totals.nobs
    centred = residuals - np.average(residuals, weights=counts)
    squares = centred * centred
    variance = np.average(squares, weights=counts) or np.nan
    skew = np.average(squares * centred, weights=counts) / variance**1.5
    kurtosis = np.average(squares * squares, weights=counts) / variance**2
    jarque_bera = nobs / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    total = nobs * np.average(residuals * residuals, weights=counts)
    return (
        float(np.square(np.diff(residuals)).sum() / total),
        float(jarque_bera),
        float(special.chdtrc(2, jarque_bera)),
        float(skew),
        float(kurtosis),
    )
