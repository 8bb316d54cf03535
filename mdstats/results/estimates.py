"""The estimates and statistics of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from mdstats._typing import Array
from mdstats.fit.fitted import Fit
from mdstats.inference import (
    correlation,
    geometry,
    hypothesis,
    profile,
)
from mdstats.inference.coefficients import Coefficients, wald_intervals
from mdstats.inference.summary_statistics import SummaryStatistics, summary_statistics
from mdstats.report import notes

if TYPE_CHECKING:
    pass


def _reading(path: str, convert: Any = lambda value: value) -> Any:
    """A read-only attribute, found at the dotted ``path`` from the results."""
    read = attrgetter(path)
    return property(lambda results: convert(read(results)))


class Estimates(LikelihoodModelResults):
    def __init__(self, model: Any, fit: Fit, known: SummaryStatistics | None = None) -> None:
        self.model, self._fit, self._coefficients = model, fit, Coefficients(fit)
        if known is not None:
            self._statistics = known

    kind = _reading("_fit.model.kind")
    status = _reading("_fit.solution.edges.status")
    status_note = _reading("_fit", notes.status_note)
    converged = _reading("_fit.solution.evidence.converged")
    proved_global = _reading("_fit.solution.evidence.proved")
    n_starts = _reading("_fit.solution.evidence.n_starts")
    n_starts_agreeing = _reading("_fit.solution.evidence.n_agreeing")
    exact = _reading("_fit.exact")
    nobs = _reading("_fit.model.totals.nobs")
    n_missing = _reading("_fit.model.totals.n_missing")
    df_resid = _reading("_fit.df_resid")
    df_model = _reading("_fit.df_model")
    df_resid_inference = _reading("_fit", lambda fit: fit.errors.finite_df(fit.df_resid))
    k_constant = _reading("_fit.has_constant", int)
    llf = _reading("_fit.llf")
    aic = _reading("_fit.aic")
    bic = _reading("_fit.bic")
    deviance = _reading("_fit.solution.deviance")
    ssr = _reading("_fit.solution.deviance")
    centered_tss = _reading("_fit.model.totals.centered_tss")
    uncentered_tss = _reading("_fit.model.totals.uncentered_tss")
    ess = _reading("_fit", lambda fit: fit.tss - fit.solution.deviance)
    rsquared = _reading("_fit.rsquared")
    rsquared_adj = _reading("_fit.rsquared_adj")
    scale = mse_resid = _reading("_fit.scale")
    mse_model = _reading(
        "_fit", lambda fit: (fit.tss - fit.solution.deviance) / (fit.df_model or np.nan)
    )
    mse_total = _reading("_fit", lambda fit: fit.tss / ((fit.df_model + fit.df_resid) or np.nan))
    fvalue = _reading("_statistics.fvalue")
    f_pvalue = _reading("_statistics.f_pvalue")
    cov_type = _reading("_fit.errors.kind")
    use_t = _reading("_fit.errors.use_t")
    metric = _reading("_fit", geometry.metric)
    metric_tensor = _reading("_fit", geometry.metric_tensor)

    @cached_property
    def _statistics(self) -> SummaryStatistics:
        return summary_statistics(self._fit)

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self._fit.model.names)

    def _by_parameter(self, values: Any) -> pd.Series:
        return pd.Series(values, self._names, copy=True)

    def _by_row(self, values: Array) -> pd.Series:
        return pd.Series(values, self._fit.model.design.index, copy=True)

    @property
    def params(self) -> pd.Series:
        return self._by_parameter(self._fit.solution.limiting_params)

    @property
    def finite_params(self) -> pd.Series:
        return self._by_parameter(self._fit.solution.params)

    @property
    def param_status(self) -> pd.Series:
        return self._by_parameter(list(self._fit.solution.marks))

    @property
    def bse(self) -> pd.Series:
        return self._by_parameter(self._fit.bse)

    @property
    def tvalues(self) -> pd.Series:
        return self._by_parameter(self._fit.tvalues)

    @property
    def pvalues(self) -> pd.Series:
        return self._by_parameter(self._coefficients.pvalues())

    @property
    def fittedvalues(self) -> pd.Series:
        return self._by_row(self._fit.fitted)

    @property
    def resid(self) -> pd.Series:
        return self._by_row(self._fit.residuals)

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        return self.cov_params() / self.scale

    @property
    def mle_retvals(self) -> dict[str, Any]:
        return {"converged": self.converged}

    def initialize(self, model: Any, params: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "results are fixed once made; score other parameters with the model"
        )

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> Any:
        """The covariance of the estimates, NaN for the parameters that are marked.

        Parameters
        ----------
        r_matrix : array_like, optional
            Give that of these linear combinations instead.
        column : name, position or a list of them, optional
            Give only this part.
        """
        fit = self._fit
        if r_matrix is not None:
            return hypothesis.combination_covariance(fit, np.atleast_2d(r_matrix))
        cov = np.where(np.outer(fit.regular, fit.regular), fit.cov_params, np.nan)
        frame = pd.DataFrame(cov, self._names, self._names)
        if column is None:
            return frame
        return (frame.loc if np.asarray(column).dtype.kind in "UO" else frame.iloc)[column, column]

    def conf_int(self, alpha: float = 0.05, *, method: str | None = None) -> pd.DataFrame:
        """Confidence intervals, in columns 0 and 1.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        method : {"profile", "wald"}, optional
            By default the curve's parameters get profile intervals, widened for uneven noise unless
            a ``cov_type`` was named, and the covariates get Wald's. "profile" gives R's ``confint``
            for all. An unbounded side is infinite.
        """
        if method not in (None, "wald", "profile"):
            raise ValueError(f'method is {method!r}; use "wald" or "profile", or call bootstrap()')
        if method is None:
            return pd.DataFrame(self._coefficients.intervals(alpha), self._names, copy=True)
        intervals = wald_intervals if method == "wald" else profile.profile_intervals
        return pd.DataFrame(intervals(self._fit, alpha), self._names)

    def profile_corr(self, values: Sequence[float] | None = None) -> pd.DataFrame:
        """The MSE (``ssr / nobs``), or the deviance, with every correlation fixed at 0, 0.1, ... 1,
        or at ``values``."""
        return correlation.profile_corr(self._fit, values)
