"""What kind of point an optimum is, and which parameters have an ordinary estimate there."""

from dataclasses import dataclass

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.basis import Basis
from mdstats.predictor.limits import NO_SPARE, Settled

ESTIMATED, LIMIT, BOUNDARY, UNIDENTIFIED = "estimated", "limit", "boundary", "not identified"
_NO_SLOPE, _FLAT = 1e-12, 1e-7  # curvatures, where the radicand is about 1
_SINGULAR, _NEARLY_ONE = 1e-8, 1e-3  # distances of correlations from a singular matrix
_INVOLVED, _CARRIES = 1e-5, 1e-10  # entries of a null vector, and of the constant's coefficients


@dataclass(frozen=True)
class Edges:
    """Axes are given by their position in the model."""

    straightened: tuple[int, ...] = ()  # slope to 0 as the intercept diverges
    aligned: tuple[int, ...] = ()  # correlations singular as the intercepts diverge
    cancelling: tuple[int, ...] = ()  # diverge together along columns that they share
    parabolic: bool = False  # the outer intercept diverges
    collapsed: tuple[int, ...] = ()  # correlations singular
    vanished: tuple[int, ...] = ()  # a constant axis of 0, or slopes of 0
    n_on_wall: int = 0
    bend_limited: bool = False  # a lopsided curve's vertex is at the end of its range
    symmetric: bool = False  # a lopsided curve's line is held at 0, as its vertex is out of range
    separated: tuple[int, ...] = ()  # parameters that diverge to fit some rows' outcomes exactly
    n_at_bounds: int = 0  # rows whose mean is at the end of its range

    @property
    def status(self) -> str:
        if self.straightened or self.aligned or self.cancelling or self.parabolic:
            return "limit"
        if self.separated:
            return "limit"
        held = self.bend_limited or self.symmetric or self.n_at_bounds
        return (
            "boundary" if self.collapsed or self.vanished or self.n_on_wall or held else "interior"
        )


def find_edges(
    basis: Basis,
    matrix: Array,
    settled: Settled,
    params: Array,
    n_on_wall: int,
    parabolic: bool,
    cancelling: bool,
) -> Edges:
    """``matrix`` is the optimum's own ``P``, not its stand-in."""
    if parabolic:
        return Edges(parabolic=True, n_on_wall=n_on_wall)
    specification = basis.specification
    if cancelling:
        sloped = tuple(index for index, axis in enumerate(specification.axes) if axis.n_columns)
        return Edges(cancelling=sloped, n_on_wall=n_on_wall)
    straightened: list[int] = []
    aligned: list[int] = []
    vanished: list[int] = []
    for score, source in enumerate(basis.sources, 1):
        curvature, linear = abs(matrix[score, score]), matrix[0, score]
        flat = curvature < _NO_SLOPE + 1e-2 * linear * linear and curvature < _FLAT
        if settled.diverging[score]:
            (straightened if flat else aligned).extend(source.axes)
        elif flat and (settled.degenerate[score] or not source.whitening.spans_constant):
            vanished.extend(source.axes)
    if len(specification.constant_positions) == 1:
        for index, axis in enumerate(specification.axes):
            if not axis.n_columns and params[specification.spans[index].start] == 0:
                vanished.append(index)
    collapsed = []
    others = [
        a for a in range(len(specification.axes)) if a not in straightened + aligned + vanished
    ]
    if specification.estimated_pairs and others:
        values, vectors = np.linalg.eigh(specification.correlations(params)[others][:, others])
        involved = np.abs(vectors[:, values < _SINGULAR]).max(axis=1, initial=0.0) > _INVOLVED
        collapsed = np.array(others)[involved].tolist()
    return Edges(
        tuple(sorted(straightened)),
        tuple(sorted(aligned)),
        (),
        False,
        tuple(collapsed),
        tuple(sorted(vanished)),
        n_on_wall,
    )


def mark_parameters(basis: Basis, edges: Edges, params: Array, loose: Array) -> tuple[str, ...]:
    """``loose`` marks the parameters that can change with no change in the fitted values."""
    specification, spans = basis.specification, basis.specification.spans
    marks = np.where(loose, UNIDENTIFIED, ESTIMATED).astype(object)
    intercepts = _intercept_positions(basis)
    for axis in edges.collapsed:
        marks[intercepts[axis]] = UNIDENTIFIED
    for axis in edges.vanished:
        marks[spans[axis]] = BOUNDARY
        if specification.axes[axis].n_columns:
            marks[intercepts[axis]] = UNIDENTIFIED
    for axis in edges.straightened:
        marks[spans[axis]] = LIMIT
    for axis in edges.aligned:
        marks[intercepts[axis]] = LIMIT
    for position, pair in enumerate(specification.estimated_pairs, spans[-2].start):
        gap = 1 - abs(params[position])
        if set(pair) & {*edges.straightened, *edges.vanished}:
            marks[position] = UNIDENTIFIED
        elif set(pair) <= set(edges.aligned) and (gap < _NEARLY_ONE or len(edges.aligned) == 2):
            marks[position] = LIMIT
        elif gap < _SINGULAR:
            marks[position] = BOUNDARY
    _mark_constants(marks, basis, edges, params)
    if edges.parabolic or edges.cancelling:
        marks[: spans[-1].start + edges.parabolic * specification.outer_intercept] = LIMIT
    if edges.symmetric:
        marks[spans[-1].start + np.abs(_share_of_last(basis)).argmax()] = BOUNDARY
    marks[list(edges.separated)] = LIMIT
    marks[_aliased(basis)] = UNIDENTIFIED
    return tuple(marks.tolist())


def _share_of_last(basis: Basis) -> Array:
    """How much of each covariate's coefficient comes from the last whitened column."""
    backward = basis.covariates.backward
    return np.asarray(backward[:, -1] / np.maximum(np.linalg.norm(backward, axis=1), _NO_SLOPE**2))


def diverging_parameters(basis: Basis, settled: Settled) -> Array:
    """The parameters that are infinite at a limit, as opposed to those that tend to a number."""
    specification = basis.specification
    endless = np.zeros(specification.n_params, dtype=bool)
    if settled.diverging.any():
        intercepts = _intercept_positions(basis)
        for score in np.flatnonzero(settled.diverging):
            endless[intercepts[basis.sources[score - 1].axes[0]]] = True
        if abs(settled.spare) > NO_SPARE:
            endless[specification.constant_positions.get(int(np.sign(settled.spare)), [])] = True
    return endless


def _mark_constants(marks: Array, basis: Basis, edges: Edges, params: Array) -> None:
    """Constant axes share one number, which takes up whatever the intercepts leave."""
    constants = basis.specification.constant_positions
    positions = [position for group in constants.values() for position in group]
    if len(positions) > 1:
        marks[positions] = UNIDENTIFIED
    elif positions and (edges.straightened or edges.aligned) and params[positions[0]] != 0:
        marks[positions] = LIMIT


def _intercept_positions(basis: Basis) -> dict[int, Array]:
    """Per axis, the parameters that carry its constant: several, for a full set of dummies."""
    found = {}
    for source, (positions, merge) in zip(basis.sources, basis.coefficient_maps, strict=True):
        carries = source.whitening.backward[:, : int(source.whitening.spans_constant)]
        carriers = positions[np.abs(carries).sum(axis=1) @ np.abs(merge) > _CARRIES]
        found.update(dict.fromkeys(source.axes, carriers))
    return found


def _aliased(basis: Basis) -> Array:
    aliased = np.zeros(basis.specification.n_params, dtype=bool)
    for source, (positions, merge) in zip(basis.sources, basis.coefficient_maps, strict=True):
        shared = source.whitening.aliased | (np.abs(merge).sum(axis=1) > 1)
        aliased[positions] = shared @ np.abs(merge) > 0
    aliased[basis.specification.spans[-1]] = basis.covariates.aliased
    return aliased
