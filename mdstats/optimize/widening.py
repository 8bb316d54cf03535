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


def widened(solution: Solution, columns: Sequence[Array]) -> Solution:
    """With the directions that an edge drops. The parameters have no derivative along those."""
    predictor = solution.predictor
    form, coefs, basis = predictor.form, predictor.coefs, predictor.basis
    may_be_sharp = basis.structure.raised or solution.edges.status != "interior"
    lift = _lift(predictor, columns) if may_be_sharp else 0.0
    if solution.edges.status == "interior":
        return (
            replace(solution, predictor=replace(predictor, lift=lift), curvature=None)
            if lift
            else solution
        )
    whitened, free_level = basis.whitened(columns), basis.specification.free_level
    free = split_directions(form, whitened, coefs, np.eye(len(coefs)), free_level)[0]
    return replace(
        solution,
        predictor=replace(predictor, free=free, lift=lift),
        sensitivity=np.zeros((len(solution.params), free.shape[1])),
        marks=tuple(UNIDENTIFIED if mark == ESTIMATED else mark for mark in solution.marks),
        curvature=None,
    )
