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

# Derivatives round off a kink or the wall over a tenth of the rows. Those may all be tied there, so
# it is also over a small part of the radicand further out.
_SHARES, _NEAR = np.array([0.1, 0.5, 0.9]), np.array([1.0, 0.03, 0.005])
_FLAT = 1e-12  # of the radicand, whose typical size is 1
_MOST_ROWS, _DESCENTS = 100_000, 3


def quantiles(values: Array, shares: Array | float, counts: Array | None) -> Array:
    """The same as of rows that are repeated ``counts`` times."""
    if counts is None:
        return np.asarray(np.sort(values)[np.ceil(shares * len(values)).astype(int) - 1])
    order = values.argsort()
    totals = counts[order].cumsum()
    return np.asarray(values[order[totals.searchsorted(shares * totals[-1])]])


def _lift(predictor: Predictor, columns: Sequence[Array], counts: Array | None) -> float:
    """What rounds a sharp turn off over a share of the rows, so that its place has an error."""
    form, coefs = predictor.form, predictor.coefs[None]
    some = slice(None, None, columns[0].shape[1] // _MOST_ROWS + 1)
    rows = predictor.basis.whitened([block[:, some] for block in columns])[: form.loadings.shape[1]]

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
    reach = np.max(_NEAR * quantiles(under, _SHARES, None if counts is None else counts[some]))
    return max(float(reach - 4 * least), 0.0)


def widened(solution: Solution, columns: Sequence[Array], counts: Array | None) -> Solution:
    """With the directions that an edge drops. The parameters have no derivative along those."""
    predictor = solution.predictor
    if solution.edges.status == "interior":
        lift = _lift(predictor, columns, counts) if predictor.basis.structure.raised else 0.0
        return (
            replace(solution, predictor=replace(predictor, lift=lift), curvature=None)
            if lift
            else solution
        )
    basis, moves = predictor.basis, np.eye(len(predictor.coefs))
    whitened, free_level = basis.whitened(columns), basis.specification.free_level
    form, coefs = predictor.form, predictor.coefs.copy()
    # A root that is 0 throughout has no derivatives, but as a flat parabola it has.
    if is_flat := form.raised and np.abs(coefs[: form.n_pairs]).max() < _FLAT:
        coefs[form.n_inside] = 0.0
    free, dropped = split_directions(form, whitened, coefs, moves, free_level)
    unidentified = dropped if is_flat else predictor.unidentified
    predictor = replace(predictor, coefs=coefs, free=free, unidentified=unidentified)
    predictor = replace(predictor, lift=_lift(predictor, columns, counts))
    return replace(
        solution,
        predictor=predictor,
        sensitivity=np.zeros((len(solution.params), predictor.n_directions)),
        marks=tuple(UNIDENTIFIED if mark == ESTIMATED else mark for mark in solution.marks),
        curvature=None,
    )
