"""Fit a model: by the global search, or with one of statsmodels' local optimisers."""

import warnings
from typing import Any

import numpy as np
from statsmodels.base.model import GenericLikelihoodModel, LikelihoodModel
from statsmodels.tools.sm_exceptions import ConvergenceWarning, PerfectSeparationWarning

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import warn
from mdstats.families.gaussian import Gaussian
from mdstats.families.links import fixed_dispersion
from mdstats.fit import likelihood
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit, make_fit
from mdstats.optimize import Solution, solution_at

# Tighter than statsmodels' defaults, which stop well short on this likelihood.
_OPTIMISERS: dict[str, dict[str, float]] = {
    "nm": {"xtol": 1e-8, "ftol": 1e-12, "maxfun": 100_000},
    "bfgs": {"gtol": 1e-8},
    "cg": {"gtol": 1e-8},
    "lbfgs": {"pgtol": 1e-8, "factr": 10.0},
}
_CLOSE_AIC = 0.01


@one_thread()
def estimate(
    model: BoundModel,
    errors: ErrorModel,
    start_params: Any = None,
    method: str | None = None,
    options: dict[str, Any] | None = None,
) -> Fit:
    if method is not None and method not in _OPTIMISERS:
        raise ValueError(
            f"method is {method!r}; leave it out for the global solver, "
            f"or use one of {', '.join(_OPTIMISERS)}"
        )
    start = None if start_params is None else likelihood.read_params(model, start_params)
    model.check_outcome()
    solution, found = model.optimum
    if method is not None:
        solution = _local(model, solution, start, method, options or {})
    elif (
        start is not None
        and _aic_gap(model, likelihood.deviance(model, start), solution) < -_CLOSE_AIC
    ):
        solution = _local(model, solution, start, "bfgs", {})
    elif separated := [model.names[position] for position in solution.edges.separated]:
        message = (
            f"separation: {', '.join(separated)} can grow without end, as some rows' outcomes are "
            "predicted perfectly, so there is no finite estimate; merge or drop rare levels, or "
            "leave out the term"
        )
        warn(message, PerfectSeparationWarning)
    elif not solution.evidence.converged:
        message = "the search stalled, so this fit may not be the optimum; try a simpler formula"
        warn(message, ConvergenceWarning)
    return make_fit(model, solution, errors, found)


def _height(model: BoundModel, deviance: float) -> float:
    """The log-likelihood, up to a constant."""
    family = model.family
    if isinstance(family, Gaussian):
        return family.loglike_of(deviance)
    if fixed_dispersion(family.kind):
        return -deviance / 2
    return -family.nobs / 2 * float(np.log(deviance))


def _aic_gap(model: BoundModel, deviance: float, best: Solution) -> float:
    return 2 * (_height(model, best.deviance) - _height(model, deviance))


def _local(
    model: BoundModel, best: Solution, start: Array | None, method: str, options: dict[str, Any]
) -> Solution:
    start = best.params if start is None else start
    first = likelihood.deviance(model, start)
    if first == np.inf:
        raise ValueError(
            "start_params lie outside the model, as f is negative at some rows or a correlation is "
            "impossible; make the imaginary axes smaller, or leave start_params out"
        )
    params = _optimise(model, start, first, method, options)
    deviance = likelihood.deviance(model, params)
    if deviance > first:
        params, deviance = start, first
    gap = _aic_gap(model, deviance, best)
    # Near an exact fit the likelihood has no top, and only the size of the residuals tells.
    reached = gap <= _CLOSE_AIC or deviance <= 1e-12 * model.totals.centered_tss
    if not reached:
        message = (
            f"method={method!r} stopped {gap:.3g} AIC points short of the optimum; "
            "leave method out to reach it"
        )
        warn(message, ConvergenceWarning)
    return solution_at(model.in_paper_terms, params, deviance, best, reached)


def _optimise(
    model: BoundModel, start: Array, first: float, method: str, options: dict[str, Any]
) -> Array:
    # Line searches back away from a bad finite value, but give up at an infinite one.
    def height(params: Array) -> float:
        deviance = likelihood.deviance(model, params)
        return _height(model, 10 * first if deviance == np.inf else deviance)

    def slope(params: Array) -> Array:
        inside = likelihood.deviance(model, params) < np.inf
        return (
            np.nan_to_num(likelihood.derivatives(model, params)[0])
            if inside
            else np.zeros_like(params)
        )

    generic = GenericLikelihoodModel(model.design.endog, loglike=height, score=slope)
    settings = {"maxiter": 20_000, "disp": False, **_OPTIMISERS[method], **options}
    # Whether it converged is judged against the global optimum, not by the optimiser's word.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        result = LikelihoodModel.fit(generic, start, method=method, skip_hessian=True, **settings)
    return np.asarray(result.params)
