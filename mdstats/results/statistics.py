"""The numbers that describe a fit as a whole, as properties of the results."""

import numpy as np

from mdstats.fit.fitted import Fit
from mdstats.results.base import Results


class Statistics(Results):
    @property
    def nobs(self) -> float:
        """The fitted rows, or the sum of their frequency weights."""
        return self._fit.model.totals.nobs

    @property
    def n_events(self) -> float | None:
        """Successes, counts or failures; None for a continuous outcome."""
        return self._fit.model.totals.n_events

    @property
    def n_missing(self) -> int:
        """Rows dropped as incomplete."""
        return self._fit.model.totals.n_missing

    @property
    def df_model(self) -> float:
        """The parameters that the data identify, less one for the outcome's level."""
        return self._fit.df_model

    @property
    def df_resid(self) -> float:
        """``nobs`` less the parameters that the data identify."""
        return self._fit.df_resid

    @property
    def df_resid_inference(self) -> float:
        """The degrees of freedom of t tests, which clusters and survey designs lower."""
        return self._fit.errors.finite_df(self._fit.df_resid)

    @property
    def k_constant(self) -> int:
        """1 if the fit is measured against the outcome's mean, and 0 if against 0."""
        return int(self._fit.has_constant)

    @property
    def llf(self) -> float:
        """The log-likelihood, which is partial for a Cox model. NaN under sampling weights."""
        return self._fit.llf

    @property
    def llnull(self) -> float:
        """``llf`` with only a constant and the offset."""
        return self._statistics.llnull

    @property
    def aic(self) -> float:
        """``-2 llf`` plus 2 for each parameter, the dispersion aside, as in statsmodels."""
        return self._fit.aic

    @property
    def bic(self) -> float:
        """As ``aic``, with the log of ``nobs``, or of a Cox model's events, in place of 2."""
        return self._fit.bic

    @property
    def deviance(self) -> float:
        """What the fit minimises: ``ssr``, a GLM's deviance, or a Cox model's ``-2 llf``, less a
        constant if it has weights."""
        return self._fit.solution.deviance

    @property
    def null_deviance(self) -> float:
        """``deviance`` with only a constant and the offset."""
        return self._statistics.null_deviance

    @property
    def pearson_chi2(self) -> float:
        """The sum of the squared Pearson residuals. A Cox model has none."""
        self._require(not self._fit.model.specification.free_level, "pearson_chi2", "deviance")
        return self._statistics.pearson_chi2

    @property
    def scale(self) -> float:
        """The dispersion: ``pearson_chi2 / df_resid``, or 1 where the family fixes it."""
        return self._fit.scale

    @property
    def fvalue(self) -> float:
        """The test of no association: with axes, a regression on their columns and products."""
        return self._statistics.fvalue

    @property
    def f_pvalue(self) -> float:
        """The p-value of ``fvalue``."""
        return self._statistics.f_pvalue

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals. Least squares only."""
        return self._by_least_squares("ssr").solution.deviance

    @property
    def ess(self) -> float:
        """The total sum of squares less ``ssr``. Least squares only."""
        return self._by_least_squares("ess").tss - self.ssr

    @property
    def centered_tss(self) -> float:
        """The outcome's sum of squares about its mean. Least squares only."""
        return self._by_least_squares("centered_tss").model.totals.centered_tss

    @property
    def uncentered_tss(self) -> float:
        """The outcome's sum of squares about 0. Least squares only."""
        return self._by_least_squares("uncentered_tss").model.totals.uncentered_tss

    @property
    def rsquared(self) -> float:
        """The share of the total sum of squares that is explained. Least squares only."""
        return self._by_least_squares("rsquared").rsquared

    @property
    def rsquared_adj(self) -> float:
        """``rsquared``, adjusted for the number of parameters. Least squares only."""
        return self._by_least_squares("rsquared_adj").rsquared_adj

    @property
    def mse_resid(self) -> float:
        """``ssr / df_resid``. Least squares only."""
        return self._by_least_squares("mse_resid").scale

    @property
    def mse_model(self) -> float:
        """``ess / df_model``. Least squares only."""
        return self.ess / (self.df_model or np.nan)

    @property
    def mse_total(self) -> float:
        """The total sum of squares over ``df_model + df_resid``. Least squares only."""
        return self._by_least_squares("mse_total").tss / ((self.df_model + self.df_resid) or np.nan)

    def _by_least_squares(self, name: str) -> Fit:
        what = f"{name}, which belongs to least squares"
        return self._require(self._fit.model.least_squares, what, "deviance, null_deviance or aic")
