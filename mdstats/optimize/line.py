"""A line is a V with its vertex anywhere outside the data. Put that at one place, far away."""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.minima import Minimum
from mdstats.optimize.objective import Objective
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic, root

_STRAIGHT = 1e-6  # the most that a line's root changes with its vertex
_FAR_VERTEX = 10.0  # times the root's largest size, or the score's


def as_line(data: WhitenedData, best: Minimum) -> Minimum:
    """``best`` itself if it is no line."""
    form, system, theta = data.form, best.system, best.theta.copy()
    in_vertex_coordinates = form.raised and not system.rows and best.structure.bend_range is None
    if not (in_vertex_coordinates or (system.raised and (best.held is None or not best.held[0]))):
        return best
    inside = data.columns[: form.loadings.shape[1]]
    ends = inside[:, np.append(inside.argmin(axis=1), inside.argmax(axis=1))]

    def values(coefs: Array, columns: Array) -> Array:
        return root.evaluate(form, coefs, quadratic.evaluate(form, coefs, columns).value).value

    rise = 0.0
    if in_vertex_coordinates:
        level = _FAR_VERTEX * abs(theta[2]) * np.abs(ends[0]).max()
        rise = level - abs(theta[1])
        theta[:2] = 1.0, np.copysign(level, theta[1])
        theta[system.size] -= form.sign * rise
    else:
        theta[0] = 1 / np.sqrt(2 + _FAR_VERTEX * np.abs(values(best.coefs[None], ends)).max())
    coefs = Objective(data, system.polynomial, False).coefficients(theta[None])
    for columns in (ends, inside):
        change = values(coefs, columns) - values(best.coefs[None], columns)
        if not np.abs(change - rise).max() < _STRAIGHT:
            return best
    return replace(best, theta=theta, coefs=coefs[0], lowest=1.0)
