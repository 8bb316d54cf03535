"""Fit a study: with the global solver, or with one of statsmodels' local optimisers."""

import warnings
from typing import Any

import numpy as np
from statsmodels.base.model import GenericLikelihoodModel, LikelihoodModel
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from mdstats import likelihood
from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.covariance import ErrorModel
from mdstats.fitted import Fit, loglike, make_fit
from mdstats.solver import Solution, solve
from mdstats.solver.elsewhere import solution_at
from mdstats.study import Study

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
    study: Study,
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
    start = None if start_params is None else likelihood.read_params(study, start_params)
    study.check_outcome()
    solution, found = solve(study.problem)
    if method is not None:
        solution = _local(study, solution, start, method, options or {})
    elif (
        start is not None and _aic_gap(study, likelihood.ssr(study, start), solution) < -_CLOSE_AIC
    ):
        solution = _local(study, solution, start, "bfgs", {})
    elif not solution.evidence.converged:
        message = "the search stalled, so this fit may not be the optimum; try a simpler formula"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return make_fit(study, solution, errors, found)


def _aic_gap(study: Study, ssr: float, best: Solution) -> float:
    return 2 * (loglike(study, best.ssr) - loglike(study, ssr))


def _local(
    study: Study, best: Solution, start: Array | None, method: str, options: dict[str, Any]
) -> Solution:
    start = best.params if start is None else start
    first = likelihood.ssr(study, start)
    if first == np.inf:
        raise ValueError(
            "start_params lie outside the model, as f is negative at some rows or a correlation is "
            "impossible; make the imaginary axes smaller, or leave start_params out"
        )
    params = _optimise(study, start, first, method, options)
    ssr = likelihood.ssr(study, params)
    if ssr > first:
        params, ssr = start, first
    gap = _aic_gap(study, ssr, best)
    # Near an exact fit the likelihood has no top, and only the size of the residuals tells.
    reached = gap <= _CLOSE_AIC or ssr <= 1e-12 * study.totals.centered_tss
    if not reached:
        message = (
            f"method={method!r} stopped {gap:.3g} AIC points short of the optimum; "
            "leave method out to reach it"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return solution_at(study.natural, params, ssr, best, reached)


def _optimise(
    study: Study, start: Array, first: float, method: str, options: dict[str, Any]
) -> Array:
    # Line searches back away from a bad finite value, but give up at an infinite one.
    def height(params: Array) -> float:
        ssr = likelihood.ssr(study, params)
        return loglike(study, 10 * first if ssr == np.inf else ssr)

    def slope(params: Array) -> Array:
        inside = likelihood.ssr(study, params) < np.inf
        return np.nan_to_num(likelihood.score(study, params)) if inside else np.zeros_like(params)

    model = GenericLikelihoodModel(study.design.endog, loglike=height, score=slope)
    settings = {"maxiter": 20_000, "disp": False, **_OPTIMISERS[method], **options}
    # Whether it converged is judged against the global optimum, not by the optimiser's word.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        result = LikelihoodModel.fit(model, start, method=method, skip_hessian=True, **settings)
    return np.asarray(result.params)
