"""Least squares with one more restriction, as profile likelihoods need.

A restriction is held by a stiff quadratic penalty, which Newton's bend can follow. Adding the
multiplier's term to the loss leaves an error of second order.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdstats import mean
from mdstats._typing import Array
from mdstats.solver.candidates import Candidate, tolerance
from mdstats.solver.charts import Polynomial
from mdstats.solver.closure import settle
from mdstats.solver.data import Data, Sums
from mdstats.solver.intercept import Scaled
from mdstats.solver.lifting import Lifting
from mdstats.solver.natural import Natural
from mdstats.solver.newton import minimise
from mdstats.solver.objective import Objective, ScoreObjective
from mdstats.solver.solve import Problem, converter, with_entries

_STIFFNESS = 1e4  # per row, for a restriction of unit length
_RELINEARISATIONS, _MOST_SPELLS = 12, 5


def _penalised(sums: Sums, miss: Array, slope: Array, stiffness: float) -> Sums:
    """``miss`` is (members, restrictions), and ``slope`` its derivative."""
    return sums._replace(
        barrier=sums.barrier + 0.5 * stiffness * (miss * miss).sum(axis=1),
        gradient=sums.gradient + stiffness * (miss[:, None] @ slope)[:, 0],
        hessian=sums.hessian + stiffness * slope.swapaxes(-1, -2) @ slope,
    )


@dataclass(frozen=True, eq=False)
class _Linear(Objective):
    """``rows @ coefs = targets``."""

    rows: Array
    targets: Array
    stiffness: float
    restricted = True

    @cached_property
    def _lifting(self) -> Lifting | None:
        return None

    def miss(self, theta: Array) -> Array:
        return np.asarray(self.working(theta) @ self.rows.T - self.targets)

    def sums(self, data: Data, working: Array, members: Array, softness: Array | None) -> Sums:
        sums = super().sums(data, working, members, softness)
        return _penalised(sums, working @ self.rows.T - self.targets, self.rows, self.stiffness)


@dataclass(frozen=True, eq=False)
class _Level(ScoreObjective):
    """``f(probe) @ signs = 0``."""

    probe: Array
    signs: Array
    stiffness: float
    restricted = True

    def miss(self, theta: Array) -> Array:
        f = mean.radicand(self.data.form, self.coefficients(theta), self.probe).value
        return np.asarray(f @ self.signs)

    def sums(self, data: Data, working: Array, members: Array, softness: Array | None) -> Sums:
        sums, form = super().sums(data, working, members, softness), data.form
        f, gradient = mean.radicand(form, working, self.probe)
        miss, slope = (f @ self.signs)[:, None], np.zeros_like(working)
        slope[:, : form.n_inside] = gradient @ self.signs
        pull = self.stiffness * miss * self.signs
        curvature = mean.inside_derivatives(form, working, self.probe, gradient, pull, 0 * pull)[1]
        sums.hessian[:, : form.n_inside, : form.n_inside] += curvature
        return _penalised(sums, miss, slope[:, None], self.stiffness)


def _least_loss(
    objective: _Linear | _Level, theta: Array, held: Array | None = None
) -> tuple[float, Array]:
    """NaN if the loss is still falling, since too high a loss would make an interval too short."""
    before = np.inf
    for _ in range(_MOST_SPELLS):
        found = minimise(objective, theta[None], held=held, precision=1e-10, iterations=100)
        correction = objective.stiffness * np.square(objective.miss(found.theta)).sum()
        loss, theta = float(found.loss[0] + correction), found.theta[0]
        if found.converged[0] or not before - loss > 10 * tolerance(loss, objective.data):
            return loss, theta
        before = loss
    return np.nan, theta


def with_equal_radicand(
    data: Data, best: Candidate, probe: Array, theta: Array
) -> tuple[float, Array]:
    """The least loss with ``f`` the same at the two whitened rows of ``probe``, and its point."""
    signs = np.array([1.0, -1.0])
    signs /= np.linalg.norm(mean.radicand(data.form, best.coefs[None], probe).gradient @ signs)
    stiffness = _STIFFNESS * data.n_rows
    objective = _Level(data, best.chart.polynomial, best.structure.mixed, probe, signs, stiffness)
    return _least_loss(objective, theta, best.held)


@dataclass(frozen=True, eq=False)
class NaturalProfile:
    """Minimises over all the paper's parameters but one. ``start`` is the optimum."""

    data: Data
    polynomial: Polynomial
    walled: bool
    rows: Array  # the last is the profiled parameter's
    targets: Array
    start: Array

    def least_loss(self, change: float, theta: Array) -> tuple[float, Array]:
        """With the parameter moved by ``change`` from its estimate, starting from ``theta``."""
        lengths = np.linalg.norm(self.rows, axis=1)
        targets = np.append(self.targets[:-1], self.targets[-1] + change) / lengths
        stiffness = _STIFFNESS * self.data.n_rows * (1 + float(theta @ theta))
        rows = self.rows / lengths[:, None]
        return _least_loss(
            _Linear(self.data, self.polynomial, self.walled, rows, targets, stiffness), theta
        )


@dataclass(frozen=True, eq=False)
class ChartProfile:
    """A parameter's profile in the solver's own chart, which covers limits too.

    The restriction is linearised, and linearised again where the restricted fit ends.
    """

    problem: Problem
    found: Scaled
    position: int

    @property
    def start(self) -> Array:
        return self.found.best.theta

    def least_loss(self, change: float, theta: Array) -> tuple[float, Array]:
        best, data = self.found.best, self.found.data
        target, loss = self._linearised(best.theta)[0] + change, np.nan
        for _ in range(_RELINEARISATIONS):
            value, row, coefs = self._linearised(theta)
            if abs(value - target) <= 1e-4 * abs(change) and not np.isnan(loss):
                return loss, theta
            row = row[None] / (length := np.linalg.norm(row))
            aim = row @ coefs + (target - value) / length
            stiffness = 10 * _STIFFNESS * data.n_rows
            objective = _Linear(
                data, best.chart.polynomial, best.structure.mixed, row, aim, stiffness
            )
            loss, theta = _least_loss(objective, theta, best.held)
        return np.nan, theta

    def _linearised(self, theta: Array) -> tuple[float, Array, Array]:
        """The parameter, its gradient along the model in the coefficients, and the coefficients."""
        found, basis = self.found, self.problem.basis
        objective = Objective(found.data, found.best.chart.polynomial, basis.structure.mixed)
        coefs, jacobian = objective.coefficients(theta[None])[0], objective.jacobian(theta[None])[0]
        values, rows = converter(self.problem, found).with_derivatives(
            self._stand_in(coefs), found.full_coefs(jacobian), self._stand_in(found.best.coefs)
        )
        row = np.linalg.lstsq(jacobian.T, rows[self.position], rcond=1e-5)[0]
        return float(values[self.position]), row, coefs

    def _stand_in(self, coefs: Array) -> Array:
        basis = self.problem.basis
        settled = settle(basis.structure, basis.structure.form.matrix(coefs))
        return with_entries(basis, self.found.full_coefs(coefs), settled.matrix)


def natural_profile(model: Natural, params: Array, position: int) -> NaturalProfile:
    """Estimated correlations are ``L'L`` for a triangular ``L``, with the diagonal held at 1."""
    form, coefs = model.data.form, model.coefs(params)
    estimated = np.asarray(model.forward[: form.n_pairs].any(axis=1), dtype=float)
    linked = (form.matrix(estimated) != 0).any(axis=0)
    pattern = np.triu(form.matrix(estimated) + np.diag(linked)) != 0
    place = np.cumsum(pattern).reshape(pattern.shape)
    metric = form.matrix(coefs)
    signs = metric.diagonal()
    tensor = np.zeros((form.n_pairs, pattern.sum() + 1, pattern.sum() + 1))
    for entry, (a, b) in enumerate(form.pairs.T):
        if linked[a]:
            shared = pattern[:, a] & pattern[:, b]
            tensor[entry, place[shared, a], place[shared, b]] = signs[a]
        else:
            tensor[entry, 0, 0] = coefs[entry]
    factor = (
        np.linalg.cholesky(metric * signs + 1e-10 * np.eye(len(metric))).T
        if linked.any()
        else metric
    )
    diagonal = np.flatnonzero((form.pairs[0] == form.pairs[1]) & linked[form.pairs[0]])
    rows = np.concatenate([np.eye(len(coefs))[diagonal], model.backward[position][None]])
    return NaturalProfile(
        model.data,
        Polynomial((0.5 * (tensor + tensor.swapaxes(1, 2)))[None]),
        model.problem.basis.structure.mixed,
        rows,
        rows @ coefs,
        np.concatenate([factor[pattern], coefs[form.n_pairs :]]),
    )
