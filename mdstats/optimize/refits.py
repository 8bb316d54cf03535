"""Refit a batch of reweighted or perturbed copies of the data, starting from the original fit."""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.optimize.locate import locate
from mdstats.optimize.minima import Minimum, Search, aic_point, nudged_inside
from mdstats.optimize.newton import NEAR_WALL, minimise
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.problem import Problem
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import coordinates, root
from mdstats.predictor.limits import NO_SPARE, settle

_RIVAL_AIC, _MOST_RIVALS = 25.0, 3  # a minimum this close to the best may win in a resample
_PRECISION = 1e-9
_REGULAR = 1e-7  # the least curvature at which the spare constant is a ratio of determinants


@one_thread()
def refit_batch(
    problem: Problem, found: Search, outcomes: Array | None, repeats: Array | None
) -> tuple[Array, Array]:
    """Parameters signed like the original's (NaN for a failure), and which of them diverge.

    Give, for each member, either ``outcomes`` for least squares, less any offset, or ``repeats``:
    how often it holds each row, as a multiple of the row's weight.
    """
    best, data = found.best, replace(problem.data, repeats=repeats)
    if outcomes is not None:
        data = replace(data, outcome=(outcomes - problem.offset) / problem.scale)
    count = len(data.outcome if repeats is None else repeats)
    coefs, losses = np.zeros((count, len(best.coefs))), np.full(count, np.inf)
    done = np.zeros(count, dtype=bool)
    for start in found.minima[:_MOST_RIVALS]:
        if start is best or start.loss < best.loss + _RIVAL_AIC * aic_point(best.loss, data):
            ends, loss, valid = _warm(data, problem.data, start, count)
            better = loss < losses * (1 - _PRECISION)
            coefs[better], losses[better], done[better] = ends[better], loss[better], valid[better]
    for member in np.flatnonzero(~done).tolist():
        own = locate(_member(problem, data, member)).best
        coefs[member], done[member] = own.coefs, own.converged
    params = np.full((count, problem.basis.specification.n_params), np.nan)
    diverging = np.zeros(params.shape, dtype=bool)
    if done.any():
        reading = problem.to_parameters.read(coefs[done], best.coefs)
        params[done], diverging[done] = reading.params, reading.diverging
    return params, diverging


def _warm(
    data: WhitenedData, original: WhitenedData, start: Minimum, count: int
) -> tuple[Array, Array, Array]:
    """Coefficients, losses, and whether each end is a minimum of the model."""
    structure, system = start.structure, start.system
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    theta = nudged_inside(structure, original, system, start.theta, NEAR_WALL)
    ends = minimise(
        objective,
        np.repeat(theta, count, axis=0),
        held=start.restraints,
        precision=_PRECISION,
        iterations=80,
    )
    coefs, valid = objective.coefficients(ends.theta), ends.converged.copy()
    if not structure.groups or not (
        system.linear or system is coordinates.relaxed_coordinates(structure)
    ):
        return coefs, ends.loss, valid
    matrices, k = root.normalised(data.form, coefs)
    curvatures = matrices[:, 1:, 1:] / k[:, None, None]
    regular = np.abs(np.linalg.eigvalsh(curvatures)).min(axis=1, initial=1.0) > _REGULAR
    spare = np.linalg.det(matrices) / np.where(regular, np.linalg.det(matrices[:, 1:, 1:]), 1.0)
    inside = np.zeros(count, dtype=bool)
    for group in (group for group in structure.groups if group.constant):
        inside |= (regular & (group.sign * spare > NO_SPARE)) | (not structure.mixed)
    for member in np.flatnonzero(valid & ~inside):
        valid[member] = settle(structure, matrices[member], k[member] <= root.PARABOLIC).inside
    return coefs, ends.loss, valid


def _member(problem: Problem, data: WhitenedData, member: int) -> Problem:
    """One member's problem, for a search of its own."""
    if data.repeats is None:
        return replace(problem, data=replace(data, outcome=data.outcome[member]))
    rows = np.flatnonzero(data.repeats[member])
    repeats, exact = data.repeats[member, rows], data.exact
    if exact is not None:
        family = exact.family.take(rows)
        weights = repeats if family.weights is None else repeats * family.weights
        kind = "frequency" if family.weight_kind == "none" else family.weight_kind
        exact = exact._replace(family=replace(family, weights=weights, weight_kind=kind))
    weights = repeats if data.weights is None else repeats * data.weights[rows]
    own = WhitenedData(
        data.form, data.columns[:, rows], data.outcome[rows], weights, data.represents, exact
    )
    return replace(problem, data=own)


@one_thread()
def least_deviance(problem: Problem) -> float:
    """The global optimum's deviance, without describing that optimum."""
    return problem.deviance_unit * locate(problem).best.loss
