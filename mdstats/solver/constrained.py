"""Least squares with one more restriction, as profile likelihoods need.

A restriction is held by a stiff quadratic penalty. It is linear in the working coefficients, so
Newton's bend follows it, and adding the multiplier's term leaves an error of second order.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdstats import mean
from mdstats._typing import Array
from mdstats.solver.candidates import Candidate
from mdstats.solver.charts import Polynomial
from mdstats.solver.closure import settle
from mdstats.solver.data import Data, Sums
from mdstats.solver.intercept import Scaled
from mdstats.solver.lifting import Lifting
from mdstats.solver.natural import Natural
from mdstats.solver.newton import minimise
from mdstats.solver.objective import Objective, ScoreObjective
from mdstats.solver.solve import Problem, converter, with_entries

_STIFFNESS = 1e5  # per row, for a restriction of unit length
_RELINEARISATIONS = 12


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

    @cached_property
    def _lifting(self) -> Lifting | None:
        return None

    def miss(self, working: Array) -> Array:
        return np.asarray(working @ self.rows.T - self.targets)

    def sums(self, data: Data, working: Array, members: Array, softness: Array | None) -> Sums:
        sums = super().sums(data, working, members, softness)
        return _penalised(sums, self.miss(working), self.rows, self.stiffness)


@dataclass(frozen=True, eq=False)
class _Level(ScoreObjective):
    """``signs @ f(probe) = 0``."""

    probe: Array
    signs: Array
    stiffness: float

    def miss(self, working: Array) -> Array:
        return (mean.radicand(self._working_data.form, working, self.probe).value @ self.signs)[
            None
        ]

    def sums(self, data: Data, working: Array, members: Array, softness: Array | None) -> Sums:
        sums = super().sums(data, working, members, softness)
        form, miss = data.form, self.miss(working)
        gradient = mean.radicand(form, working, self.probe).gradient
        slope = np.zeros_like(working)
        slope[:, : form.n_inside] = gradient @ self.signs
        pull = self.stiffness * miss * self.signs
        curvature = mean.inside_derivatives(form, working, self.probe, gradient, pull, 0 * pull)[1]
        sums.hessian[:, : form.n_inside, : form.n_inside] += curvature
        return _penalised(sums, miss, slope[:, None], self.stiffness)


def _least_loss(
    objective: _Linear | _Level, theta: Array, held: Array | None
) -> tuple[float, Array]:
    found = minimise(objective, theta[None], held=held, precision=1e-10)
    miss = objective.miss(objective.working(found.theta))
    return float(found.loss[0] + objective.stiffness * np.square(miss).sum()), found.theta[0]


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
class ParameterProfile:
    """Minimises over all parameters but one. ``start`` is the optimum in its coordinates."""

    data: Data
    polynomial: Polynomial
    walled: bool
    rows: Array  # the last is the profiled parameter's
    targets: Array
    start: Array
    held: Array | None = None

    def least_loss(self, change: float, theta: Array) -> tuple[float, Array]:
        """With the parameter moved by ``change`` from its estimate, starting from ``theta``."""
        lengths = np.linalg.norm(self.rows, axis=1)
        targets = np.append(self.targets[:-1], self.targets[-1] + change) / lengths
        stiffness = _STIFFNESS * self.data.n_rows * (1 + float(theta @ theta))
        objective = _Linear(
            self.data,
            self.polynomial,
            self.walled,
            self.rows / lengths[:, None],
            targets,
            stiffness,
        )
        return _least_loss(objective, theta, self.held)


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
        polynomial, walled = best.chart.polynomial, best.structure.mixed
        coefficients = Objective(data, polynomial, walled).coefficients
        target = self._linearised(best.coefs)[0] + change
        loss = np.nan
        for _ in range(_RELINEARISATIONS):
            coefs = coefficients(theta[None])[0]
            value, row = self._linearised(coefs)
            if abs(value - target) <= 1e-4 * abs(change) and not np.isnan(loss):
                return loss, theta
            profile = ParameterProfile(
                data, polynomial, walled, row[None], row[None] @ coefs, theta, best.held
            )
            loss, theta = profile.least_loss(target - value, theta)
        return np.nan, theta

    def _linearised(self, coefs: Array) -> tuple[float, Array]:
        found, basis = self.found, self.problem.basis
        stand_in, like = (
            with_entries(
                basis,
                found.full_coefs(c),
                settle(basis.structure, found.data.form.matrix(c)).matrix,
            )
            for c in (coefs, found.best.coefs)
        )
        directions = found.full_coefs(np.eye(len(coefs)))
        values, rows = converter(self.problem, found).with_derivatives(stand_in, directions, like)
        return float(values[self.position]), rows[self.position]


def axis_profile(model: Natural, params: Array, position: int) -> ParameterProfile:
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
    return ParameterProfile(
        model.data,
        Polynomial((0.5 * (tensor + tensor.swapaxes(1, 2)))[None]),
        model.problem.basis.structure.mixed,
        rows,
        rows @ coefs,
        np.concatenate([factor[pattern], coefs[form.n_pairs :]]),
    )
