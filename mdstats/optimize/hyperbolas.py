"""The search for one real axis of one column beside an outer intercept: a U or a cap.

Given its vertex and the width of its bend, the curve is a linear regression. So those two are
scanned, the V's gaps exactly, and each valley of the scan gives a start.

If the column is a covariate too, the curve is lopsided. A bend at the very end of the data would
then only fit a few extreme rows, so the vertex is kept within a range. The symmetric curve needs no
such limit, and competes with its vertex anywhere.
"""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.families.gaussian import squared_error
from mdstats.least_squares import regress
from mdstats.optimize.minima import Minimum, aic_point, descend, tolerance
from mdstats.optimize.scans import (
    MOST_STARTS,
    ceiling,
    contenders,
    fit_curves,
    hyperbolas,
    is_valley,
    predicted,
)
from mdstats.optimize.valleys import Valleys
from mdstats.optimize.vees import scan, squares_at
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.coordinates import vertex_coordinates
from mdstats.predictor.structure import Structure, shared

_WIDTHS = np.array([0.02, 0.08, 0.25, 0.7, 2.0, 8.0])  # in the score's standard deviations
_SHARES = np.array([0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 13), 0.975, 0.99, 0.998])
_BEYOND = np.array([0.0, 0.02, 0.1, 0.5])  # ranges of the data
_OUTSIDE = 0.5  # ranges beyond the data, at which a V is put to be the line
_STEPS = 20  # a start that takes more is settling into a kink, which the scan has found
_LEVEL = 1e-9  # a slope on the whitened scale
_BENT_AIC = 1e-3  # a cell that gains less than this on the line is the line


def applies(structure: Structure) -> bool:
    return (
        structure.raised
        and structure.widths == (1,)
        and structure.can_cross
        and not structure.mixed
    )


def search_hyperbolas(structure: Structure, data: WhitenedData, visited: Valleys) -> list[Minimum]:
    found = _search(structure, data, visited, visited.least)
    if structure.bend_range is None:
        return found
    # The basis puts the column's own covariate last.
    symmetric = shared(replace(structure, bend_range=None))
    rivals = _search(
        symmetric,
        replace(data, columns=data.columns[:-1]),
        visited,
        min([visited.least, *(minimum.loss for minimum in found)]),
        structure.bend_range,
    )
    return found + list(map(_with_last_held, rivals))


def better_vees(data: WhitenedData, best: Minimum, within: float) -> list[Minimum]:
    """From the best V on these rows, if it is ``within`` so many AIC points of ``best``."""
    structure, level = best.structure, squares_at(data, best)
    symmetric = best.held is not None and best.held[-1]
    own = replace(data, columns=data.columns[:-1]) if symmetric else data
    vees = scan(own, data.columns[0], structure.bend_range)
    places = np.argsort(vees.losses)[: 1 if data.exact is None else MOST_STARTS]
    vertices = vees.vertices[places[vees.losses[places] < level + within * aic_point(level, data)]]
    vertices = np.unique(vertices)
    visited = Valleys(data, [best] * (data.exact is not None))
    vertices, widths = _unvisited(own, visited, vertices, 0 * vertices)
    if not len(vertices):
        return []
    theta, held = _points(structure, own, vertices, widths)
    if symmetric:
        theta, held = np.pad(theta, ((0, 0), (0, 1))), best.restraints
    return descend(
        structure,
        data,
        vertex_coordinates(structure),
        theta,
        held,
        best=best.loss,
        sharp=True,
        iterations=_STEPS,
    )


def _search(
    structure: Structure,
    data: WhitenedData,
    visited: Valleys,
    best: float,
    known: tuple[float, float] = (0, 0),
) -> list[Minimum]:
    """Vertices in the range ``known`` have been searched, and gave the loss ``best``."""
    score, bounded, rounded = (
        data.columns[0],
        structure.bend_range is not None,
        structure.groups[0].constant,
    )
    line = np.concatenate([score[None], data.covariates])[int(bounded) :]
    trend = regress(line, data.outcome, data.weights)
    straight = (
        float(squared_error(data.outcome, (trend @ line)[None], data.weights).loss[0])
        + data.unexplained
    )
    vees = scan(data, score, structure.bend_range)
    places = vees.valleys(MOST_STARTS)
    cells = np.array([vees.losses[places], vees.vertices[places], 0 * places])
    if rounded:
        cells = np.concatenate(
            [cells, _valleys(structure, data, vees.vertices, vees.losses)], axis=1
        )
    most = ceiling(data, min(cells[0].min(initial=np.inf), straight, best), straight)
    cells = cells[:, ~((known[0] < cells[1]) & (cells[1] < known[1]))]
    bent = straight - _BENT_AIC * aic_point(straight, data)
    starts = cells[1:, contenders(data, cells[0], min(most, bent))].T.tolist()
    if rounded and not bounded and not any(width >= _WIDTHS[-2] for _, width in starts):
        # A slight bend in a strong trend is finer than the cells, but not than the parabola.
        columns = np.concatenate([score[None] ** 2, line])
        bend, slope = data.form.sign * regress(columns, data.outcome, data.weights)[:2]
        if bend > 0 and not known[0] < (vertex := -slope / (2 * bend)) < known[1]:
            starts.append([vertex, _WIDTHS[-1] * max(abs(vertex), 1.0)])
    found, system = [], vertex_coordinates(structure)
    if straight + tolerance(straight, data) < best and (straight < most or not starts):
        found, best = _line(structure, data, trend), straight
    vertices, widths = _unvisited(data, visited, *np.reshape(starts, (-1, 2)).T)
    if len(vertices):
        theta, held = _points(structure, data, vertices, widths)
        found += descend(
            structure, data, system, theta, held, best=best, sharp=widths == 0, iterations=_STEPS
        )
    return found


def _unvisited(
    data: WhitenedData, visited: Valleys, vertices: Array, widths: Array
) -> tuple[Array, Array]:
    if visited.least == np.inf or not len(vertices):
        return vertices, widths
    curves = hyperbolas(data.columns[0], vertices, widths)
    new = ~visited.hold(predicted(data, curves, fit_curves(data, curves)[0]))
    return vertices[new], widths[new]


def _line(structure: Structure, data: WhitenedData, trend: Array) -> list[Minimum]:
    """Many curves are the line, so one of them is chosen, and its sharpness held."""
    score = data.columns[0]
    if structure.bend_range is None:
        rising = data.form.sign * trend[0] > 0
        vertex = (
            score.min() - _OUTSIDE * np.ptp(score)
            if rising
            else score.max() + _OUTSIDE * np.ptp(score)
        )
        theta = _points(structure, data, np.array([vertex]), np.zeros(1))[0]
    else:
        theta = np.append([0.5, 0, 0], trend)[None]
    held, flat = np.arange(theta.shape[1]) == 0, abs(trend[0]) < _LEVEL  # then all of it is a kink
    return descend(structure, data, vertex_coordinates(structure), theta, held, sharp=flat)


def _valleys(structure: Structure, data: WhitenedData, vertices: Array, losses: Array) -> Array:
    """The loss, vertex and width of each cell that beats its neighbours, the Vs included."""
    score = data.columns[0]
    order = np.argsort(score)
    below = np.cumsum(np.ones(len(score)) if data.weights is None else data.weights[order])
    low, high = structure.bend_range or (score.min(), score.max())
    places = np.append(
        score[order[below.searchsorted(_SHARES * below[-1])]], np.linspace(low, high, 9)
    )
    beyond = (high - low) * _BEYOND * (structure.bend_range is None)
    places = np.unique(np.concatenate([places.clip(low, high), low - beyond, high + beyond]))
    across, widths = np.meshgrid(places, _WIDTHS)
    grid = fit_curves(data, hyperbolas(score, across.ravel(), widths.ravel()))[1].reshape(
        across.shape
    )
    sharp = np.full(len(places), np.inf)
    np.minimum.at(sharp, np.searchsorted((places[1:] + places[:-1]) / 2, vertices), losses)
    valleys = is_valley(np.vstack([sharp, grid]))[1:]
    return np.array([grid[valleys], across[valleys], widths[valleys]])


def _points(
    structure: Structure, data: WhitenedData, vertices: Array, widths: Array
) -> tuple[Array, Array | None]:
    """In the vertex coordinates, and which of those are held."""
    fitted = fit_curves(data, hyperbolas(data.columns[0], vertices, widths))[0]
    heights = fitted[:, 0] * widths
    fitted[:, 1] += data.form.sign * heights
    t = 1 / np.sqrt(1 + heights)
    rows = t * fitted[:, 0] * [-vertices, np.ones_like(t)]
    if structure.bend_range is not None:
        low, high = structure.bend_range
        shares = np.clip((vertices - low) / (high - low), 0, 1)
        rows = np.sqrt(rows[1] * [1 - shares, shares])
    theta = np.column_stack([t, *rows, fitted[:, 1:]])
    return theta, None if structure.groups[0].constant else np.arange(theta.shape[1]) == 0


def _with_last_held(minimum: Minimum) -> Minimum:
    held = np.zeros(len(minimum.theta), dtype=bool) if minimum.held is None else minimum.held
    theta, coefs = np.append(minimum.theta, 0.0), np.append(minimum.coefs, 0.0)
    return replace(minimum, theta=theta, coefs=coefs, held=np.append(held, True))
