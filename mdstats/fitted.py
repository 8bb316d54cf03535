"""A fitted model as a plain value, which every later stage reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdstats import covariance
from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.covariance import ErrorModel
from mdstats.loss import gaussian_loglike
from mdstats.solver import Solution, solve
from mdstats.solver.edges import ESTIMATED
from mdstats.solver.intercept import Scaled
from mdstats.solver.surface import Surface
from mdstats.study import Study


@dataclass(frozen=True, eq=False)
class Fit:
    study: Study
    solution: Solution
    errors: ErrorModel
    cov: Array  # along the surface's free directions
    found: Scaled | None = None
    n_compared: int = 1  # models that this one was selected from

    @property
    def surface(self) -> Surface:
        return self.solution.surface

    @cached_property
    def optimum(self) -> Scaled:
        """Where refits start from. A saved fit does not hold it, and finds it again."""
        return self.found or solve(self.study.problem)[1]

    @property
    def df_resid(self) -> float:
        return self.study.totals.nobs - self.solution.rank

    @property
    def df_tests(self) -> float:
        return self.errors.df(self.df_resid)

    @property
    def scale(self) -> float:
        return _error_variance(self.study, self.solution)

    @property
    def has_constant(self) -> bool:
        """Whether the fit is measured against the outcome's mean rather than against 0."""
        return bool(self.study.layout.axes) or self.surface.basis.covariates.spans_constant

    @property
    def tss(self) -> float:
        totals = self.study.totals
        return totals.centered_tss if self.has_constant else totals.uncentered_tss

    @property
    def exact(self) -> bool:
        totals = self.study.totals
        return self.solution.ssr <= rounding_ssr(totals.centered_tss, totals.uncentered_tss)

    @property
    def llf(self) -> float:
        """NaN under sampling weights, which have no likelihood."""
        if self.study.weight_kind == "sampling":
            return np.nan
        return loglike(self.study, self.solution.ssr)

    @property
    def aic(self) -> float:
        return -2 * self.llf + 2 * self.solution.rank

    @property
    def bic(self) -> float:
        return -2 * self.llf + float(np.log(self.study.totals.nobs)) * self.solution.rank

    @property
    def df_model(self) -> float:
        return float(self.solution.rank - self.has_constant)

    @property
    def rsquared(self) -> float:
        return 1 - self.solution.ssr / (self.tss or np.nan)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.df_model + self.df_resid) / (self.df_resid or np.nan)

    @cached_property
    def regular(self) -> Array:
        return np.array(self.solution.marks) == ESTIMATED

    @cached_property
    def cov_params(self) -> Array:
        """With zeros for the parameters that are not ``regular``."""
        sensitivity = self.solution.sensitivity
        return np.asarray(sensitivity @ self.cov @ sensitivity.T)

    @cached_property
    def bse(self) -> Array:
        return np.where(self.regular, standard_errors(self.cov_params.diagonal()), np.nan)

    @property
    def tvalues(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.solution.params / self.bse)

    @cached_property
    def fitted(self) -> Array:
        return self.surface.mean(self.study.design.columns)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.study.design.endog - self.fitted)

    def with_errors(self, errors: ErrorModel) -> "Fit":
        return replace(
            make_fit(self.study, self.solution, errors, self.found), n_compared=self.n_compared
        )

    def without_data(self) -> "Fit":
        errors = replace(self.errors, groups=())
        return replace(self, study=self.study.without_data(), errors=errors, found=None)


def standard_errors(variances: Array) -> Array:
    """NaN for a negative variance, which two-way clustering can give."""
    return np.sqrt(np.where(variances < 0, np.nan, variances))


def rounding_ssr(centered_tss: float, uncentered_tss: float) -> float:
    """A sum of squares this small is rounding error: the fit is exact."""
    return 1e-18 * centered_tss + 1e-28 * uncentered_tss + 1e-300


def loglike(study: Study, ssr: float) -> float:
    """Exact fits all get the same finite value, so that the simplest of them ranks first."""
    totals = study.totals
    floor = rounding_ssr(totals.centered_tss, totals.uncentered_tss)
    return gaussian_loglike(max(ssr, floor), totals.nobs, totals.log_weights)


def _error_variance(study: Study, solution: Solution) -> float:
    return solution.ssr / ((study.totals.nobs - solution.rank) or np.nan)


@one_thread()
def make_fit(
    study: Study, solution: Solution, errors: ErrorModel, found: Scaled | None = None
) -> Fit:
    if errors.kind == "nonrobust":
        cov = _error_variance(study, solution) * covariance.inverse(solution.curvature)
    else:
        means, jacobian = solution.surface.gradient(study.design.columns)
        residuals, df_resid = study.design.endog - means, study.totals.nobs - solution.rank
        errors = covariance.with_effective_df(errors, study, jacobian)
        cov = covariance.estimate(errors, study, jacobian, residuals, df_resid)
    return Fit(study, solution, errors, cov, found)
