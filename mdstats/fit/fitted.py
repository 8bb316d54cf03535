"""A fitted model as a plain value, which every later stage reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.families.gaussian import Gaussian, rounding_ssr
from mdstats.families.links import fixed_dispersion
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.lookalike import find_lookalikes
from mdstats.optimize import Search, Solution, widened
from mdstats.predictor.edges import ESTIMATED
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Lookalikes, hedged


class Kept(NamedTuple):
    """What is worked out from the rows on demand, and so must be kept when they are not."""

    llf: float
    scale: float
    off_edges: Fit | None  # None if that is the fit itself
    robust_cov: Array | None
    lookalikes: Lookalikes | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    model: BoundModel
    solution: Solution
    errors: ErrorModel
    cov: Array  # along the predictor's free directions
    found: Search | None = None
    n_compared: int = 1  # models that this one was selected from
    kept: Kept | None = None

    @property
    def predictor(self) -> Predictor:
        return self.solution.predictor

    @cached_property
    def optimum(self) -> Search:
        """Where refits start from. A saved fit does not hold it, and finds it again."""
        return self.found or self.model.optimum[1]

    @cached_property
    def for_effects(self) -> Fit:
        """The fit that bands, contrasts and marginal effects take their errors from: `off_edges`,
        with directions to the sharper and rounder turns that the data cannot rule out."""
        fit = self.off_edges
        if self.lookalikes is None:
            return fit
        predictor = hedged(fit.predictor, self.lookalikes)
        return replace(fit, solution=replace(fit.solution, predictor=predictor))

    @cached_property
    def lookalikes(self) -> Lookalikes | None:
        if self.kept is not None:
            return self.kept.lookalikes
        if not self._has_uncertain_curve:
            return None
        fit, model = self.off_edges, self.model
        return find_lookalikes(fit.predictor, fit.cov, model.family, model.design.columns)

    @property
    def _has_uncertain_curve(self) -> bool:
        return bool(self.model.layout.axes) and not (self.exact or self.solution.edges.separated)

    @cached_property
    def off_edges(self) -> Fit:
        """With directions that lead off the model's edges too, since the truth need not lie on
        them, and errors that are robust unless the user named others. Its parameters have none."""
        if self.kept is not None:
            return self.kept.off_edges or self
        if not self._has_uncertain_curve:
            return self
        errors = covariance.for_effects(self.errors)
        solution = widened(self.solution, self.model.design.columns, self.model.counts)
        if errors is self.errors and solution is self.solution:
            return self
        return make_fit(self.model, solution, errors, self.found)

    @cached_property
    def robust_cov(self) -> Array | None:
        """``cov`` under the errors of effects, if those are of another kind."""
        if self.kept is not None:
            return self.kept.robust_cov
        robust = self.off_edges
        if robust.errors.kind == self.errors.kind:
            return None
        same = robust.solution is self.solution
        return (robust if same else make_fit(self.model, self.solution, robust.errors)).cov

    @property
    def df_resid(self) -> float:
        return self.model.totals.nobs - self.solution.rank

    @property
    def df_tests(self) -> float:
        return self.errors.df(self.df_resid)

    @cached_property
    def scale(self) -> float:
        """The dispersion."""
        return _dispersion(self.model, self.solution) if self.kept is None else self.kept.scale

    @property
    def has_constant(self) -> bool:
        """Whether the fit is measured against the outcome's mean rather than against 0."""
        return bool(self.model.layout.axes) or self.predictor.basis.covariates.spans_constant

    @property
    def tss(self) -> float:
        totals = self.model.totals
        return totals.centered_tss if self.has_constant else totals.uncentered_tss

    @property
    def exact(self) -> bool:
        totals = self.model.totals
        floor = rounding_ssr(totals.centered_tss, totals.uncentered_tss)
        return self.model.least_squares and self.solution.deviance <= floor

    @cached_property
    def llf(self) -> float:
        """NaN under sampling weights, which have no likelihood."""
        if self.kept is not None:
            return self.kept.llf
        family = self.model.family
        if family.weight_kind == "sampling":
            return np.nan
        if isinstance(family, Gaussian):
            return family.loglike_of(self.solution.deviance)
        return family.loglike(self.eta, self.df_resid)

    @property
    def aic(self) -> float:
        return -2 * self.llf + 2 * self.solution.rank

    @property
    def bic(self) -> float:
        """A Cox model's information grows with its events, so those count, as in R."""
        totals = self.model.totals
        size = totals.n_events if self.model.specification.free_level else None
        return -2 * self.llf + float(np.log(size or totals.nobs)) * self.solution.rank

    @property
    def df_model(self) -> float:
        counted = self.has_constant and not self.model.specification.free_level
        return float(self.solution.rank - counted)

    @property
    def rsquared(self) -> float:
        return 1 - self.solution.deviance / (self.tss or np.nan)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.df_model + self.df_resid) / (self.df_resid or np.nan)

    @cached_property
    def regular(self) -> Array:
        return np.array(self.solution.marks, dtype=object) == ESTIMATED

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
    def eta(self) -> Array:
        """The predictor at the fitted rows, without the offset."""
        return self.predictor.eta(self.model.design.columns)

    @cached_property
    def fitted(self) -> Array:
        offset = self.model.family.offset
        return self.model.link.mean(self.eta if offset is None else self.eta + offset)

    @cached_property
    def residuals(self) -> Array:
        return self.model.family.residuals(self.eta, "response")

    def with_errors(self, errors: ErrorModel) -> Fit:
        return replace(
            make_fit(self.model, self.solution, errors, self.found), n_compared=self.n_compared
        )

    def without_data(self) -> Fit:
        model = self.model.without_data()

        def bare(fit: Fit, *parts: Any) -> Fit:
            kept = Kept(self.llf, self.scale, *parts)
            return replace(
                fit, model=model, errors=fit.errors.without_data(), found=None, kept=kept
            )

        off_edges = None if self.off_edges is self else bare(self.off_edges, None, None)
        return bare(self, off_edges, self.robust_cov, self.lookalikes)


def standard_errors(variances: Array) -> Array:
    """NaN for a negative variance, which two-way clustering can give."""
    return np.sqrt(np.where(variances < 0, np.nan, variances))


def _dispersion(model: BoundModel, solution: Solution) -> float:
    df_resid = model.totals.nobs - solution.rank
    if model.least_squares:
        return solution.deviance / (df_resid or np.nan)
    if fixed_dispersion(model.family_kind):
        return 1.0
    return model.family.dispersion(solution.predictor.eta(model.design.columns), df_resid)


@one_thread()
def make_fit(
    model: BoundModel, solution: Solution, errors: ErrorModel, found: Search | None = None
) -> Fit:
    if covariance.is_inverse_hessian(errors, model) and solution.curvature is not None:
        cov = _dispersion(model, solution) * covariance.inverse(solution.curvature)
    else:
        eta, jacobian = solution.predictor.gradient(model.design.columns)
        errors = covariance.with_effective_df(errors, model, jacobian)
        df_resid = model.totals.nobs - solution.rank
        reported = solution.sensitivity[solution.sensitivity.any(axis=1)]
        cov = covariance.estimate(
            errors, model.family, eta, jacobian, df_resid, reported if len(reported) else None
        )
    return Fit(model, solution, errors, cov, found)
