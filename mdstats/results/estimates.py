"""The estimates of a fit, their errors, and how they were found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mdstats.fit import covariance
from mdstats.inference import correlation, geometry, hypothesis, profile
from mdstats.inference.coefficients import wald_intervals
from mdstats.progress import may_be_slow
from mdstats.results.residuals import Residuals
from mdstats.results.statistics import Statistics
lazy from mdstats.report import notes


class Estimates(Statistics, Residuals):
    @property
    def params(self) -> pd.Series:
        """The estimates. At a limit, what each tends to, which may be infinite."""
        return self._by_parameter(self._fit.solution.limiting_params)

    @property
    def finite_params(self) -> pd.Series:
        """``params``, or at a limit a finite point far along the path to it."""
        return self._by_parameter(self._fit.solution.finite_params)

    @property
    def param_status(self) -> pd.Series:
        """For each parameter: "estimated", "limit", "boundary" or "not identified"."""
        return self._by_parameter(list(self._fit.solution.marks))

    @property
    def bse(self) -> pd.Series:
        """Standard errors; NaN where ``param_status`` is not "estimated"."""
        return self._by_parameter(self._fit.bse)

    @property
    def tvalues(self) -> pd.Series:
        """``params / bse``."""
        return self._by_parameter(self._fit.tvalues)

    @property
    @may_be_slow
    def pvalues(self) -> pd.Series:
        """For a parameter of 0: from profiles and tests of the axes for the curve, else Wald's."""
        return self._by_parameter(self._coefficients.pvalues())

    @property
    def HC0_se(self) -> pd.Series:
        """``bse`` as ``cov_type="HC0"`` gives it."""
        return self._bse_under("HC0")

    @property
    def HC1_se(self) -> pd.Series:
        """``bse`` as ``cov_type="HC1"`` gives it."""
        return self._bse_under("HC1")

    @property
    def HC2_se(self) -> pd.Series:
        """``bse`` as ``cov_type="HC2"`` gives it."""
        return self._bse_under("HC2")

    @property
    def HC3_se(self) -> pd.Series:
        """``bse`` as ``cov_type="HC3"`` gives it."""
        return self._bse_under("HC3")

    @property
    def cov_type(self) -> str:
        """The kind of covariance behind ``bse``."""
        return self._fit.errors.kind

    @property
    def cov_kwds(self) -> dict[str, Any]:
        """The covariance's settings, with its ``description``."""
        return covariance.keywords(self._fit.errors)

    @property
    def use_t(self) -> bool:
        """Whether tests are t and F, as against normal and chi-squared."""
        return self._fit.errors.use_t

    @property
    def kind(self) -> str:
        """One of "OLS", "GLM" and "Cox" or, with axes, "MDVLM" or "MDVLM-IA"."""
        return self._fit.model.kind

    @property
    def status(self) -> str:
        """Where the optimum lies: "interior", "boundary" or "limit"."""
        return self._fit.solution.edges.status

    @property
    def status_note(self) -> str:
        """What happened at a boundary or a limit, and what to try."""
        return notes.status_note(self._fit)

    @property
    def converged(self) -> bool:
        """Whether the optimum was reached."""
        return self._fit.solution.evidence.converged

    @property
    def mle_retvals(self) -> dict[str, Any]:
        """``converged``, where statsmodels keeps it."""
        return {"converged": self.converged}

    @property
    def proved_global(self) -> bool:
        """Whether the optimum is certain to be the global one."""
        return self._fit.solution.evidence.proved

    @property
    def n_starts(self) -> int:
        """How many starts the search used."""
        return self._fit.solution.evidence.n_starts

    @property
    def n_starts_agreeing(self) -> int:
        """How many of the starts ended at this optimum."""
        return self._fit.solution.evidence.n_agreeing

    @property
    def exact(self) -> bool:
        """Whether the residuals are 0 to rounding."""
        return self._fit.exact

    @property
    def metric(self) -> pd.DataFrame:
        """``G``, between the axes."""
        return geometry.metric(self._fit)

    @property
    def metric_tensor(self) -> pd.DataFrame:
        """``M`` over the axes' columns, with ``(dY)^2 = dX' M dX``."""
        return geometry.metric_tensor(self._fit)

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        """The nonrobust covariance over ``scale``, whatever ``cov_type`` is."""
        fit, information = self._fit, self._fit.solution.curvature
        classical = covariance.ErrorModel("nonrobust")
        if information is None or not covariance.is_inverse_hessian(classical, fit.model):
            eta, jacobian = fit.predictor.gradient(fit.model.design.columns)
            information = fit.model.family.information(eta, jacobian)
        sensitivity = fit.solution.sensitivity
        return self._by_pair(sensitivity @ covariance.inverse(information) @ sensitivity.T)

    def _by_pair(self, cov: Any) -> pd.DataFrame:
        regular = self._fit.regular
        cov = np.where(np.outer(regular, regular), cov, np.nan)
        return pd.DataFrame(cov, self._names, self._names)

    def _bse_under(self, cov_type: str) -> pd.Series:
        errors = covariance.read_error_model(self._fit.model, cov_type, None, None)
        return self._by_parameter(self._fit.with_errors(errors).bse)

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
        frame = self._by_pair(fit.cov_params)
        if column is None:
            return frame
        return (frame.loc if np.asarray(column).dtype.kind in "UO" else frame.iloc)[column, column]

    @may_be_slow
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
