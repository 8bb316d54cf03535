"""The paths of profiles: of the paper's parameters, of covariates, and of a curve's level place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import cross, orthonormal, regress
from mdstats.optimize import miniature
from mdstats.optimize.concentrated import MANY_COVARIATES
from mdstats.optimize.minima import Minimum, aic_point
from mdstats.optimize.newton import CLEAR_OF_WALL
from mdstats.optimize.objective import Objective
from mdstats.optimize.paper_coordinates import PaperModel, paper_model
from mdstats.optimize.parabola import best_parabola
from mdstats.optimize.problem import Problem, linearised_at
from mdstats.optimize.restricted import (
    Escape,
    Paths,
    Restricted,
    RestrictedBesideIntercept,
    RestrictedScores,
)
from mdstats.optimize.solution import Solution
from mdstats.optimize.starts import made_feasible
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic, root
from mdstats.predictor.polynomial import Polynomial
from mdstats.predictor.specification import Specification

_STIFFNESS = 1e4  # per row, for a restriction of unit length
_MANY_ROWS = 10_000
_JITTER = 1e-10  # lets a singular correlation matrix be factored
_SHARPNESSES = 0.01 / 3.0 ** np.arange(7)  # of ever higher roots, on the way to a parabola
_HELD = 1e-3  # how near 1 a correlation matrix's diagonal must be
_CLOSE_START = 2.0  # AIC points


def paper_paths(
    problem: Problem, solution: Solution, best: Minimum, positions: Array, quick: bool
) -> tuple[Paths, Array]:
    """In the paper's own parameters, which follow a slope through 0. Estimated correlations are
    ``L'L`` for a triangular ``L``, with the diagonal held at 1. If ``quick``, a miniature serves
    for many rows. With the parameters that the paths start from."""
    data, least, unit = _rows_for(problem, solution, best, quick)
    model = paper_model(replace(problem, data=data))
    points = _starts(model, solution, best, least)
    params, form = points[0], model.data.form
    coefs = np.array([model.coefs(point) for point in points])
    estimated = form.matrix(np.asarray(model.forward[: form.n_pairs].any(axis=1), dtype=float))
    linked, metric = (estimated != 0).any(axis=0), form.matrix(coefs)
    pattern = np.triu(estimated + np.diag(linked)) != 0
    place, signs = np.cumsum(pattern).reshape(pattern.shape), metric[0].diagonal()
    tensor = np.zeros((form.n_pairs, pattern.sum() + 1, pattern.sum() + 1))
    for entry, (a, b) in enumerate(form.pairs.T):
        shared = pattern[:, a] & pattern[:, b]
        tensor[entry, place[shared, a], place[shared, b]] = signs[a]
        tensor[entry, 0, 0] = coefs[0, entry] * (not linked[a])
    polynomial = Polynomial((0.5 * (tensor + tensor.swapaxes(1, 2)))[None])
    identity = np.eye(len(signs))
    correlations = np.where(np.outer(linked, linked), metric * signs, identity)
    factors = np.linalg.cholesky(correlations + _JITTER * identity).swapaxes(1, 2)
    starts = np.concatenate([factors[:, pattern], coefs[:, form.n_pairs :]], axis=1)
    diagonal = np.flatnonzero((form.pairs[0] == form.pairs[1]) & linked[form.pairs[0]])
    profiled, own = np.unique(positions, return_inverse=True)
    rows = np.concatenate([np.eye(coefs.shape[1])[diagonal], model.backward[profiled]])
    paper_data, count = model.data, len(data.covariates)
    if quick and count >= MANY_COVARIATES:
        kept = _responsive_covariates(data, best, np.vstack([rows, coefs])[:, -count:])
        rows, coefs, starts = (
            np.hstack([a[:, :-count], a[:, -count:] @ kept.T]) for a in (rows, coefs, starts)
        )
        columns = np.concatenate([data.columns[:-count], kept @ data.covariates])
        paper_data = replace(paper_data, columns=columns)
    lengths = np.linalg.norm(rows, axis=1)
    rows, own = rows / lengths[:, None], len(diagonal) + own
    of_metric, walled = rows[:, : form.n_pairs].any(axis=1), problem.basis.structure.mixed
    plain = Objective(paper_data, polynomial, walled)
    kind = RestrictedBesideIntercept if data.form.raised else Restricted

    def objective(paths: Array, values: Array, theta: Array) -> Restricted:
        chosen = np.eye(len(rows))[own[paths]]
        changes = (values - params[positions[paths]])[:, None] / lengths
        targets = rows @ coefs[0] + chosen * changes
        # A diagonal rescales its axis, so it must hold as firmly as that axis's parameter does.
        chosen[:, : len(diagonal)] = 1 + (chosen * targets**2).sum(axis=1, keepdims=True)
        # A correlation's pull grows with the squares of the axes that it multiplies.
        chosen *= 1 + (of_metric[own[paths]] * np.square(theta).sum(axis=1))[:, None]
        stiffness = _STIFFNESS * data.n_rows * chosen
        return kind(paper_data, polynomial, walled, rows, targets, stiffness)

    def readings(theta: Array) -> Array:
        now = plain.coefficients(theta)
        # An axis whose diagonal was not held may have been rescaled.
        held = np.abs(now[:, diagonal] - coefs[0, diagonal]).max(axis=1, initial=0.0) < _HELD
        changes = (now - coefs[0]) @ rows[own].T * lengths[own]
        return np.asarray(params[positions] + held[:, None] * changes)

    slopes = np.append(np.zeros(polynomial.size), form.free[1] < form.loadings.shape[1] - 1)
    slopes = np.pad(slopes, (0, starts.shape[1] - len(slopes)))
    starts = made_feasible(plain, starts, slopes, 1e-4, 0.0)
    escape = None
    if (parabola := best_parabola(replace(problem, data=data))) is not None:
        far = _signed_like(problem.basis.specification, parabola.params, solution.params)
        ways = np.sign(far) * parabola.diverging
        escape = Escape(unit * (parabola.loss - least), ways[positions])
    return Paths(objective, starts, None, least, unit, readings, escape), params


def _starts(model: PaperModel, solution: Solution, best: Minimum, least: float) -> list[Array]:
    """The estimates. At a limit, from which no fit could return, a point a short way along the path
    to it instead; and if that fits poorly, also the first one further along that fits well."""
    if solution.edges.status != "limit" or solution.edges.separated:
        return [solution.params]
    convert, data = model.problem.to_parameters, model.data
    points = [convert.read(best.coefs[None], best.coefs, near=True).params[0]]
    if best.parabolic:
        points += [convert.lower_stand_in(best.coefs, sharpness) for sharpness in _SHARPNESSES]
    close, losses = least + _CLOSE_START * aic_point(least, data) - data.unexplained, []
    for point in points:
        eta = data.eta(model.coefs(point))[None]
        losses.append(sum(data.loss_at(b, eta[:, b.span]).loss[0] for b in data.blocks()))
        if losses[-1] < close:
            break
    specification = model.problem.basis.specification
    chosen = sorted({0, int(np.argmin(losses))})
    return [_signed_like(specification, points[index], solution.params) for index in chosen]


def _signed_like(specification: Specification, params: Array, like: Array) -> Array:
    """The same curve, with each axis's slopes pointing the way of those in ``like``."""
    corr = specification.corr
    if corr is not None and np.count_nonzero(corr) > len(corr):  # it fixes the axes' signs
        return params
    params, signs = params.copy(), []
    for axis, span in zip(specification.axes, specification.spans, strict=False):
        slopes = slice(span.stop - axis.n_columns, span.stop)
        signs.append(-1.0 if params[slopes] @ like[slopes] < 0 else 1.0)
        params[span] *= signs[-1]
    params[specification.spans[-2]] *= [
        signs[a] * signs[b] for a, b in specification.estimated_pairs
    ]
    return params


def _responsive_covariates(data: WhitenedData, best: Minimum, needed: Array) -> Array:
    """Orthonormal combinations of the covariates: the first one, those ``needed``, and those that
    move when the curve does."""
    form, count = data.form, len(data.covariates)
    f, gradient = quadratic.evaluate(form, best.coefs[None], data.columns)
    own = root.evaluate(form, best.coefs[None], f, np.inf)
    slopes = root.slope(form, own.length, CLEAR_OF_WALL)
    moves = root.jacobian(form, data.columns, gradient, own.value, slopes)[0, : form.n_curve]
    inside = data.columns[: form.loadings.shape[1]]
    moves = np.concatenate([moves, inside, inside**2, inside**3])
    others = np.vstack([needed, regress(data.covariates, moves, data.weights)])[:, 1:]
    kept = orthonormal(cross(others, None)) @ others
    return np.vstack([np.eye(count)[:1], np.pad(kept, ((0, 0), (1, 0)))])


def covariate_paths(problem: Problem, solution: Solution, best: Minimum, positions: Array) -> Paths:
    """In the optimiser's coordinates, which hold the curve's limits too."""
    data, first = problem.data, problem.basis.specification.spans[-1].start
    rows = problem.scale * problem.basis.covariates.backward[positions - first]
    rows = np.pad(rows, ((0, 0), (data.form.n_curve, 0)))
    lengths = np.linalg.norm(rows, axis=1)
    rows /= lengths[:, None]

    def objective(paths: Array, values: Array, _: Array) -> Restricted:
        changes = (values - solution.params[positions[paths]]) / lengths[paths]
        targets = np.tile(rows[paths] @ best.coefs + changes, (len(paths), 1))
        stiffness = _STIFFNESS * data.n_rows * np.eye(len(paths))
        system, walled = best.system, best.structure.mixed
        return RestrictedScores(data, system.polynomial, walled, rows[paths], targets, stiffness)

    unit = problem.deviance_unit
    return Paths(objective, best.theta[None], best.restraints, solution.deviance / unit, unit)


def level_paths(
    problem: Problem,
    solution: Solution,
    best: Minimum,
    around: Callable[[Array], tuple[Sequence[Array], Sequence[Array]]],
) -> Paths:
    """With ``f`` the same at the two rows of columns that ``around`` gives for each value."""
    data, least, unit = _rows_for(problem, solution, best, True)

    def objective(paths: Array, values: Array, _: Array) -> Restricted:
        count = len(paths)
        probe = np.concatenate([problem.basis.whitened(side) for side in around(values)], axis=1)
        signs = np.concatenate([np.eye(count), -np.eye(count)])
        gradient = quadratic.evaluate(data.form, best.coefs[None], probe).gradient
        signs /= np.linalg.norm(gradient @ signs, axis=-2) + np.finfo(float).tiny
        rows, stiffness = (
            np.zeros((count, len(best.coefs))),
            _STIFFNESS * data.n_rows * np.eye(count),
        )
        system, walled = best.system, best.structure.mixed
        return RestrictedScores(
            data, system.polynomial, walled, rows, 0 * stiffness, stiffness, (probe, signs)
        )

    return Paths(objective, best.theta[None], best.restraints, least, unit)


def _rows_for(
    problem: Problem, solution: Solution, best: Minimum, quick: bool
) -> tuple[WhitenedData, float, float]:
    """The data to refit to, the optimum's loss on them, and the deviance for a loss of 1."""
    data, unit = problem.data, problem.deviance_unit
    if not quick or data.n_rows < _MANY_ROWS:
        return data, solution.deviance / unit, unit
    squares = data if data.exact is None else replace(linearised_at(data, best.coefs), exact=None)
    small = miniature.binned(squares)
    if small is None and (small := miniature.sampled(squares, 3)) is not None:
        small = miniature.matched(small, squares, best.coefs[None])
    if small is None:
        return data, solution.deviance / unit, unit
    total = data.n_rows if squares.weights is None else squares.weights.sum()
    return small, small.squares(best.coefs), float(unit * total / small.n_rows)
