"""The solver's front door: arrays in, a frozen solution out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.predictor.basis import Basis, build_basis
from mdstats.predictor.specification import Specification
from mdstats.families.base import Family
from mdstats.optimize.minima import Search, descend, polished, with_whole_hessian
from mdstats.predictor.coordinates import finite_coordinates
from mdstats.predictor.limits import settle
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.edges import (
    ESTIMATED,
    Edges,
    diverging_parameters,
    find_edges,
    mark_parameters,
)
from mdstats.optimize.intercept import Scaled, search_with_intercept
from mdstats.optimize.newton import CLEAR_OF_WALL
from mdstats.predictor.parameters import ParameterMap
from mdstats.optimize.subsample import draw_sample, search_through
from mdstats.predictor.fitted import Predictor
from mdstats.optimize.tangent import generic_directions, tangent

_POLISHED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Whitened data, whose outcome is ``(y - offset) / scale`` and whose weights have mean 1."""

    basis: Basis
    data: WhitenedData
    offset: float
    scale: float
    mean_weight: float

    @property
    def ssr_unit(self) -> float:
        """The sum of squares, in the original units, for a loss of 1."""
        return 2 * self.mean_weight * self.scale**2


@dataclass(frozen=True)
class Evidence:
    """Why the optimum is believed to be global."""

    converged: bool
    proved: bool
    n_starts: int
    n_agreeing: int


@dataclass(frozen=True, eq=False)
class Solution:
    predictor: Predictor
    params: Array  # at a limit, a point far along the path to it
    sensitivity: Array  # (parameters, free directions); 0 for a marked parameter
    curvature: Array | None  # half the Hessian of the sum of squares along the free directions
    units: Array  # a natural size for each parameter
    diverging: Array
    marks: tuple[str, ...]
    edges: Edges
    evidence: Evidence
    deviance: float
    rank: int  # how many parameters the model identifies on these data


def prepare(
    specification: Specification,
    columns: Sequence[Array],
    family: Family,
) -> Problem:
    (outcome, weights), nobs = family.working(), family.nobs
    mean_weight = 1.0 if weights is None else float(weights.mean())
    weights = None if weights is None else weights / mean_weight
    basis = build_basis(specification, columns, weights)
    offset = 0.0
    if basis.covariates.spans_constant:
        offset = float(np.average(outcome, weights=weights))
        outcome = outcome - offset
    square = outcome @ (outcome if weights is None else outcome * weights) / len(outcome)
    scale = float(np.sqrt(square)) or 1.0
    data = WhitenedData(
        basis.structure.form, basis.whitened(columns), outcome / scale, weights, nobs
    )
    return Problem(basis, data, offset, scale, mean_weight)


def locate(problem: Problem, sample: WhitenedData) -> Scaled:
    """The global optimum, in the solver's own coordinates."""
    structure, data = problem.basis.structure, problem.data
    if not structure.groups:
        weighted = data.outcome if data.weights is None else data.outcome * data.weights
        start = data.covariates @ weighted / data.n_rows
        ends = descend(structure, data, finite_coordinates(structure), start[None])
        return Scaled(Search(ends, True, 1, 1), data, 0.0, 1.0)
    if structure.outer_intercept:
        return search_with_intercept(structure, data, sample)
    return Scaled(search_through(structure, data, sample), data, 0.0, 1.0)


@one_thread()
def solve(problem: Problem) -> tuple[Solution, Scaled]:
    """The global optimum, described and as found."""
    sample = draw_sample(problem.data)
    found = locate(problem, sample)
    return describe(problem, found, sample), found


def describe(problem: Problem, found: Scaled, sample: WhitenedData) -> Solution:
    basis, structure = problem.basis, problem.basis.structure
    own_sample = found.data if sample is problem.data else sample
    if own_sample.form is not found.data.form:
        own_sample = replace(sample, form=found.data.form)
    best = with_whole_hessian(found.data, found.best)
    # On many rows the search's last Hessian is already close, and a pass is dear.
    if problem.data.n_rows <= _POLISHED_ROWS or best.lowest < CLEAR_OF_WALL:
        best = polished(found.data, best)
    local = tangent(found.data, own_sample, best)
    coefs, free, dropped = map(found.full_coefs, (local.coefs, local.free, local.dropped))
    convert = converter(problem, found)
    scale = convert.scale
    matrix = structure.form.matrix(coefs)
    settled = settle(structure, matrix)
    params, derivatives = convert.with_derivatives(
        with_entries(basis, coefs, settled.matrix), np.concatenate([free, dropped], axis=1)
    )
    rank, loose, underdetermined = _identified(
        problem, sample, convert, local.rank, derivatives[:, free.shape[1] :]
    )
    edges = find_edges(
        basis, matrix, settled, params, local.n_on_wall, found.endless, found.best.cancelling
    )
    marks = mark_parameters(basis, edges, params, loose)
    regular = np.array(marks) == ESTIMATED
    unit = problem.mean_weight * scale**2
    outcome = found.outcome
    unidentified = dropped if underdetermined else dropped[:, :0]
    return Solution(
        Predictor(basis, structure.form, coefs, convert.offset, scale, free, unidentified),
        params,
        derivatives[:, : free.shape[1]] * regular[:, None],
        unit * local.curvature,
        convert.units(),
        diverging_parameters(basis, settled, found.endless),
        marks,
        edges,
        Evidence(found.best.converged, outcome.proved, outcome.n_starts, outcome.n_agreeing),
        2 * unit * local.loss,
        rank,
    )


def widened(problem: Problem, solution: Solution) -> Solution:
    return solution


def converter(problem: Problem, found: Scaled) -> ParameterMap:
    offset = problem.offset + problem.scale * found.offset
    return ParameterMap(problem.basis, offset, problem.scale * found.scale)


def with_entries(basis: Basis, coefs: Array, matrix: Array) -> Array:
    form = basis.structure.form
    return np.concatenate([matrix[form.pairs[0], form.pairs[1]], coefs[form.n_pairs :]])


def _identified(
    problem: Problem, sample: WhitenedData, convert: ParameterMap, local_rank: int, idle: Array
) -> tuple[int, Array, bool]:
    """The model's rank, the parameters with no unique value, and whether the axes are to blame."""
    structure, form = problem.basis.structure, problem.data.form
    loose = np.zeros(len(idle), dtype=bool)
    if idle.size:
        loose = np.abs(idle).max(axis=1) > 1e-5 * convert.units()
    size = finite_coordinates(structure).size + form.n_inside - form.n_pairs
    size += len(problem.data.covariates) - sum(width > 1 for width in structure.widths)
    if local_rank >= size:
        return size, loose, False
    coefs, dropped, rank = generic_directions(structure, problem.data, sample)
    rank = max(rank, local_rank)
    if rank < size:
        idle = convert.with_derivatives(coefs, dropped)[1]
        loose |= np.abs(idle).max(axis=1) > 1e-5 * convert.units()
    return rank, loose, rank < size
