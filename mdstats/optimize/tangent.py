"""The directions in which an optimum is free to move, which is where inference takes place.

Directions that do not change the fitted values are dropped: those the data cannot identify, and
those that lead off an edge of the model. So are directions that lead off the wall.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import MANY_COLUMNS, cross, inverse_factor
from mdstats.optimize.minima import Minimum, tolerance
from mdstats.optimize.newton import NEAR_WALL, minimise
from mdstats.optimize.objective import Objective, ScoreObjective
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic, root
from mdstats.predictor.coordinates import finite_coordinates
from mdstats.predictor.quadratic import Form
from mdstats.predictor.structure import Structure

_NO_EFFECT = 1e-13  # relative to the largest squared effect on the fitted values
_LEVEL_ROUNDING = 100.0
_NO_MOVE = 1e-7  # of the coefficients, for a unit step
_ALONG_WALL = 1e-10  # a direction's squared part along the wall's unit normals
_OFF_WALL = 3e-4  # a barrier, in standard deviations of the noise
_SAME_NORMAL = 1e-6
_NO_CURVATURE = 1e-6  # of the loss, per row
_FEW_ROWS, _MOST_WALL_ROWS = 2000, 2000


class Tangent(NamedTuple):
    free: Array  # (coefficients, directions)
    dropped: Array  # (coefficients, directions) that leave the fitted values as they are
    curvature: Array | None  # of the loss along the free directions; none at a kink or the wall
    coefs: Array  # the optimum, put exactly on the wall if it belongs there
    loss: float
    rank: int  # of the free directions before the wall restricts them
    n_on_wall: int


def tangent(data: WhitenedData, best: Minimum, free_level: bool) -> Tangent:
    objective = ScoreObjective(data, best.system.polynomial, best.structure.mixed)

    def directions(at: Minimum) -> tuple[Array, Array, Array]:
        # The stored Hessian is stiffened along each score's length, so stay across those.
        allowed = np.eye(len(at.theta)) - objective.radial(at.theta[None])[0]
        allowed = allowed if at.restraints is None else allowed * ~at.restraints
        jacobian = objective.jacobian(at.theta[None])[0]
        jacobian = jacobian @ allowed if data.form.free.size else jacobian * allowed.diagonal()
        kept, dropped = split_directions(data.form, data.columns, at.coefs, jacobian, free_level)
        kept, dropped = (
            allowed @ each if data.form.free.size else each * allowed.diagonal()[:, None]
            for each in (kept, dropped)
        )
        return jacobian, _along_edge(kept, dropped, at.hessian, data.n_rows), dropped

    columns, n_on_wall = data.columns[:, :0], 0
    if best.lowest < NEAR_WALL:
        columns, n_on_wall = _wall_rows(data, best.coefs)
        best = _onto_wall(objective, best, directions(best)[1], columns)
    jacobian, kept, dropped = directions(best)
    rank = kept.shape[1]
    # A V's vertex can leave the row that it sits on, so it stays free.
    if n_on_wall and objective.walled:
        kept = kept @ _null_space(_radicand(data.form, best.coefs, columns)[1].T @ jacobian @ kept)
    hessian = kept.T @ best.hessian @ kept
    smooth = not n_on_wall and inverse_factor(hessian, 0.0) is not None
    free, curvature = jacobian @ kept, hessian if smooth else None
    return Tangent(free, jacobian @ dropped, curvature, best.coefs, best.loss, rank, n_on_wall)


def _along_edge(kept: Array, dropped: Array, hessian: Array, n_rows: int) -> Array:
    """Directions with the same effects that do not also lead off an edge.

    Leaving an edge changes no fitted value at first, but the loss curves up that way. Any share of
    that in a direction would pass for information, and make the errors too small.
    """
    values, vectors = np.linalg.eigh(dropped.T @ hessian @ dropped)
    steep = values > _NO_CURVATURE * n_rows
    off = dropped @ vectors[:, steep] / np.sqrt(values[steep])
    return np.asarray(kept - off @ (off.T @ hessian @ kept))


def generic_directions(
    structure: Structure, data: WhitenedData, free_level: bool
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
    kept, dropped = split_directions(data.form, data.columns, coefs, jacobian, free_level)
    return coefs, jacobian @ dropped, kept.shape[1]


def split_directions(
    form: Form, columns: Array, coefs: Array, jacobian: Array, free_level: bool
) -> tuple[Array, Array]:
    """Combinations of the columns of ``jacobian`` with an effect on the predictor, scaled to a unit
    effect, and those with none. A change of a ``free_level`` is no effect."""
    stride = columns.shape[1] // (_FEW_ROWS + 20 * len(coefs))
    possible = np.linalg.matrix_rank(jacobian, _NO_MOVE) - free_level if stride > 1 else 0
    for part in (columns[:, :: max(stride, 1)], columns):
        effects = _effects(form, part, coefs)
        # Coordinates with a huge effect must not make the others look like nothing.
        gram = jacobian.T @ effects @ jacobian
        if len(gram) > MANY_COLUMNS and not free_level and (split := _split_by_cholesky(gram)):
            return split
        shrink = 1 / np.sqrt(np.maximum(gram.diagonal(), 1.0))
        if free_level:
            level = effects[form.n_curve]
            gram -= np.outer(level @ jacobian, level @ jacobian) / level[form.n_curve]
        values, vectors = np.linalg.eigh(gram * np.outer(shrink, shrink))
        vectors *= shrink[:, None]
        # Taking out the level leaves more rounding behind.
        kept = values > _NO_EFFECT * max(values.max(initial=0.0), _LEVEL_ROUNDING * free_level)
        if kept.sum() >= possible:
            break
    return vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept]


def _split_by_cholesky(gram: Array) -> tuple[Array, Array] | None:
    """Enough where each coordinate either has no effect at all or has one of its own."""
    moves = gram.diagonal() > _NO_EFFECT * gram.diagonal().max()
    if (factor := inverse_factor(gram[moves][:, moves])) is None:
        return None
    kept = np.zeros((len(gram), len(factor)))
    kept[moves] = factor.T
    return kept, np.eye(len(gram))[:, ~moves]


def _effects(form: Form, columns: Array, coefs: Array) -> Array:
    """The Jacobian's mean cross-product, each row scaled so that none is infinite at the wall."""
    total = np.zeros((len(coefs), len(coefs)))
    for block in WhitenedData(form, columns, columns[0]).blocks():
        f, gradient = quadratic.evaluate(form, coefs[None], block.columns, block.products)
        own = root.from_length(
            form, coefs[None], f, np.sqrt(np.abs(root.radicand(form, coefs[None], f)))
        )
        rows = root.jacobian(form, block.columns, gradient, own.value, np.full_like(f, form.sign))[
            0
        ]
        if form.n_inside and own.length.any():  # a root that is 0 throughout has no wall
            rows[form.n_curve :] *= 2 * own.length
        total += cross(rows, None)
    return np.asarray(total / columns.shape[1])


def _radicand(form: Form, coefs: Array, columns: Array) -> tuple[Array, Array]:
    f = quadratic.evaluate(form, coefs[None], columns)
    gradient = np.zeros((len(coefs), columns.shape[1]))
    gradient[: form.n_curve] = root.radicand_gradient(form, coefs[None], *f)
    return root.radicand(form, coefs[None], f.value)[0], gradient


def _wall_rows(data: WhitenedData, coefs: Array) -> tuple[Array, int]:
    """Columns of the rows that only the softness keeps off the wall, and their count."""
    parts = []
    for block, _, own, eta in data.at_rows(coefs):
        loss = data.loss_at(block, eta)
        resisting = 0.5 * own.length * (1.0 if loss.second is None else loss.second)
        pushed = data.form.sign * loss.first >= resisting
        parts.append(block.columns[:, ((own.length**2 < NEAR_WALL) & pushed)[0]])
    columns = np.concatenate(parts, axis=1)
    inside = columns[: data.form.loadings.shape[1]]
    rows = np.unique(inside, axis=1, return_index=True)[1][:_MOST_WALL_ROWS]
    return columns[:, rows], columns.shape[1]


def _null_space(normals: Array) -> Array:
    lengths = np.linalg.norm(normals, axis=1)
    normals = normals[lengths > _ALONG_WALL] / lengths[lengths > _ALONG_WALL, None]
    values, vectors = np.linalg.eigh(normals.T @ normals)
    return np.asarray(vectors[:, values < _ALONG_WALL])


def _onto_wall(objective: Objective, best: Minimum, free: Array, columns: Array) -> Minimum:
    """Close the gap that the softness left at the rows ``columns``, if that lowers the loss."""
    data, theta = objective.data, best.theta
    best = replace(best, loss=_clipped_loss(data, best.coefs))
    ceiling = best.loss
    if objective.walled and columns.size:
        # Steps along the wall are too short to finish. A little way off it they are not.
        barrier = _OFF_WALL * float(np.sqrt(2 * best.loss / data.n_rows))
        ends = minimise(objective, theta[None], held=best.held, iterations=60, steady=barrier)
        theta, ceiling = ends.theta[0], ceiling + tolerance(ceiling, data)
    for _ in range(4 if columns.size else 0):
        gap, gradient = _radicand(data.form, objective.coefficients(theta[None])[0], columns)
        normals = gradient.T @ objective.jacobian(theta[None])[0] @ free
        # A radicand that cannot be negative is a square at 0, and Newton's step goes half way.
        step = np.linalg.lstsq(normals, gap if objective.walled else 2 * gap, rcond=_SAME_NORMAL)[0]
        theta = theta - free @ step
        coefs = objective.coefficients(theta[None])[0]
        loss = _clipped_loss(data, coefs)
        if loss < ceiling:
            best, ceiling = replace(best, theta=theta, coefs=coefs, loss=loss), loss
    return best


def _clipped_loss(data: WhitenedData, coefs: Array) -> float:
    total = 0.0
    for block, _, _, eta in data.at_rows(coefs, root.ROUNDING):
        total += np.inf if np.isnan(eta).any() else data.loss_at(block, eta).loss[0]
    return float(total)
