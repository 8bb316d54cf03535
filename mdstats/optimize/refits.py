"""Refit a batch of reweighted or perturbed copies of the data, starting from the original fit."""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.predictor import coordinates
from mdstats.optimize.minima import Minimum, nudged_inside
from mdstats.predictor.limits import NO_SPARE, settle
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.edges import diverging_parameters
from mdstats.optimize.intercept import Scaled
from mdstats.optimize.newton import NEAR_WALL, minimise
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.subsample import draw_sample
from mdstats.optimize.solution import Problem, converter, locate, with_entries

_RIVAL_AIC = 25.0  # a minimum this close to the best may win in a resample


@one_thread()
def refit_batch(
    problem: Problem, found: Scaled, outcomes: Array | None, repeats: Array | None
) -> tuple[Array, Array]:
    """Parameters signed like the original's (NaN for a failure), and which of them diverge.

    Give, for each member, either ``outcomes`` for least squares, less any offset, or ``repeats``:
    how often it holds each row, as a multiple of the row's weight.
    """
    basis, best, weights = problem.basis, found.best, repeats
    if weights is not None:
        weights = weights * (1.0 if problem.data.weights is None else problem.data.weights)
        weights /= weights.mean(axis=1, keepdims=True)
    if outcomes is not None:
        outcomes = (outcomes - problem.offset) / problem.scale
    data = found.data if weights is None else replace(found.data, weights=weights)
    if outcomes is not None:
        data = replace(data, outcome=(outcomes - found.offset) / found.scale)
    count = len(data.outcome if weights is None else weights)
    like = _stand_in(problem, found)[0]
    params = np.full((count, basis.specification.n_params), np.nan)
    limits = np.zeros(params.shape, dtype=bool)
    done = np.zeros(count, dtype=bool)
    if not found.endless:
        coefs, losses = np.zeros((count, len(best.coefs))), np.full(count, np.inf)
        for start in found.outcome.minima:
            if data.n_rows * np.log(max(start.loss, 1e-300) / max(best.loss, 1e-300)) < _RIVAL_AIC:
                ends, loss, valid, endless = _warm(problem, data, found.data, start, count)
                better = loss < losses * (1 - 1e-9)
                coefs[better], losses[better] = ends[better], loss[better]
                done[better], limits[better] = valid[better], endless[better]
        if done.any():
            params[done] = converter(problem, found).values(coefs[done], like)
    for member in np.flatnonzero(~done).tolist():
        own = locate(*_member(problem, member, outcomes, weights))
        if own.best.converged:
            coefs, limits[member] = _stand_in(problem, own)
            params[member] = converter(problem, own).values(coefs[None], like)[0]
    return params, limits


def _stand_in(problem: Problem, found: Scaled) -> tuple[Array, Array]:
    settled = found.best.settled
    coefs = with_entries(problem.basis, found.full_coefs(found.best.coefs), settled.matrix)
    return coefs, diverging_parameters(problem.basis, settled, found.endless)


def _warm(
    problem: Problem, data: WhitenedData, original: WhitenedData, start: Minimum, count: int
) -> tuple[Array, Array, Array, Array]:
    """Coefficients, losses, whether each end is a minimum of the model, and what diverges."""
    structure = start.structure
    objective = ScoreObjective(data, start.system.polynomial, structure.mixed)
    theta = nudged_inside(structure, original, start.system, start.theta, NEAR_WALL)[0]
    ends = minimise(
        objective,
        np.repeat(theta[None], count, axis=0),
        held=start.held,
        precision=1e-9,
        iterations=80,
    )
    coefs, valid = objective.coefficients(ends.theta), ends.converged.copy()
    limits = np.zeros((count, problem.basis.specification.n_params), dtype=bool)
    if not structure.groups:
        return coefs, ends.loss, valid, limits
    relaxed = structure.mixed and start.system is coordinates.relaxed_coordinates(structure)
    matrices = data.form.matrix(coefs)
    plain = np.abs(np.linalg.eigvalsh(matrices[:, 1:, 1:])).min(axis=1, initial=1.0) > 1e-7
    if relaxed:
        spare = np.linalg.det(matrices) / np.where(plain, np.linalg.det(matrices[:, 1:, 1:]), 1.0)
        allowed = [g.sign * spare > NO_SPARE for g in structure.groups if g.constant]
        plain &= np.any(allowed, axis=0)
    for member in np.flatnonzero(valid & ~plain):
        settled = settle(structure, matrices[member])
        coefs[member] = with_entries(problem.basis, coefs[member], settled.matrix)
        valid[member] = settled.inside or not relaxed
        limits[member] = diverging_parameters(problem.basis, settled, False)
    return coefs, ends.loss, valid, limits


def _member(
    problem: Problem, member: int, outcomes: Array | None, weights: Array | None
) -> tuple[Problem, WhitenedData]:
    data = problem.data if outcomes is None else replace(problem.data, outcome=outcomes[member])
    if weights is not None:
        rows = weights[member] > 0
        own = weights[member, rows] / weights[member, rows].mean()
        data = WhitenedData(
            data.form, data.columns[:, rows], data.outcome[rows], own, data.represents
        )
    return replace(problem, data=data), draw_sample(data)


@one_thread()
def least_deviance(problem: Problem) -> float:
    """The global optimum's deviance, without describing that optimum."""
    return problem.ssr_unit * locate(problem, draw_sample(problem.data)).loss
