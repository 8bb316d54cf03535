"""The directions from which effects take their errors, where the truth may lie off an edge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.solution import Solution
from mdstats.optimize.tangent import split_directions
from mdstats.predictor import quadratic, root
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED
from mdstats.predictor.fitted import Predictor

_ROUNDED_SHARE = 0.1  # of the rows, over which derivatives round off a kink or the wall
_MOST_ROWS, _DESCENTS = 5000, 3
_FLAT = 1e-8  # of the radicand, whose typical size is 1, or of its curvature


def _lift(predictor: Predictor, columns: Sequence[Array]) -> float:
    """What rounds a sharp turn off over a share of the rows, so that its place has an error."""
    form, coefs = predictor.form, predictor.coefs[None]
    some = [block[:, :: block.shape[1] // _MOST_ROWS + 1] for block in columns]
    rows = predictor.basis.whitened(some)[: form.loadings.shape[1]]

    def radicand(points: Array) -> Array:
        return np.asarray(
            root.radicand(form, coefs, quadratic.evaluate(form, coefs, points).value)[0]
        )

    # The vertex may lie between the rows, as it does between whole hours, so descend towards it.
    under = radicand(rows)
    point, least = rows[:, [under.argmin()]], under.min()
    for _ in range(_DESCENTS):
        bend = 2 * (least + under - 2 * radicand((point + rows) / 2))
        share = np.divide(least + bend - under, 2 * bend, out=0 * bend, where=bend > 0)
        points = point + np.clip(share, 0, 1) * (rows - point)
        values = radicand(points)
        point, least = points[:, [values.argmin()]], values.min()
    return max(float(np.quantile(under, _ROUNDED_SHARE) - 4 * least), 0.0)


def with_all_directions(predictor: Predictor, columns: Sequence[Array]) -> Predictor:
    form, coefs, basis = predictor.form, predictor.coefs, predictor.basis
    whitened, free_level = basis.whitened(columns), basis.specification.free_level
    free = split_directions(form, whitened, coefs, np.eye(len(coefs)), free_level)[0]
    return replace(predictor, free=free, lift=_lift(predictor, columns))


def pointed(predictor: Predictor) -> tuple[Predictor, Array] | None:
    """The bare V or cone with the same vertex as a rounded turn, in no particular scale, and the
    derivative of its radicand at the vertex. ``None`` if there is no such turn."""
    form, structure, coefs = predictor.form, predictor.basis.structure, predictor.coefs
    if structure.mixed or not np.array_equal(form.loadings, structure.form.loadings):
        return None
    matrix = form.matrix(coefs)
    vertex = np.append(1.0, -np.linalg.pinv(matrix[1:, 1:], _FLAT) @ matrix[0, 1:])
    least, *slopes = matrix @ vertex
    size = np.trace(matrix[1:, 1:])
    under = root.radicand(form, coefs[None], np.array([[least]]))[0, 0]
    if min(under, size) < _FLAT or np.abs(slopes).max() > _FLAT * size:
        return None
    matrix[0, 0] -= least
    entries, rounds_off = tuple(form.pairs), np.zeros(len(coefs))
    rounds_off[: form.n_pairs] = form.multiplicity * np.outer(vertex, vertex)[entries]
    coefs = coefs.copy()
    coefs[: form.n_pairs] = matrix[entries] / size
    coefs[form.n_inside : form.n_curve], coefs[form.n_curve :] = 1.0, 0.0
    return replace(predictor, coefs=coefs, rounding=np.inf), rounds_off


def widened(solution: Solution, columns: Sequence[Array]) -> Solution:
    """With the directions that an edge drops. The parameters have no derivative along those."""
    predictor = solution.predictor
    if solution.edges.status == "interior":
        lift = _lift(predictor, columns) if predictor.basis.structure.raised else 0.0
        return (
            replace(solution, predictor=replace(predictor, lift=lift), curvature=None)
            if lift
            else solution
        )
    predictor = with_all_directions(predictor, columns)
    return replace(
        solution,
        predictor=predictor,
        sensitivity=np.zeros((len(solution.params), predictor.n_directions)),
        marks=tuple(UNIDENTIFIED if mark == ESTIMATED else mark for mark in solution.marks),
        curvature=None,
    )
