"""The likelihood of any parameters. Least squares has the error variance at its best for them."""

from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.families.gaussian import Gaussian, rounding_ssr
from mdstats.fit.bound_model import BoundModel

_INDEFINITE = 1e-9  # an eigenvalue of the correlations this far below 0 is more than rounding


def read_params(model: BoundModel, params: Any) -> Array:
    """An array in the model's order, from a sequence, or by name from a dict or a Series."""
    names = model.names
    if isinstance(params, dict) or (isinstance(params, pd.Series) and names[0] in params.index):
        if missing := [name for name in names if name not in params]:
            raise ValueError(f"the parameters lack {missing[0]!r}; give all of {names}")
        params = [params[name] for name in names]
    values = np.asarray(params, dtype=float)
    if values.shape != (len(names),):
        raise ValueError(f"the model has {len(names)} parameters, not {values.size}: {names}")
    return values


def _eta(model: BoundModel, params: Array) -> Array | None:
    """None outside the model: where ``f < 0`` at a row, or the correlations are impossible."""
    specification = model.specification
    if not np.isfinite(params).all():
        return None
    if specification.estimated_pairs and (
        np.linalg.eigvalsh(specification.correlations(params))[0] < -_INDEFINITE
    ):
        return None
    eta = model.in_paper_terms.predictor(params).eta(model.design.columns)
    return None if np.isnan(eta).any() else eta


def _df_resid(model: BoundModel) -> float:
    """What the dispersion in the likelihood is divided by."""
    return model.totals.nobs - (0 if model.least_squares else len(model.names))


def deviance(model: BoundModel, params: Array) -> float:
    eta = _eta(model, params)
    return np.inf if eta is None else model.family.deviance(eta)


def loglike(model: BoundModel, params: Array) -> float:
    eta = _eta(model, params)
    return -np.inf if eta is None else model.family.loglike(eta, _df_resid(model))


def loglike_rows(model: BoundModel, params: Array) -> Array:
    eta, family = _eta(model, params), model.family
    if eta is None:
        return np.full(len(family.outcome), -np.inf)
    dispersion = family.dispersion(eta, _df_resid(model))
    if isinstance(family, Gaussian):
        dispersion = max(dispersion, rounding_ssr(*family.sums_of_squares) / family.nobs)
    return family.loglike_rows(eta, dispersion)


def score_rows(model: BoundModel, params: Array) -> Array:
    family = model.family
    eta, jacobian = model.in_paper_terms.predictor(params).gradient(model.design.columns)
    dispersion = family.dispersion(eta, _df_resid(model))
    scores = family.row_scores(eta, jacobian) / dispersion
    if model.least_squares:
        # The variance moves with the parameters too. These terms sum to 0.
        squares = np.square(family.residuals(eta, "response")) / dispersion
        squares *= 1.0 if family.weights is None else family.weights
        shares = ((1.0 if family.counts is None else family.counts) - squares) / family.nobs
        scores += np.outer(scores.sum(axis=1), shares)
    return np.asarray(scores.T)


def derivatives(model: BoundModel, params: Array) -> tuple[Array, Array]:
    """The score and the Hessian."""
    total, gradient, curvature = model.in_paper_terms.derivatives(params)
    if model.least_squares:
        dispersion = total / model.totals.nobs
        curvature = curvature - np.outer(gradient, gradient) / total
    else:
        eta = _eta(model, params)
        dispersion = np.nan if eta is None else model.family.dispersion(eta, _df_resid(model))
    return -0.5 * gradient / dispersion, -0.5 * curvature / dispersion
