"""The statistics of a summary that need the rows, kept so that a fit can do without them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mdstats.blocks import one_thread
from mdstats.fit.fitted import Fit
from mdstats.inference.influence import weighted_residuals
from mdstats.inference.terms import overall_test


@dataclass(frozen=True)
class SummaryStatistics:
    fvalue: float
    f_pvalue: float
    durbin_watson: float
    jarque_bera: float
    jarque_bera_pvalue: float
    skew: float
    kurtosis: float


@one_thread()
def summary_statistics(fit: Fit) -> SummaryStatistics:
    if fit.exact:
        return SummaryStatistics(*[np.nan] * 7)
    test = overall_test(fit)
    residuals, counts, nobs = weighted_residuals(fit), fit.model.counts, fit.model.totals.nobs
    centred = residuals - np.average(residuals, weights=counts)
    squares = centred * centred
    variance = np.average(squares, weights=counts) or np.nan
    skew = np.average(squares * centred, weights=counts) / variance**1.5
    kurtosis = np.average(squares * squares, weights=counts) / variance**2
    jarque_bera = nobs / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    total = nobs * np.average(residuals * residuals, weights=counts)
    return SummaryStatistics(
        test.statistic / (test.df or np.nan),
        test.pvalue,
        float(np.square(np.diff(residuals)).sum() / total),
        float(jarque_bera),
        float(special.chdtrc(2, jarque_bera)),
        float(skew),
        float(kurtosis),
    )
