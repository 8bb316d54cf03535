"""The Gaussian likelihood of any parameters, with the error variance at its best for them."""

from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.fitted import loglike
from mdstats.study import Study


def read_params(study: Study, params: Any) -> Array:
    """An array in the model's order, from a sequence, or by name from a dict or a Series."""
    names = study.names
    if isinstance(params, dict) or (isinstance(params, pd.Series) and names[0] in params.index):
        if missing := [name for name in names if name not in params]:
            raise ValueError(f"the parameters lack {missing[0]!r}; give all of {names}")
        params = [params[name] for name in names]
    values = np.asarray(params, dtype=float)
    if values.shape != (len(names),):
        raise ValueError(f"the model has {len(names)} parameters, not {values.size}: {names}")
    return values


def ssr(study: Study, params: Array) -> float:
    """Infinite outside the model: where ``f < 0`` at a row, or the correlations are impossible."""
    specification = study.specification
    if not np.isfinite(params).all():
        return np.inf
    if specification.estimated_pairs and (
        np.linalg.eigvalsh(specification.correlations(params))[0] < -1e-9
    ):
        return np.inf
    errors = study.design.endog - study.natural.surface(params).mean(study.design.columns)
    total = errors @ (errors if study.weights is None else errors * study.weights)
    return np.inf if np.isnan(total) else float(total)


def _row_terms(study: Study, errors: Array) -> tuple[Array, Array, float]:
    """Each row's weighted error and number of observations, and the error variance."""
    pulls = errors if study.weights is None else errors * study.weights
    counts = np.ones_like(errors) if study.counts is None else study.counts
    return pulls, counts, float(pulls @ errors) / study.totals.nobs


def loglike_rows(study: Study, params: Array) -> Array:
    total = ssr(study, params)
    if total == np.inf:
        return np.full(len(study.design.endog), -np.inf)
    errors = study.design.endog - study.natural.surface(params).mean(study.design.columns)
    pulls, counts, variance = _row_terms(study, errors)
    shares = pulls * errors / variance if variance else counts
    totals = study.totals
    level = (loglike(study, total) - 0.5 * totals.log_weights) / totals.nobs
    rows = counts * level + 0.5 * (counts - shares)
    if study.weights is not None and study.weight_kind == "precision":
        rows += 0.5 * np.log(study.weights)
    return np.asarray(rows)


def score_rows(study: Study, params: Array) -> Array:
    means, jacobian = study.natural.surface(params).gradient(study.design.columns)
    errors = study.design.endog - means
    pulls, counts, variance = _row_terms(study, errors)
    direct = jacobian * (pulls / variance)
    # The variance moves with the parameters too. These terms sum to 0.
    through_variance = np.outer(direct.sum(axis=1), counts - pulls * errors / variance)
    return np.asarray((direct + through_variance / study.totals.nobs).T)


def score(study: Study, params: Array) -> Array:
    total, gradient, _ = study.natural.derivatives(params)
    return np.asarray(-0.5 * study.totals.nobs * gradient / total)


def hessian(study: Study, params: Array) -> Array:
    total, gradient, curvature = study.natural.derivatives(params)
    relative = gradient / total
    return np.asarray(-0.5 * study.totals.nobs * (curvature / total - np.outer(relative, relative)))
