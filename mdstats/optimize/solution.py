"""The optimum described in the model's terms: parameters, edges, and directions for inference."""

from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.optimize.bounds import rows_at_bounds
from mdstats.optimize.line import as_line
from mdstats.optimize.locate import locate
from mdstats.optimize.minima import Minimum, Search, polished
from mdstats.optimize.newton import CLEAR_OF_WALL
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.paper_coordinates import faithful_stand_in
from mdstats.optimize.problem import Problem
from mdstats.optimize.separation import runaway_directions
from mdstats.optimize.tangent import Tangent, generic_directions, tangent
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import root
from mdstats.predictor.coordinates import finite_coordinates
from mdstats.predictor.edges import (
    BOUNDARY,
    ESTIMATED,
    LIMIT,
    Edges,
    find_edges,
    mark_parameters,
)
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.limits import Settled, settle

_POLISHED_ROWS, _POLISHED_COLUMNS = 100_000, 300
MOVES = 1e-5  # of a parameter's unit, along a direction of unit length
_CANCELLED = 10.0  # of its unit: a covariate this large is taking part
_AT_END = 1e-7  # of a lopsided curve's range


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
    curvature: Array | None  # half the deviance's Hessian along those, where it has a smooth one
    units: Array  # a natural size for each parameter
    diverging: Array
    marks: tuple[str, ...]
    edges: Edges
    evidence: Evidence
    deviance: float
    rank: int  # how many parameters the model identifies on these data

    @property
    def limiting_params(self) -> Array:
        """``params``, with what each tends to in place of a limit's stand-in."""
        params, span = self.params.copy(), self.predictor.basis.specification.spans[-2]
        marked = np.array(self.marks, dtype=object) == LIMIT
        for axis in self.edges.vanished:
            own = self.predictor.basis.specification.spans[axis]
            params[own] *= np.array(self.marks[own]) != BOUNDARY
        if not (self.edges.parabolic or self.edges.cancelling):
            params[marked] = 0.0
            params[span] = np.where(marked[span], np.sign(self.params[span]), params[span])
        elif self.edges.parabolic:
            params[marked & (np.abs(params) < 1e3 * MOVES * self.units)] = 0.0
        return np.where(self.diverging, np.copysign(np.inf, self.params), params)

    @property
    def finite_params(self) -> Array:
        """A point at which the model can be evaluated, as a limit itself cannot."""
        return self.params if self.edges.status == "limit" else self.limiting_params


@one_thread()
def solve(problem: Problem) -> tuple[Solution, Search]:
    """The global optimum, described and as found."""
    found = locate(problem)
    return describe(problem, found), found


def describe(problem: Problem, found: Search) -> Solution:
    basis, data, convert = problem.basis, problem.data, problem.to_parameters
    specification = basis.specification
    best = _finished(data, found.best)
    local = tangent(data, best, specification.free_level)
    coefs, free, curvature = local.coefs, local.free, local.curvature
    predictor = Predictor(basis, data.form, coefs, problem.offset, problem.scale, free, free[:, :0])
    runaway, ignored, others = runaway_directions(
        problem, predictor, curvature, best.converged and not best.cancelling
    )
    if ignored.size:
        free = free @ others
        curvature = None if curvature is None else others.T @ curvature @ others
    reading = convert.read(coefs[None])
    params, diverging = reading.params[0], reading.diverging[0]
    if best.parabolic and len(basis.sources) > 1:
        params = faithful_stand_in(problem, coefs, params)
    parts = free, local.dropped, ignored, runaway
    moves = convert.derivatives(coefs, np.concatenate(parts, axis=1), reading)
    first, last = free.shape[1], moves.shape[1] - runaway.shape[1]
    sensitivity, idle, running = moves[:, :first], moves[:, first:last], moves[:, last:]
    units = convert.units()
    rank, loose, underdetermined = _identified(problem, local.rank, _moved(idle, units))
    edges = _edges(problem, best, local, params, reading.settled.get(0))
    separated = _moved(running, 1e3 * units)
    positions = tuple(np.flatnonzero(separated).tolist())
    edges = replace(edges, separated=positions, n_at_bounds=rows_at_bounds(problem, coefs))
    marks = np.array(mark_parameters(basis, edges, params, loose), dtype=object)
    if local.n_on_wall:
        marks[(marks == ESTIMATED) & ~_moved(sensitivity, units)] = BOUNDARY
    if edges.cancelling:
        diverging[: specification.spans[-2].start] = True
    if best.cancelling:
        outer = specification.spans[-1]
        diverging[outer] |= np.abs(params[outer]) > _CANCELLED * units[outer]
        marks[outer][diverging[outer]] = LIMIT
    diverging = (diverging | separated) & (marks == LIMIT)
    diverging[specification.spans[-2]] = False
    unit = problem.deviance_unit / 2
    return Solution(
        replace(
            predictor, free=free, unidentified=local.dropped if underdetermined else free[:, :0]
        ),
        params,
        sensitivity * (marks == ESTIMATED)[:, None],
        None if curvature is None else unit * curvature,
        units,
        diverging,
        tuple(marks.tolist()),
        edges,
        Evidence(
            best.converged and not edges.separated,
            found.proved and not edges.separated,
            found.n_starts,
            found.n_agreeing,
        ),
        2 * unit * local.loss,
        rank - ignored.shape[1],
    )


def _finished(data: WhitenedData, best: Minimum) -> Minimum:
    """With the Hessian of all the coordinates, at the last digits of the optimum."""
    straight = as_line(data, best)
    if straight is not best or len(best.hessian) < len(best.theta):
        objective = ScoreObjective(data, best.system.polynomial, best.structure.mixed)
        alone = np.zeros(1, dtype=int)
        best = replace(straight, hessian=objective(straight.theta[None], alone, alone).hessian[0])
    # On large data the search's last Hessian is already close, and a pass is dear.
    near_wall = best.structure.mixed and best.lowest < CLEAR_OF_WALL
    large = data.n_rows > _POLISHED_ROWS or len(best.theta) > _POLISHED_COLUMNS
    return polished(data, best) if near_wall or not large else best


def _edges(
    problem: Problem, best: Minimum, local: Tangent, params: Array, settled: Settled | None
) -> Edges:
    basis, structure = problem.basis, problem.basis.structure
    if not structure.groups:
        return Edges()
    matrix, n_on_wall = root.normalised(structure.form, local.coefs)[0], local.n_on_wall
    settled = settled or settle(structure, matrix, best.parabolic)
    edges = find_edges(basis, matrix, settled, params, n_on_wall, best.parabolic, best.cancelling)
    if structure.bend_range is None:
        return edges
    if best.structure.bend_range is None:
        return replace(edges, symmetric=True)
    rows = np.square(best.theta[1:3])
    bent = not (edges.parabolic or basis.sources[0].axes[0] in edges.vanished)
    return replace(edges, bend_limited=bool(bent and rows.min() < _AT_END * rows.max()))


def _moved(derivatives: Array, units: Array) -> Array:
    return np.asarray(np.abs(derivatives).max(axis=1, initial=0.0) > MOVES * units)


def _identified(problem: Problem, local_rank: int, loose: Array) -> tuple[int, Array, bool]:
    """The model's rank, the parameters with no unique value, and whether the axes are to blame."""
    structure, form, convert = problem.basis.structure, problem.data.form, problem.to_parameters
    free_level = problem.basis.specification.free_level
    size = finite_coordinates(structure).size + form.n_inside - form.n_pairs - free_level
    size += len(problem.data.covariates) - sum(width > 1 for width in structure.widths)
    if local_rank >= size:
        return size, loose, False
    coefs, dropped, rank = generic_directions(structure, problem.data, free_level)
    rank = max(rank, local_rank)
    if rank < size:
        moves = convert.derivatives(coefs, dropped, convert.read(coefs[None]))
        loose = loose | _moved(moves, convert.units())
    return rank, loose, rank < size
