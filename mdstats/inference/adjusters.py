"""The columns that stand for everything but one variable, in the test of its shape."""

import numpy as np

from mdstats._typing import Array
from mdstats.inference import regression
from mdstats.inference.curve import Curve
from mdstats.inference.reference import as_columns

_MOST_SPLINED, _ROWS_PER_KNOT = 8, 40


def adjusters(curve: Curve) -> Array:
    """Covariates enter as they are, and other axes' columns as splines.

    Whatever another variable's curve leaves over would be credited to a variable that is correlated
    with it. Interactions enter as departures from the row at which the curve is drawn.
    """
    fit, design, name = curve.fit, curve.fit.model.design, curve.name
    along, centred = curve.mean_columns(curve.observed), curve.observed - curve.observed.mean()
    on_axes, linear = [np.zeros((0, len(centred)))], [_without_variable(curve)]
    for block, columns, reference in zip(design.layout.blocks, design.columns, along, strict=True):
        is_axis = block.kind != "covariate"
        shares_axis = is_axis and any(name in term.variables for term in block.terms)
        for term in block.terms:
            own = slice(term.start, term.stop)
            if name in term.variables:
                linear += [columns[own] - reference[own]] * (len(term.variables) > 1)
                continue
            (on_axes if is_axis else linear).append(columns[own])
            if shares_axis:
                linear.append((columns[own] - reference[own]) * centred)
    curved = regression.standardised(np.concatenate(on_axes))
    parts = [np.ones((1, len(design.endog))), regression.standardised(np.concatenate(linear))]
    parts.append(regression.with_squares(curved, crossed=True))
    if len(curved) <= _MOST_SPLINED:
        parts += [_hinges(column, fit.model.counts) for column in curved]
    return np.concatenate(parts)


def _without_variable(curve: Curve) -> Array:
    """The fitted mean with the variable held still, if other variables are under the root."""
    model = curve.fit.model
    count = len(curve.observed)
    inside = {name for axis in model.layout.axes for term in axis.terms for name in term.variables}
    if not inside - {curve.name}:
        return np.zeros((0, count))
    values = model.design.variables | {curve.name: curve.row.typical[curve.name]}
    means = curve.fit.predictor.eta(model.encoder.encode(as_columns(model, values, count)).columns)
    return np.nan_to_num(means - curve.fit.predictor.offset)[None]


def _hinges(column: Array, counts: Array | None) -> Array:
    order = np.argsort(column[:: (stride := max(len(column) // 20_000, 1))])
    below = np.cumsum(np.ones(len(order)) if counts is None else counts[::stride][order])
    count = int(min(stride * below[-1] // _ROWS_PER_KNOT, 5))
    places = below.searchsorted(np.arange(1, count + 1) / (count + 1) * below[-1])
    return np.maximum(column - column[::stride][order[places], None], 0.0)
