"""Starts for a lone real axis that passes through 0 inside the data, making a V.

The root has a kink there, and beside an imaginary axis a band where ``f`` is negative, so the
vertex cannot slide past a row: each gap between rows has its own minimum. The gaps are scanned by
regression on ``|score - vertex|``, and the most promising become starts.
"""

import numpy as np

from mdstats._typing import Array
from mdstats.solver.charts import Chart
from mdstats.solver.data import Data
from mdstats.solver.structure import Structure

_SCANNED, _KEPT = 16, 8


def can_cross(structure: Structure) -> bool:
    real = structure.groups[0]
    return real.size == real.n_intercepts == 1


def crossing_starts(
    structure: Structure, data: Data, chart: Chart, coefs: Array, template: Array, ceiling: float
) -> Array:
    """Copies of ``template``, a point of the finite chart, with the real axis turned into a V.

    The axis keeps its direction in ``coefs``. Only a V with a loss under ``ceiling`` is kept.
    """
    form = data.form
    score = form.loading_matrix(coefs[None])[0, 1] @ data.columns[: form.loadings.shape[1]]
    values = np.unique(score)
    if len(values) < 3:
        return np.empty((0, len(template)))
    middles, widths = (values[1:] + values[:-1]) / 2, np.diff(values)
    matrix = form.matrix(coefs)
    vertex = -matrix[0, 1] / max(matrix[1, 1], 1e-12)
    spread = np.linspace(0, len(middles) - 1, _SCANNED).astype(int)
    gaps = np.union1d(spread, np.argsort(-widths)[:_SCANNED])
    losses, slopes, covariates = _fit_vees(data, np.abs(score - middles[gaps, None]))
    if losses.min() < ceiling:
        for centre in (vertex, middles[gaps[losses.argmin()]]):
            gaps = np.union1d(gaps, np.argsort(np.abs(middles - centre))[:_SCANNED])
        losses, slopes, covariates = _fit_vees(data, np.abs(score - middles[gaps, None]))
    order = np.argsort(losses)
    order = order[losses[order] < ceiling]
    if structure.mixed and len(order) > _KEPT:
        # A wide gap leaves the imaginary axes more room, which the plain V does not show.
        rest = order[_KEPT // 2 :]
        merit = widths[gaps[rest]] / (losses[rest] - losses[order[0]] + 1e-3 * losses[rest])
        order = np.concatenate([order[: _KEPT // 2], rest[np.argsort(-merit)]])
    order = order[:_KEPT]
    theta = np.repeat(template[None], len(order), axis=0)
    rows = chart.rows[0]
    theta[:, rows.slopes] *= 0.1
    theta[:, rows.slopes[0]] = slopes[order]
    theta[:, rows.intercepts[0]] = -slopes[order] * middles[gaps[order]]
    theta[:, chart.size :] = coefs[form.n_pairs :]
    theta[:, theta.shape[1] - len(data.covariates) :] = covariates[order]
    return theta


def _fit_vees(data: Data, vees: Array) -> tuple[Array, Array, Array]:
    """Loss, slope and covariate coefficients of each V. The covariates are orthonormal."""
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    project = (data.covariates * weights).T / data.n_rows
    vee_parts, outcome_part = vees @ project, data.outcome @ project
    rest = data.outcome - outcome_part @ data.covariates
    squares = (vees * vees) @ weights - data.n_rows * (vee_parts * vee_parts).sum(axis=1)
    products = np.maximum(vees @ (rest * weights), 0.0)
    slopes = products / np.maximum(squares, 1e-9)
    losses = np.where(slopes > 0, 0.5 * ((rest * rest) @ weights - slopes * products), np.inf)
    return losses, slopes, outcome_part - slopes[:, None] * vee_parts
