"""Starting points in a system's coordinates, near given coefficients of a plain root.

Local minima differ mainly in how the constant of ``f`` is shared among the rows' intercepts, so
starts vary those, and take their slopes from ``P``.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.optimize.objective import Objective
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.coordinates import Coordinates, Places
from mdstats.predictor.limits import slope_signs
from mdstats.predictor.structure import AxisGroup, Structure

_HIGHEST_LEVEL = 30.0
_CLEAR = 1e-3  # of the wall, for a fresh start's least radicand
_TINY = 1e-12  # keeps a square positive


def fresh_starts(
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    sources: Array,
    rng: Generator,
    first: int = 0,
    varied: bool = True,
    gently: bool = False,
) -> Array:
    """Most starts are flattened to keep clear of the wall; some shrink the imaginary axes."""
    theta = starts_near(structure, system, sources, rng, first, varied)
    shrinking = np.repeat(system.slope_mask(theta.shape[1])[None], len(theta), axis=0)
    if structure.mixed and varied and not system.linear and not structure.can_cross:
        shrinking[2::3] = system.imaginary_mask(theta.shape[1])
    objective = Objective(data, system.polynomial, structure.mixed)
    shrink, margin = (1e-4, 0.0) if gently else (0.1, _CLEAR)
    return made_feasible(objective, theta, shrinking, shrink, margin, system.from_finite)


def starts_near(
    structure: Structure,
    system: Coordinates,
    coefs: Array,
    rng: Generator,
    first: int = 0,
    varied: bool = True,
) -> Array:
    """A point near each row of ``coefs``, in the coordinates that ``system.from_finite`` takes.

    Starts are numbered from ``first``. The earliest make the least change: one intercept takes up
    the spare constant. The others are drawn at random around them.
    """
    form = structure.form
    matrix = form.matrix(coefs)
    theta = np.zeros((len(coefs), system.size))
    numbers = first + np.arange(len(coefs)) * varied
    if system.linear:
        theta[:, : len(system.linear)] = coefs[:, list(system.linear)]
        theta[:, 0] = np.maximum(theta[:, 0], 0.01)
        wild = numbers > 0
    else:
        wild = _place_levels(structure, system, matrix, theta, numbers, rng)
    for group, rows in zip(structure.groups, system.rows, strict=True):
        if group.size:
            place = _triangular_slopes if group.corr is None else _fixed_slopes
            theta[:, rows.slopes] = place(group, rows, matrix, theta[:, rows.intercepts], wild, rng)
    return np.concatenate([theta, coefs[:, form.n_pairs :]], axis=1)


def _parts(group: AxisGroup, matrix: Array) -> tuple[Array, Array]:
    return group.sign * matrix[:, 0, group.span], group.sign * matrix[:, group.span, group.span]


def _own_levels(group: AxisGroup, rows: Places, matrix: Array, flips: Array) -> Array:
    """The intercepts that would complete the group's squares, with some slopes' signs flipped."""
    if not group.size or not rows.intercepts:
        return np.zeros((len(matrix), len(rows.intercepts)))
    linear, curvature = _parts(group, matrix)
    if group.corr is None:
        values, vectors = np.linalg.eigh(curvature)
        heights = (linear[:, None] @ vectors)[:, 0] ** 2 / np.maximum(values, _TINY)
        return np.sqrt(np.minimum(heights.sum(axis=1, keepdims=True), _HIGHEST_LEVEL**2))
    slopes = np.sqrt(np.maximum(curvature.diagonal(axis1=1, axis2=2), _TINY))
    pulls = flips[:, group.span] * slope_signs(group, curvature) * linear / slopes
    pulls = pulls[:, : group.n_intercepts].clip(-_HIGHEST_LEVEL, _HIGHEST_LEVEL)
    return np.asarray(pulls @ _levels_per_pull(group, rows))


def _levels_per_pull(group: AxisGroup, rows: Places) -> Array:
    """How a group's intercepts move to change one axis's linear term and no other's."""
    count = len(rows.intercepts)
    if group.corr is None:
        return np.eye(count)
    return group.inverse if group.tied else group.inverse @ rows.pattern[:count, :count].T


def _place_levels(
    structure: Structure,
    system: Coordinates,
    matrix: Array,
    theta: Array,
    numbers: Array,
    rng: Generator,
) -> Array:
    """Set the intercepts so that ``f`` keeps its constant. Returns which starts are random."""
    pairs = list(zip(structure.groups, system.rows, strict=True))
    places = [place for rows in system.rows for place in rows.levels]
    constant = np.maximum(matrix[:, 0, 0], 1e-3 if not structure.mixed else -np.inf)
    if len(places) <= 1:
        theta[:, places] = np.sqrt(np.abs(constant))[:, None]
        return numbers > 0
    sign = np.array([group.sign for group, rows in pairs for _ in rows.levels])
    # Under a fixed correlation each pattern of slopes' signs has minima of its own.
    turn, patterns = numbers // len(places), structure.sign_patterns
    wild = turn % (patterns + 1) == patterns if patterns > 1 else turn > 0
    flips = 1 - 2 * (turn[:, None] * 2 >> np.arange(matrix.shape[1]) & 1)
    moves = np.eye(system.size)
    for group, rows in pairs:
        theta[:, rows.intercepts] = _own_levels(group, rows, matrix, flips)
        moves[np.ix_(rows.intercepts, rows.intercepts)] = _levels_per_pull(group, rows)
    levels, taker = theta[:, places], numbers % len(places)
    move = moves[np.ix_(places, places)][taker]
    move /= np.linalg.norm(move, axis=1, keepdims=True) + 1e-300
    along = (levels * move).sum(axis=1)
    spare = (constant - (levels * levels) @ sign) * sign[taker]
    taken = np.copysign(np.sqrt(np.maximum(along * along + spare, 1e-4)), along)
    levels += (taken - along)[:, None] * move * ~wild[:, None]
    if wild.any():
        drawn = rng.standard_normal(levels.shape) * rng.choice([0.3, 1.0, 3.0], levels.shape)
        levels = np.where(wild[:, None] & (rng.random(levels.shape) < 0.7), drawn, levels)
    squares = levels * levels + _TINY
    needed = np.maximum(constant + squares[:, sign < 0].sum(axis=1), 1e-3)
    squares[:, sign > 0] *= (needed / squares[:, sign > 0].sum(axis=1).clip(_TINY))[:, None]
    theta[:, places] = np.copysign(np.sqrt(squares), levels)
    return np.asarray(wild)


def _slope_range(linear: Array, curvature: Array, matrix: Array) -> Array:
    """The size of slope that the curvature or the trend suggests."""
    trend = linear * linear / matrix[:, :1, 0].clip(0.1)
    return np.asarray(np.sqrt(np.abs(curvature.diagonal(axis1=1, axis2=2)) + trend))


def _triangular_slopes(
    group: AxisGroup, rows: Places, matrix: Array, levels: Array, wild: Array, rng: Generator
) -> Array:
    linear, curvature = _parts(group, matrix)
    reach = _slope_range(linear, curvature, matrix)
    lead = len(rows.intercepts)
    slopes = np.empty((len(matrix), *rows.pattern.shape))
    if lead:
        slopes[:, 0] = (linear / levels).clip(-1.5 * reach, 1.5 * reach)
        curvature = curvature - slopes[:, 0, :, None] * slopes[:, 0, None, :]
    count = len(rows.pattern) - lead
    if count:
        if wild.any():
            noise = rng.standard_normal(reach.shape) * reach * wild[:, None]
            curvature = curvature + noise[:, :, None] * noise[:, None, :]
        values, vectors = np.linalg.eigh(curvature)
        # A little curvature where the data want none keeps the start off a saddle.
        values = np.maximum(values, -0.02 * values)[:, -count:]
        rest = (vectors[:, :, -count:] * np.sqrt(values)[:, None]).swapaxes(1, 2)
        slopes[:, lead:] = rest if count == 1 else np.linalg.qr(rest, mode="r")
    return slopes[:, rows.pattern]


def _fixed_slopes(
    group: AxisGroup, rows: Places, matrix: Array, levels: Array, wild: Array, rng: Generator
) -> Array:
    linear, curvature = _parts(group, matrix)
    reach = _slope_range(linear, curvature, matrix)
    diagonal = curvature.diagonal(axis1=1, axis2=2)
    signs = np.where(wild[:, None], rng.choice([-1.0, 1.0], reach.shape), 1.0)
    squares = np.maximum(diagonal, -0.02 * diagonal)
    slopes = signs * slope_signs(group, curvature) * np.sqrt(squares)
    count = len(rows.intercepts)
    if count:
        pulls = levels @ (group.metric if group.tied else rows.pattern)[:count, :count]
        trend = linear[:, :count] / np.where(pulls == 0, 1.0, pulls)
        slopes[:, :count] = trend.clip(-1.5 * reach[:, :count], 1.5 * reach[:, :count])
    return np.asarray(slopes)


def made_feasible(
    objective: Objective,
    theta: Array,
    shrinking: Array,
    shrink: float,
    margin: float,
    convert: Callable[[Array], Array] = np.asarray,
) -> Array:
    """Scale down the ``shrinking`` coordinates, by more at each try, until ``f`` is positive."""
    if not objective.walled:
        return convert(theta)
    theta, shrinking = theta.copy(), np.broadcast_to(shrinking, theta.shape)
    outside = np.arange(len(theta))
    for _ in range(24):
        lowest = objective.lowest(objective.summed(convert(theta[outside])))
        outside = outside[lowest <= margin]
        if not len(outside):
            break
        theta[outside] *= 1.0 - shrink * shrinking[outside]
        shrink = min(2 * shrink, 0.5)
    return convert(theta)
