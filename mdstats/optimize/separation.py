"""Directions along which a likelihood is flat although they change the predictor.

Either the estimate has run away to fit some rows' outcomes exactly, which is separation, or the
likelihood never depended on that direction, as Cox's does not on what is constant within strata.
"""

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import cross
from mdstats.optimize.minima import precision
from mdstats.optimize.problem import Problem
from mdstats.predictor import root
from mdstats.predictor.fitted import Predictor

_SUSPECT = 1e-2  # a curvature per row, along a direction of unit effect
_LARGE_ERROR, _HUGE_ERROR = 100.0, 1e3  # standard errors of the predictor at some row
_LIVE = 1e-3  # of the mean weight: a row that the fit has not yet written off
_SHORTEST_ROOT = 0.1  # of the root's mean length
_NO_ROOT = 1e-6  # a mean length, of which 1 is typical
_WIDEST = -np.log(np.finfo(float).eps)  # a range of log odds, past which a row weighs nothing
_FURTHER = 1.2  # times a predictor
_IGNORED = 1e-9  # the information at a flat predictor, relative to that of the rows


def runaway_directions(
    problem: Problem, predictor: Predictor, curvature: Array | None, converged: bool
) -> tuple[Array, Array, Array]:
    """The separated and the ignored directions of the coefficients, and the combinations of the
    free directions that are not ignored."""
    data, free = problem.data, predictor.free
    nothing = free[:, :0], free[:, :0], np.eye(free.shape[1])
    if data.exact is None or not free.size:
        return nothing
    family = data.exact.family
    if (
        converged
        and curvature is not None
        and np.linalg.eigvalsh(curvature)[0] > _SUSPECT * data.n_rows
    ):
        return nothing
    if family.rowwise and family.one_sided() is None:
        return nothing
    blocks = list(data.at_rows(predictor.coefs))
    eta = problem.offset + problem.scale * np.concatenate([part[3][0] for part in blocks])
    length = np.mean([own.length.mean() for _, _, own, _ in blocks])
    if family.rowwise and length < _NO_ROOT and np.abs(eta).max() < _WIDEST / 2:
        return nothing  # a flat curve's slopes are only rounding, and no row has run away
    # A row at the wall has an endless slope, which would pass for a runaway's.
    shortest = _SHORTEST_ROOT * length
    slopes = [
        root.jacobian(
            data.form,
            block.columns,
            f.gradient,
            own.value,
            root.slope(data.form, np.maximum(own.length, shortest)),
        )[0]
        for block, f, own, _ in blocks
    ]
    columns = free.T @ np.concatenate(slopes, axis=1)
    weight = 1.0 if family.weights is None or family.counts is not None else family.weights.mean()
    values, vectors = np.linalg.eigh(family.information(eta, columns) / weight)
    effects = vectors.T @ columns
    # A search that stops early leaves more curvature, about as much as the loss that it left.
    left = precision(data) * family.deviance(eta) / weight
    peaks = np.square(effects).max(axis=1)
    flat = values < peaks * max((_HUGE_ERROR if converged else _LARGE_ERROR) ** -2, 3 * left)
    if family.rowwise:
        # A curve that only dives at far rows is known from the others, which a runaway is not.
        weights = family.working(eta).weights
        assert weights is not None
        live = np.square(effects) @ (weights * (weights > _LIVE * weights.mean())) / weight
        flat |= (values < peaks * _LARGE_ERROR**-2) & (live < values / 2)
    if np.ptp(eta) > _WIDEST:  # it may have run until its arithmetic gave out
        flat[0] |= not converged or family.deviance(_FURTHER * eta) == np.inf
    if not flat.any():
        return nothing
    level = np.full_like(eta, np.median(eta))
    values, turn = np.linalg.eigh(family.information(level, effects[flat]))
    ignored = values < _IGNORED * np.trace(cross(effects[flat], family.working(level).weights))
    turned = vectors[:, flat] @ turn
    others = np.concatenate([vectors[:, ~flat], turned[:, ~ignored]], axis=1)
    runaway = turned[:, ~ignored]
    sizes = np.sqrt(np.square(turn[:, ~ignored].T @ effects[flat]).mean(axis=1))
    return free @ (runaway / sizes), free @ turned[:, ignored], others
