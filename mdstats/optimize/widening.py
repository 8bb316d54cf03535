"""The directions from which effects take their errors, where the truth may lie off an edge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.solution import Solution
from mdstats.optimize.tangent import split_directions
from mdstats.predictor import quadratic, root
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED

_ROUNDED_SHARE = 0.1  # of the rows, over which derivatives round off a kink or the wall


def widened(solution: Solution, columns: Sequence[Array]) -> Solution:
    """With the directions that an edge drops. The parameters have no derivative along those."""
    predictor = solution.predictor
    form, coefs, basis = predictor.form, predictor.coefs, predictor.basis
    some = [block[:, :: block.shape[1] // 5000 + 1] for block in columns]
    f = quadratic.evaluate(form, coefs[None], basis.whitened(some)).value
    under = root.radicand(form, coefs[None], f)
    lift = max(float(np.quantile(under, _ROUNDED_SHARE) - 4 * under.min()), 0.0)
    lift *= basis.structure.raised or solution.edges.status != "interior"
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
