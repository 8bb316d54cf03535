"""Least squares with one more restriction, as profile likelihoods need.

A restriction is held by a stiff quadratic penalty, which Newton's bend can follow. Adding the
multiplier's term to the loss leaves an error of second order.
"""

from dataclasses import dataclass

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.intercept import Scaled
from mdstats.optimize.minima import Minimum, tolerance
from mdstats.optimize.newton import minimise
from mdstats.optimize.objective import Local, Objective, ScoreObjective
from mdstats.optimize.paper_coordinates import PaperModel
from mdstats.optimize.solution import Problem, converter, with_entries
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic
from mdstats.predictor.coordinates import Polynomial
from mdstats.predictor.limits import settle

_STIFFNESS = 1e4  # per row, for a restriction of unit length
_RELINEARISATIONS, _MOST_SPELLS = 12, 4


@dataclass(frozen=True, eq=False)
class _Restricted(Objective):
    """The misses follow the working coefficients, so that the bend corrects for them too."""

    stiffness: float
    restricted = True

    def miss(self, theta: Array) -> Array:
        return self._miss(self.coefficients(theta))[0]

    def _miss(self, coefs: Array) -> tuple[Array, Array]:
        """(1, restrictions), and its derivative in the coefficients."""
        raise NotImplementedError

    def _miss_curvature(self, coefs: Array, pull: Array) -> Array:
        return np.zeros((1, coefs.shape[1], coefs.shape[1]))

    def working(self, theta: Array) -> Array:
        return np.concatenate([super().working(theta), self.miss(theta)], axis=1)

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        local, coefs = super().__call__(theta, members, softness), self.coefficients(theta)
        (miss, slope), inner = self._miss(coefs), self.jacobian(theta)
        jacobian, pull, size = slope @ inner, self.stiffness * miss, self.polynomial.size
        stiffness = self.stiffness * jacobian.swapaxes(1, 2)
        hessian = local.hessian + stiffness @ jacobian
        hessian += inner.swapaxes(1, 2) @ self._miss_curvature(coefs, pull) @ inner
        entries = (pull @ slope)[:, : self.data.form.n_pairs]
        hessian[:, :size, :size] += self.polynomial.expand(theta).curvature(entries)
        return local._replace(
            value=local.value + 0.5 * (pull * miss).sum(axis=1),
            gradient=local.gradient + pull @ jacobian[0],
            hessian=hessian,
            working=np.concatenate([local.summed, miss], axis=1),
            jacobian=np.concatenate([local.jacobian, jacobian], axis=1),
            stiffness=np.concatenate([local.stiffness, stiffness], axis=2),
        )


@dataclass(frozen=True, eq=False)
class _Linear(_Restricted):
    """``rows @ coefs = targets``."""

    rows: Array
    targets: Array

    def _miss(self, coefs: Array) -> tuple[Array, Array]:
        return coefs @ self.rows.T - self.targets, self.rows


@dataclass(frozen=True, eq=False)
class _Level(_Restricted, ScoreObjective):
    """``f(probe) @ signs = 0``."""

    probe: Array
    signs: Array

    def _miss(self, coefs: Array) -> tuple[Array, Array]:
        f, gradient = quadratic.evaluate(self.data.form, coefs, self.probe)
        slope = np.zeros_like(coefs)
        slope[:, : self.data.form.n_inside] = gradient @ self.signs
        return (f @ self.signs)[:, None], slope

    def _miss_curvature(self, coefs: Array, pull: Array) -> Array:
        form, first = self.data.form, pull * self.signs
        gradient = quadratic.evaluate(form, coefs, self.probe).gradient
        inside = quadratic.inside_derivatives(form, coefs, self.probe, gradient, first, 0 * first)[1]
        outside = (0, coefs.shape[1] - form.n_inside)
        return np.pad(inside, ((0, 0), outside, outside))


def _least_loss(
    objective: _Restricted, theta: Array, held: Array | None, low: float = 0.0
) -> tuple[float, Array]:
    """NaN if the loss is still falling, since too high a loss would make an interval too short.

    A loss under ``low`` is too small to reject, and need not be the least.
    """
    before = np.inf
    for _ in range(_MOST_SPELLS):
        found = minimise(objective, theta[None], held=held, precision=1e-10, iterations=50)
        correction = objective.stiffness * np.square(objective.miss(found.theta)).sum()
        loss, theta = float(found.loss[0] + correction), found.theta[0]
        settled = found.converged[0] or not before - loss > 5 * tolerance(loss, objective.data)
        if settled or loss < low:
            return loss, theta
        before = loss
    return np.nan, theta


def with_equal_radicand(
    data: WhitenedData, best: Minimum, probe: Array, theta: Array
) -> tuple[float, Array]:
    """The least loss with ``f`` the same at the two whitened rows of ``probe``, and its point."""
    signs = np.array([1.0, -1.0])
    signs /= np.linalg.norm(quadratic.evaluate(data.form, best.coefs[None], probe).gradient @ signs)
    stiffness = _STIFFNESS * data.n_rows
    objective = _Level(data, best.system.polynomial, best.structure.mixed, stiffness, probe, signs)
    return _least_loss(objective, theta, best.held)


@dataclass(frozen=True, eq=False)
class NaturalProfile:
    """Minimises over all the paper's parameters but one. ``start`` is the optimum."""

    data: WhitenedData
    polynomial: Polynomial
    walled: bool
    rows: Array  # the last is the profiled parameter's
    targets: Array
    start: Array

    def least_loss(self, change: float, theta: Array, low: float) -> tuple[float, Array]:
        """With the parameter moved by ``change`` from its estimate, starting from ``theta``."""
        lengths = np.linalg.norm(self.rows, axis=1)
        targets = np.append(self.targets[:-1], self.targets[-1] + change) / lengths
        stiffness = _STIFFNESS * self.data.n_rows * (1 + float(theta @ theta))
        rows = self.rows / lengths[:, None]
        return _least_loss(
            _Linear(self.data, self.polynomial, self.walled, stiffness, rows, targets),
            theta,
            None,
            low,
        )


@dataclass(frozen=True, eq=False)
class ChartProfile:
    """A parameter's profile in the solver's own system, which covers limits too.

    The restriction is linearised, and linearised again where the restricted fit ends.
    """

    problem: Problem
    found: Scaled
    position: int

    @property
    def start(self) -> Array:
        return self.found.best.theta

    def least_loss(self, change: float, theta: Array, low: float) -> tuple[float, Array]:
        best, data = self.found.best, self.found.data
        target, loss = self._linearised(best.theta)[0] + change, np.nan
        for _ in range(_RELINEARISATIONS):
            value, row, coefs = self._linearised(theta)
            if abs(value - target) <= 1e-4 * abs(change) and not np.isnan(loss):
                return loss, theta
            if not (length := np.linalg.norm(row)) > 0:
                break
            row = row[None] / length
            aim = row @ coefs + (target - value) / length
            stiffness = 10 * _STIFFNESS * data.n_rows
            objective = _Linear(
                data, best.system.polynomial, best.structure.mixed, stiffness, row, aim
            )
            loss, theta = _least_loss(objective, theta, best.held, low)
        return np.nan, theta

    def _linearised(self, theta: Array) -> tuple[float, Array, Array]:
        """The parameter, its gradient along the model in the coefficients, and the coefficients."""
        found, basis = self.found, self.problem.basis
        objective = Objective(found.data, found.best.system.polynomial, basis.structure.mixed)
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


def natural_profile(model: PaperModel, params: Array, position: int) -> NaturalProfile:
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
