"""Starts for a lone real axis that passes through 0 inside the data, making a V.

The root has a kink there, and beside an imaginary axis a band where ``f`` is negative, so the
vertex cannot slide past a row: each gap between rows has its own minimum. The gaps are scanned by
regression on ``|score - vertex|``, and the most promising become starts.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.predictor import coordinates
from mdstats.optimize.minima import MOST_ROUNDS, Minimum, descend, ranked, tolerance
from mdstats.predictor.coordinates import Coordinates
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.newton import minimise
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.starts import starts_near, made_feasible, quadratic_guesses
from mdstats.predictor.structure import Structure

_SCANNED, _KEPT = 16, 8
# How much worse than the best fit a plain V may be: imaginary axes can make up more.
_MARGIN, _MIXED_MARGIN = 1.1, 1.5


def crossed(
    structure: Structure, data: WhitenedData, best: Minimum, rng: Generator
) -> list[Minimum]:
    """Try the real axis as a V, moving on from gap to gap for as long as that helps."""
    if not structure.can_cross:
        return []
    system = coordinates.finite_coordinates(structure)
    found: list[Minimum] = []
    turning = structure.widths[0] > 1
    others = list(quadratic_guesses(structure, data, 3, rng)) if turning else []
    for _ in range(MOST_ROUNDS):
        theta = _starts(structure, data, best, others, rng)
        if not len(theta):
            break
        found += descend(structure, data, system, theta, best=best.loss)
        leader = ranked(found, data)[0]
        if leader.loss >= best.loss - tolerance(best.loss, data):
            break
        best, others = leader, []
    return found


def _starts(
    structure: Structure, data: WhitenedData, best: Minimum, others: list[Array], rng: Generator
) -> Array:
    """Along the real axis's direction in ``best``, and the best one reached from ``others``."""
    system = coordinates.finite_coordinates(structure)
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    template = starts_near(structure, system, best.coefs[None], rng)[0]
    imaginary = system.imaginary_mask(len(template))
    ceiling = best.loss * (_MIXED_MARGIN if structure.mixed else _MARGIN)

    def along(*sources: Array) -> Array:
        return np.concatenate(
            [_vees(structure, data, system, c, template, ceiling) for c in sources]
        )

    theta = along(best.coefs, *others)
    if others and structure.mixed and len(theta):
        # Without the imaginary axes there is no wall, and the V can turn to its best direction.
        free = replace(objective, walled=False)
        ends = minimise(free, theta[::3] * ~imaginary, held=imaginary, rivals=True, precision=1e-6)
        theta = along(best.coefs, free.coefficients(ends.theta)[ends.loss.argmin()])
    return made_feasible(objective, theta, imaginary, 0.5, 0.0) if len(theta) else theta


def _vees(
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    coefs: Array,
    template: Array,
    ceiling: float,
) -> Array:
    """Copies of ``template``, a point of the finite system, with the real axis turned into a V.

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
    rows = system.rows[0]
    theta[:, rows.slopes] *= 0.1
    theta[:, rows.slopes[0]] = slopes[order]
    theta[:, rows.intercepts[0]] = -slopes[order] * middles[gaps[order]]
    theta[:, system.size :] = coefs[form.n_pairs :]
    theta[:, theta.shape[1] - len(data.covariates) :] = covariates[order]
    return theta


def _fit_vees(data: WhitenedData, vees: Array) -> tuple[Array, Array, Array]:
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
