"""The directions in which an optimum is free to move, which is where inference takes place.

Directions that do not change the fitted values are dropped: those the data cannot identify, and
those that lead off an edge of the model. So are directions that lead off the wall ``f = 0``.
"""

from typing import NamedTuple

import numpy as np

from mdstats.predictor import radicand
from mdstats._typing import Array
from mdstats.families.gaussian import squared_error
from mdstats.optimize.minima import Minimum
from mdstats.predictor.coordinates import finite_coordinates
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.newton import NEAR_WALL
from mdstats.optimize.objective import Objective, ScoreObjective
from mdstats.predictor.structure import Structure

_NO_EFFECT = 1e-13  # relative to the largest squared effect on the fitted values
_MOST_WALL_ROWS = 2000


class Tangent(NamedTuple):
    free: Array  # (coefficients, directions)
    dropped: Array  # (coefficients, directions) that leave the fitted values as they are
    curvature: Array  # of the loss along the free directions
    coefs: Array  # the optimum, put exactly on the wall if it belongs there
    loss: float
    rank: int  # of the free directions before the wall restricts them
    n_on_wall: int


def tangent(data: WhitenedData, sample: WhitenedData, best: Minimum) -> Tangent:
    objective = ScoreObjective(data, best.system.polynomial, best.structure.mixed)
    # The stored Hessian is stiffened along each score's length, so stay across those.
    allowed = np.eye(len(best.theta)) - objective.radial(best.theta[None])[0]
    allowed = allowed if best.held is None else allowed * ~best.held
    jacobian = objective.jacobian(best.theta[None])[0] @ allowed
    kept, dropped = split_directions(data, sample, best.coefs, jacobian)
    kept = allowed @ kept
    rank, coefs, loss, n_on_wall = kept.shape[1], best.coefs, best.loss, 0
    if best.lowest < NEAR_WALL:
        columns, n_on_wall = _wall_rows(data, best.coefs)
        if n_on_wall:
            normals = _f_and_gradient(data, best.coefs, columns)[1].T @ jacobian @ kept
            coefs, loss = _onto_wall(objective, best, kept, columns)
            kept = kept @ _null_space(normals)
        else:
            loss = _clipped_loss(data, coefs)
    curvature = kept.T @ best.hessian @ kept
    return Tangent(jacobian @ kept, jacobian @ dropped, curvature, coefs, loss, rank, n_on_wall)


def generic_directions(
    structure: Structure, data: WhitenedData, sample: WhitenedData
) -> tuple[Array, Array, int]:
    """A typical point of the model, the directions not identified there, and how many are."""
    system = finite_coordinates(structure)
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    size = system.size + data.form.n_inside - data.form.n_pairs + len(data.covariates)
    rng = np.random.default_rng(0)
    theta = rng.uniform(0.5, 1.0, size) * rng.choice([-1.0, 1.0], size)
    # Small intercepts put the vertex inside the data, where |line| differs from a line.
    for rows in system.rows:
        theta[rows.intercepts] *= 0.2
    coefs, jacobian = objective.coefficients(theta[None])[0], objective.jacobian(theta[None])[0]
    jacobian = jacobian - jacobian @ objective.radial(theta[None])[0]
    kept, dropped = split_directions(data, sample, coefs, jacobian)
    return coefs, jacobian @ dropped, kept.shape[1]


def split_directions(
    data: WhitenedData, sample: WhitenedData, coefs: Array, jacobian: Array
) -> tuple[Array, Array]:
    """Directions of the chart with an effect, scaled to unit effect, and those with none."""
    possible = np.linalg.matrix_rank(jacobian, 1e-7) if sample is not data else 0
    for part in (sample, data):
        effects = jacobian.T @ _effects(part, coefs) @ jacobian
        # Coordinates with a huge effect must not make the others look like nothing.
        shrink = 1 / np.sqrt(np.maximum(effects.diagonal(), 1.0))
        values, vectors = np.linalg.eigh(effects * np.outer(shrink, shrink))
        vectors *= shrink[:, None]
        kept = values > _NO_EFFECT * values.max(initial=0.0)
        if kept.sum() >= possible:
            break
    return vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept]


def _effects(data: WhitenedData, coefs: Array) -> Array:
    """The Jacobian's mean cross-product, rows scaled by ``2 sqrt(f)`` so that none is infinite."""
    total = np.zeros((len(coefs), len(coefs)))
    for block in data.blocks():
        f, gradient = _f_and_gradient(data, coefs, block.columns, block.products)
        if data.form.n_inside:
            gradient[data.form.n_inside :] = block.columns[data.form.first_covariate :]
            gradient[data.form.n_inside :] *= 2 * np.sqrt(np.abs(f))
        else:
            gradient = block.columns[data.form.first_covariate :]
        total += (gradient if block.weights is None else gradient * block.weights) @ gradient.T
    return total / data.n_rows


def _f_and_gradient(
    data: WhitenedData, coefs: Array, columns: Array, products: Array | None = None
) -> tuple[Array, Array]:
    f, inside = radicand.evaluate(data.form, coefs[None], columns, products)
    gradient = np.zeros((len(coefs), columns.shape[1]))
    gradient[: data.form.n_inside] = inside
    return f[0], gradient


def _wall_rows(data: WhitenedData, coefs: Array) -> tuple[Array, int]:
    """Columns of the rows that only the barrier keeps off the wall, and their count."""
    parts = []
    for block in data.blocks():
        f = radicand.evaluate(data.form, coefs[None], block.columns, block.products).value
        root = np.sqrt(f.clip(0))
        rest = block.outcome - radicand.add_covariates(
            data.form, coefs[None], block.columns, 0 * root
        )
        parts.append(block.columns[:, ((f < NEAR_WALL) & (rest <= 0.5 * root))[0]])
    columns = np.concatenate(parts, axis=1)
    inside = columns[: data.form.loadings.shape[1]]
    rows = np.unique(inside, axis=1, return_index=True)[1][:_MOST_WALL_ROWS]
    return columns[:, rows], columns.shape[1]


def _null_space(normals: Array) -> Array:
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals = (normals / np.maximum(lengths, 1e-300))[lengths[:, 0] > 1e-12]
    values, vectors = np.linalg.eigh(normals.T @ normals)
    return np.asarray(vectors[:, values < 1e-10])


def _onto_wall(
    objective: Objective, best: Minimum, free: Array, columns: Array
) -> tuple[Array, float]:
    """Close the gap that the barrier left, if that lowers the loss."""
    data, theta = objective.data, best.theta
    found = best.coefs, _clipped_loss(data, best.coefs)
    for _ in range(3):
        f, gradient = _f_and_gradient(data, objective.coefficients(theta[None])[0], columns)
        normals = gradient.T @ objective.jacobian(theta[None])[0] @ free
        # Where f cannot be negative it is a square at the wall, and Newton's step goes half way.
        step = np.linalg.lstsq(normals, f if objective.walled else 2 * f, rcond=1e-6)[0]
        theta = theta - free @ step
        coefs = objective.coefficients(theta[None])[0]
        loss = _clipped_loss(data, coefs)
        if loss < found[1]:
            found = coefs, loss
    return found


def _clipped_loss(data: WhitenedData, coefs: Array) -> float:
    total = 0.0
    for block in data.blocks():
        f = radicand.evaluate(data.form, coefs[None], block.columns, block.products).value
        fitted = radicand.add_covariates(data.form, coefs[None], block.columns, radicand.root(f))
        total += squared_error(block.outcome, fitted, block.weights)[0][0]
    return float(np.nan_to_num(total, nan=np.inf))
