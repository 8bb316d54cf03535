"""The least deviance under one more restriction, for a batch of restrictions, as profiles need.

A restriction is held by a stiff quadratic penalty, which Newton's bend can follow. Adding the
multiplier's term to the loss leaves an error of second order. Each path is one restriction moved
step by step away from the optimum, and each fit on it starts from the nearest one before.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import cross, orthonormal, regress
from mdstats.optimize import stand_in
from mdstats.optimize.concentrated import MANY_COVARIATES
from mdstats.optimize.minima import Minimum, aic_point, gentle_softness
from mdstats.optimize.newton import CLEAR_OF_WALL, minimise
from mdstats.optimize.objective import Local, Objective, ScoreObjective
from mdstats.optimize.paper_coordinates import paper_model
from mdstats.optimize.problem import Problem, linearised_at
from mdstats.optimize.solution import Solution
from mdstats.optimize.starts import made_feasible
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic, root
from mdstats.predictor.polynomial import Polynomial

_STIFFNESS = 1e4  # per row, for a restriction of unit length
_STEPS, _MOST_SPELLS = 15, 4
_MANY_ROWS = 10_000
_JITTER = 1e-10  # lets a singular correlation matrix be factored


@dataclass(frozen=True, eq=False)
class _Restricted(Objective):
    """``rows @ coefs + f(probe) @ signs = targets``, each as stiff as a member has it.

    Those values follow the summed coefficients, so that the bend corrects for them too.
    """

    rows: Array
    targets: Array  # (members, restrictions)
    stiffness: Array
    probe: tuple[Array, Array] | None = None  # whitened rows, and their (rows, restrictions) signs

    restricted = True

    def values(self, coefs: Array) -> tuple[Array, Array]:
        """(members, restrictions), and their derivatives in the coefficients."""
        if self.probe is None:
            return coefs @ self.rows.T, self.rows
        f, gradient = quadratic.evaluate(self.data.form, coefs, self.probe[0])
        slopes = np.zeros((len(coefs), *self.rows.shape))
        slopes[:, :, : self.data.form.n_inside] = (gradient @ self.probe[1]).swapaxes(-1, -2)
        return f @ self.probe[1], slopes

    def summed(self, theta: Array) -> Array:
        own = self.values(self.coefficients(theta))[0]
        return np.concatenate([super().summed(theta), own], axis=1)

    def lowest(
        self, summed: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        own = slice(-len(self.rows))
        return super().lowest(summed[:, own], members, None if before is None else before[:, own])

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        local, coefs = super().__call__(theta, members, softness), self.coefficients(theta)
        (values, slopes), inner = self.values(coefs), self.jacobian(theta)
        misses, jacobian = values - self.targets[members], slopes @ inner
        pulls = (self.stiffness[members] * misses)[:, None, :]
        stiffness = jacobian.swapaxes(1, 2) * self.stiffness[members, None, :]
        hessian, size = local.hessian + stiffness @ jacobian, self.polynomial.size
        entries = self.entries_of((pulls @ slopes)[:, 0])
        hessian[:, :size, :size] += self.polynomial.expand(theta).curvature(entries)
        if self.probe is not None:
            form, (columns, signs) = self.data.form, self.probe
            first, inside = pulls[:, 0] @ signs.T, inner[:, : form.n_inside]
            gradient = quadratic.evaluate(form, coefs, columns).gradient
            bend = quadratic.inside_derivatives(form, coefs, columns, gradient, first, 0 * first)[1]
            hessian += inside.swapaxes(1, 2) @ bend @ inside
        return local._replace(
            value=local.value + 0.5 * (pulls[:, 0] * misses).sum(axis=1),
            gradient=local.gradient + (pulls @ jacobian)[:, 0],
            hessian=hessian,
            summed=np.concatenate([local.summed, values], axis=1),
            jacobian=np.concatenate([local.jacobian, jacobian], axis=1),
            stiffness=np.concatenate([local.stiffness, stiffness], axis=2),
        )


@dataclass(frozen=True, eq=False)
class _RestrictedScores(_Restricted, ScoreObjective):
    """In the optimiser's own coordinates."""


class Paths:
    """``objective(paths, values, theta)`` restricts each of the ``paths`` to its value."""

    def __init__(
        self,
        objective: Callable[[Array, Array, Array], _Restricted],
        start: Array,
        held: Array | None,
        least: float,
        unit: float,
    ) -> None:
        self._objective, self._start, self._held = objective, start, held
        self._least, self._unit = least, unit
        self.precision = 1e-6  # AIC points
        self.spells = _MOST_SPELLS
        self._points: dict[int, list[tuple[float, Array]]] = {}

    def excess(self, paths: Array, values: Array, cutoffs: Array) -> Array:
        """How much the deviance rises. A rise under its cut-off may be overstated a little."""
        theta = np.array([self._nearest(*pair) for pair in zip(paths, values, strict=True)])
        losses, active = np.full(len(paths), np.inf), np.arange(len(paths))
        ceilings = self._least + cutoffs / self._unit
        for _ in range(self.spells):
            objective = self._objective(paths[active], values[active], theta[active])
            data = objective.data
            point = aic_point(self._least, data)
            softness = gentle_softness(self._least, data, objective.walled)
            ends = minimise(
                objective,
                theta[active],
                held=self._held,
                precision=self.precision * point / self._least,
                iterations=_STEPS,
                steady=softness,
            )
            misses = objective.values(objective.coefficients(ends.theta))[0] - objective.targets
            loss = ends.loss + (objective.stiffness * misses * misses).sum(axis=1)
            falling = loss + 10 * self.precision * point < losses[active]
            losses[active], theta[active] = loss, ends.theta
            active = active[~ends.converged & falling & (loss > ceilings[active])]
            if not len(active):
                break
        # A rejected point may have strayed into another valley, so none starts from it.
        for place in np.flatnonzero(losses <= ceilings):
            self._points.setdefault(int(paths[place]), []).append((values[place], theta[place]))
        return np.asarray(self._unit * np.maximum(losses - self._least, 0.0))

    def _nearest(self, path: int, value: float) -> Array:
        known = self._points.get(int(path)) or [(0.0, self._start)]
        return min(known, key=lambda pair: abs(value - pair[0]))[1]


def near_params(problem: Problem, solution: Solution, best: Minimum) -> Array:
    """The estimates, or at a limit a point that is only a short way along the path to it."""
    if solution.edges.status != "limit" or solution.edges.separated:
        return solution.params
    return np.asarray(problem.to_parameters.read(best.coefs[None], best.coefs, near=True).params[0])


def paper_paths(
    problem: Problem, solution: Solution, best: Minimum, positions: Array, quick: bool
) -> Paths:
    """In the paper's own parameters, which follow a slope through 0. Estimated correlations are
    ``L'L`` for a triangular ``L``, with the diagonal held at 1. If ``quick``, a stand-in serves for
    many rows."""
    data, least, unit = _rows_for(problem, solution, best, quick)
    model = paper_model(replace(problem, data=data))
    params = near_params(problem, solution, best)
    form, coefs = model.data.form, model.coefs(params)
    estimated = form.matrix(np.asarray(model.forward[: form.n_pairs].any(axis=1), dtype=float))
    linked, metric = (estimated != 0).any(axis=0), form.matrix(coefs)
    pattern = np.triu(estimated + np.diag(linked)) != 0
    place, signs = np.cumsum(pattern).reshape(pattern.shape), metric.diagonal()
    tensor = np.zeros((form.n_pairs, pattern.sum() + 1, pattern.sum() + 1))
    for entry, (a, b) in enumerate(form.pairs.T):
        shared = pattern[:, a] & pattern[:, b]
        tensor[entry, place[shared, a], place[shared, b]] = signs[a]
        tensor[entry, 0, 0] = coefs[entry] * (not linked[a])
    polynomial = Polynomial((0.5 * (tensor + tensor.swapaxes(1, 2)))[None])
    correlations = np.where(np.outer(linked, linked), metric * signs, np.eye(len(metric)))
    factor = np.linalg.cholesky(correlations + _JITTER * np.eye(len(metric))).T
    start = np.concatenate([factor[pattern], coefs[form.n_pairs :]])
    diagonal = np.flatnonzero((form.pairs[0] == form.pairs[1]) & linked[form.pairs[0]])
    rows = np.concatenate([np.eye(len(coefs))[diagonal], model.backward[np.unique(positions)]])
    paper_data, count = model.data, len(data.covariates)
    if quick and count >= MANY_COVARIATES:
        kept = _responsive_covariates(data, best, np.vstack([rows, coefs])[:, -count:])
        rows, coefs, start = (
            np.concatenate([a[..., :-count], a[..., -count:] @ kept.T], -1)
            for a in (rows, coefs, start)
        )
        columns = np.concatenate([data.columns[:-count], kept @ data.covariates])
        paper_data = replace(paper_data, columns=columns)
    lengths = np.linalg.norm(rows, axis=1)
    rows, own = (
        rows / lengths[:, None],
        len(diagonal) + np.unique(positions, return_inverse=True)[1],
    )
    of_metric, walled = rows[:, : form.n_pairs].any(axis=1), problem.basis.structure.mixed

    def objective(paths: Array, values: Array, theta: Array) -> _Restricted:
        chosen = np.eye(len(rows))[own[paths]]
        targets = rows @ coefs + chosen * ((values - params[positions[paths]])[:, None] / lengths)
        chosen[:, : len(diagonal)] = 1.0
        # A correlation's pull grows with the squares of the axes that it multiplies.
        chosen *= 1 + of_metric * np.square(theta).sum(axis=1, keepdims=True)
        stiffness = _STIFFNESS * data.n_rows * chosen
        return _Restricted(paper_data, polynomial, walled, rows, targets, stiffness)

    slopes = np.append(np.zeros(polynomial.size), form.free[1] < form.loadings.shape[1] - 1)
    slopes = np.pad(slopes, (0, len(start) - len(slopes)))
    plain = Objective(paper_data, polynomial, walled)
    return Paths(
        objective, made_feasible(plain, start[None], slopes, 1e-4, 0.0)[0], None, least, unit
    )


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

    def objective(paths: Array, values: Array, _: Array) -> _Restricted:
        changes = (values - solution.params[positions[paths]]) / lengths[paths]
        targets = np.tile(rows[paths] @ best.coefs + changes, (len(paths), 1))
        stiffness = _STIFFNESS * data.n_rows * np.eye(len(paths))
        system, walled = best.system, best.structure.mixed
        return _RestrictedScores(data, system.polynomial, walled, rows[paths], targets, stiffness)

    return _from_optimum(objective, problem, solution, best)


def level_paths(
    problem: Problem,
    solution: Solution,
    best: Minimum,
    around: Callable[[Array], tuple[Sequence[Array], Sequence[Array]]],
) -> Paths:
    """With ``f`` the same at the two rows of columns that ``around`` gives for each value."""
    data, least, unit = _rows_for(problem, solution, best, True)

    def objective(paths: Array, values: Array, _: Array) -> _Restricted:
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
        return _RestrictedScores(
            data, system.polynomial, walled, rows, 0 * stiffness, stiffness, (probe, signs)
        )

    return Paths(objective, best.theta, best.restraints, least, unit)


def _from_optimum(
    objective: Callable[[Array, Array, Array], _Restricted],
    problem: Problem,
    solution: Solution,
    best: Minimum,
) -> Paths:
    unit = problem.deviance_unit
    return Paths(objective, best.theta, best.restraints, solution.deviance / unit, unit)


def _rows_for(
    problem: Problem, solution: Solution, best: Minimum, quick: bool
) -> tuple[WhitenedData, float, float]:
    """The data to refit to, the optimum's loss on them, and the deviance for a loss of 1."""
    data, unit = problem.data, problem.deviance_unit
    if not quick or data.n_rows < _MANY_ROWS:
        return data, solution.deviance / unit, unit
    squares = data if data.exact is None else replace(linearised_at(data, best.coefs), exact=None)
    small = stand_in.binned(squares)
    if small is None and (small := stand_in.sampled(squares, 3)) is not None:
        small = stand_in.matched(small, squares, best.coefs[None])
    if small is None:
        return data, solution.deviance / unit, unit
    total = data.n_rows if squares.weights is None else squares.weights.sum()
    return small, small.squares(best.coefs), float(unit * total / small.n_rows)
