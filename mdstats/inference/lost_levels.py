"""Refits of resamples that lack a level, and the parameters that resampling cannot speak for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.fit.sandwich import lone_directions
from mdstats.least_squares import cross
from mdstats.optimize import Problem, Search, refit_batch

_LOST, _INVOLVED = 1e-10, 1e-6  # of a whitened column's squares, and of a parameter's unit
_MOST_LEVERAGE = 1 / 25  # with less, a resample would have to miss 25 units to lose a column
_FAR, _FADED = 3.0, 1e-4  # a change in a row's predictor, and the share left of its information


class _Part(NamedTuple):
    """An axis or the covariates."""

    columns: Array  # whitened
    to_params: Array  # (parameters, columns)
    centred: bool = False  # a combination that is constant on the rows at hand is lost too

    def involved(self, directions: Array) -> Array:
        sizes = np.linalg.norm(self.to_params, axis=1)
        return np.asarray(np.linalg.norm(self.to_params @ directions.T, axis=1) > _INVOLVED * sizes)

    def lost(self, repeats: Array) -> Array:
        """Orthonormal combinations of the columns that a resample says nothing about."""
        columns, present = self.columns[:, repeats > 0], np.count_nonzero(repeats)
        columns = columns - self.centred * columns.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(cross(columns, None) / present)
        return np.asarray(vectors[:, values < _LOST].T)


def _parts(problem: Problem) -> list[_Part]:
    basis, columns = problem.basis, problem.data.columns
    specification, constant = basis.specification, sum(basis.structure.widths)
    identity, parts = np.eye(specification.n_params), []
    for source, span, (positions, merge) in zip(
        basis.sources, basis.structure.column_spans, basis.coefficient_maps, strict=True
    ):
        rows = [constant] * source.whitening.spans_constant + list(range(span.start, span.stop))
        to_params = identity[:, positions] @ merge.T @ source.whitening.backward
        parts.append(_Part(columns[rows], to_params))
    to_params = identity[:, specification.spans[-1]] @ basis.covariates.backward
    centred = bool(specification.axes) and not basis.covariates.spans_constant
    return [*parts, _Part(problem.data.covariates, to_params, centred)]


def is_fragile(problem: Problem, units: Array) -> bool:
    """Whether some column rests on so few of the resampled ``units`` that all may be missed."""
    leverage = np.einsum("ij,ij->j", problem.data.columns, problem.data.columns) / len(units)
    return bool(np.bincount(units, leverage).max() > _MOST_LEVERAGE)


def lone_parameters(problem: Problem, units: Array) -> Array:
    """Those that one unit alone determines. Every resample that has it fits it the same way."""
    lone = np.zeros(problem.basis.specification.n_params, dtype=bool)
    for part in _parts(problem):
        lone |= part.involved(lone_directions(part.columns, None, units)[0])
    return lone


def refit(problem: Problem, found: Search, repeats: Array) -> tuple[Array, Array, Array]:
    """As ``refit_batch``, and which parameters each resample leaves undetermined."""
    parts = _parts(problem)
    params = np.empty((len(repeats), problem.basis.specification.n_params))
    diverging, undetermined = np.zeros((2, *params.shape), dtype=bool)
    together = np.ones(len(repeats), dtype=bool)
    for member, own in enumerate(repeats):
        for part in parts:
            lost = part.lost(own)
            undetermined[member] |= part.involved(lost)
            if part.centred and len(lost):
                held, together[member] = _holding(problem, found, lost, own), False
                (params[member],), (diverging[member],) = refit_batch(held, found, None, own[None])
    if together.any():
        params[together], diverging[together] = refit_batch(problem, found, None, repeats[together])
    return params, diverging, undetermined


def separated(problem: Problem, eta: Array, changes: Array, repeats: Array) -> Array:
    """The covariates that run off to fit some rows of a resample exactly, as a level with no event.

    ``changes`` are the resamples' parameters less those of the fit, whose predictor is ``eta``.
    """
    found, exact, part = (
        np.zeros(changes.shape, dtype=bool),
        problem.data.exact,
        _parts(problem)[-1],
    )
    if exact is None or not len(part.columns):
        return found
    basis = problem.basis
    shifts = changes[:, basis.specification.spans[-1]] @ basis.covariates.forward.T @ part.columns
    shifts -= np.median(shifts, axis=1, keepdims=True)
    for member in np.flatnonzero(np.abs(shifts).max(axis=1) > _FAR):
        before, after = (exact.family.working(eta + s).weights for s in (0, shifts[member]))
        assert before is not None
        assert after is not None
        if (informative := repeats[member] * (after > _FADED * before)).any():
            found[member] = part.involved(part.lost(informative))
    return found


def _holding(problem: Problem, found: Search, lost: Array, repeats: Array) -> Problem:
    """With the ``lost`` effects as fitted: centred, they would act as an outer intercept."""
    data, first = problem.data, problem.data.form.first_covariate
    columns, along = data.columns.copy(), lost @ data.covariates
    columns[first:] -= lost.T @ along
    level = float(lost @ found.best.coefs[-lost.shape[1] :] @ along[:, repeats.argmax()])
    exact = data.exact and data.exact._replace(offset=data.exact.offset + problem.scale * level)
    data = replace(data, columns=columns, outcome=data.outcome - level, exact=exact)
    return replace(problem, data=data)
