"""A U or a cap whose variable is a covariate too, so that its two arms have any slopes.

A bend at the very end of the data would only fit a few extreme rows, so the vertex is kept within
a range. The symmetric curve needs no such limit, and competes with its vertex anywhere.
"""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import regress
from mdstats.optimize.minima import Minimum, aic_point, descend
from mdstats.optimize.vees import fit_hyperbolas, scan, squares_at
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.coordinates import lopsided_coordinates
from mdstats.predictor.structure import Structure

_PLACES = np.linspace(0, 1, 9)  # of the vertex in its range
_WIDTHS = (0.08, 0.3, 1.0, 10.0)  # of the bend, in the score's standard deviations


def search_lopsided(structure: Structure, data: WhitenedData) -> list[Minimum]:
    """From the best V in each region, the best bend of each width, and the line."""
    assert structure.bend_range is not None
    (low, high), score = structure.bend_range, data.columns[0]
    vertices = scan(data, score, structure.bend_range).valleys(2)
    vertices = vertices if len(vertices) else np.array([(low + high) / 2])
    widths = np.zeros(len(vertices))
    if not structure.groups[0].constant:
        return _descend(structure, data, vertices, widths)
    places, sizes = (grid.ravel() for grid in np.meshgrid(low + (high - low) * _PLACES, _WIDTHS))
    fitted = fit_hyperbolas(data, score, places, sizes)
    curves = data.form.sign * fitted[:, :1] * np.hypot(sizes[:, None], score - places[:, None])
    losses = data.loss_at(next(data.blocks(0)), curves + fitted[:, 1:] @ data.covariates).loss
    best = losses.reshape(len(_WIDTHS), -1).argmin(axis=1) + len(_PLACES) * np.arange(len(_WIDTHS))
    line = np.append([0.5, 0, 0], regress(data.covariates, data.outcome, data.weights))
    found = descend(structure, data, lopsided_coordinates(structure), line[None], iterations=1)
    vertices, widths = np.append(vertices, places[best]), np.append(widths, sizes[best])
    return found + _descend(structure, data, vertices, widths, found[0].loss)


def better_vees(
    structure: Structure, data: WhitenedData, best: Minimum, within: float
) -> list[Minimum]:
    level = squares_at(data, best)
    vees = scan(data, data.columns[0], structure.bend_range)
    vertices = vees.valleys(2, level + within * aic_point(level, data))
    return _descend(structure, data, vertices, 0 * vertices, best.loss) if len(vertices) else []


def _descend(
    structure: Structure, data: WhitenedData, vertices: Array, widths: Array, best: float = np.inf
) -> list[Minimum]:
    assert structure.bend_range is not None
    low, high = structure.bend_range
    fitted = fit_hyperbolas(data, data.columns[0], vertices, widths)
    heights = fitted[:, 0] * widths
    fitted[:, 1] += data.form.sign * heights
    t = 1 / np.sqrt(1 + heights)
    shares = np.clip((vertices - low) / (high - low), 0, 1)
    rows = np.sqrt(t * fitted[:, 0] * [1 - shares, shares])
    theta = np.column_stack([t, *rows, fitted[:, 1:]])
    held = None if structure.groups[0].constant else np.arange(theta.shape[1]) == 0
    system = lopsided_coordinates(structure)
    return descend(structure, data, system, theta, held, best=best, sharp=widths == 0)


def without_trend(data: WhitenedData) -> WhitenedData:
    """The basis puts the variable's own covariate last."""
    return replace(data, columns=data.columns[:-1])


def with_trend_held(minimum: Minimum) -> Minimum:
    held = np.zeros(len(minimum.theta), dtype=bool) if minimum.held is None else minimum.held
    theta, coefs = np.append(minimum.theta, 0.0), np.append(minimum.coefs, 0.0)
    return replace(minimum, theta=theta, coefs=coefs, held=np.append(held, True))
