"""The columns that stand for everything but one variable, in the study of its shape."""

from functools import cached_property

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.fit.bound_model import BoundModel
from mdstats.inference.curve import Curve
from mdstats.inference.reference import observed_values, only_extremes, under_root
from mdstats.inference.regression import standardised
from mdstats.inference.splines import Spread, natural_spline

_MOST_SPLINED, _MOST_KNOTS, _ROWS_PER_COLUMN, _OUTER_KNOT = 8, 7, 25, 0.01
_CURVE_POINTS = 400

Rows = Array | slice


class Adjusters:
    """On ``rows``, where the variable has ``values``; ``size`` rows' worth of columns are afforded.

    A modifier is a variable that the model lets change the curve. Its columns are 0 where the curve
    is drawn, so their products with the variable leave the curve there to be estimated.
    """

    def __init__(self, curve: Curve, rows: Rows, values: Array, size: float) -> None:
        self._curve, self._model, self._rows, self._size = curve, curve.fit.model, rows, size
        self._counts = None if self._model.counts is None else self._model.counts[rows]
        self._line = values - np.average(values, weights=self._counts)
        layout, name = self._model.layout, curve.name
        terms = [term.variables for block in layout.blocks for term in block.terms]
        crossed = {other for term in terms if name in term for other in term} - {name}
        rooted = under_root(layout) if name in under_root(layout) else set()
        self.crossed = self._departures(crossed)
        self.modifiers = np.concatenate([self.crossed, self._departures(rooted - crossed - {name})])

    @cached_property
    def as_modelled(self) -> Array:
        """The constant, and the columns of the terms that do not read the variable."""
        columns = term_columns(self._model, self._curve.name, reading=False)[:, self._rows]
        return np.concatenate([np.ones((1, len(self._line))), standardised(columns)])

    @cached_property
    def additive(self) -> Array:
        """With splines, since what a covariate's line leaves over is credited to the variable."""
        own = plain_columns(self._model)
        columns = [found[0][1][self._rows] for n, found in own.items() if n != self._curve.name]
        columns = [column for column in columns if not only_extremes(column)]
        afforded = int(self._size / _ROWS_PER_COLUMN)
        if len(columns) > (most := min(_MOST_SPLINED, afforded)):
            columns = sorted(columns, key=self._relation, reverse=True)[:most]
        n_knots = min(2 + afforded // max(len(columns), 1), _MOST_KNOTS)
        knots = (Spread(column, self._counts).knots(n_knots, _OUTER_KNOT) for column in columns)
        curved = [natural_spline(*pair)[1:] for pair in zip(columns, knots, strict=True)]
        return np.concatenate([self.as_modelled, self.modifiers, *curved])

    @cached_property
    def for_lines(self) -> Array:
        """Also a slope for each modifier."""
        if not len(self.modifiers):
            return self.additive
        return np.concatenate([self.additive, self.modifiers * self._line])

    @cached_property
    def for_curves(self) -> Array:
        """Also the ways in which a row's curve may depart from the one that is drawn."""
        if not len(self.modifiers):
            return self.additive
        curve = self._curve
        observed = curve.observed[self._rows]
        points = np.unique(
            Spread(observed, self._counts).quantiles(np.linspace(0, 1, _CURVE_POINTS))
        )
        fitted = curve.fit.eta[self._rows] - np.interp(observed, points, curve.eta(points))
        bends = self.crossed * self._line**2
        return np.concatenate([self.for_lines, bends, np.nan_to_num(fitted)[None]])

    def _departures(self, names: set[str]) -> Array:
        weights = None if self._model.weights is None else self._model.weights[self._rows]
        parts = [np.zeros((0, len(self._line)))]
        for name in sorted(names):
            values = observed_values(self._model, name)[self._rows]
            if isinstance(values, pd.Categorical):
                dummies = 1.0 * (values.codes == np.unique(values.codes)[1:, None])
                parts += [row[None] - np.average(row, weights=weights) for row in dummies]
            elif np.ptp(values):
                parts.append(values[None] - self._curve.row.typical[name])
        return np.concatenate(parts)

    def _relation(self, column: Array) -> float:
        """The greatest correlation of a column or its square with the variable or its square."""
        centred = column - np.average(column, weights=self._counts)
        cov = np.cov([centred, centred**2, self._line, self._line**2], aweights=self._counts)
        spread = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), np.inf))
        return float(np.abs(cov / np.outer(spread, spread))[:2, 2:].max())


def term_columns(model: BoundModel, name: str, reading: bool) -> Array:
    """The columns of the terms that read a variable, or of those that do not."""
    parts = [
        columns[term.start : term.stop]
        for block, columns in zip(model.layout.blocks, model.design.columns, strict=True)
        for term in block.terms
        if (name in term.variables) == reading
    ]
    return np.concatenate([np.zeros((0, len(model.design.endog))), *parts])


def plain_columns(model: BoundModel) -> dict[str, list[tuple[str, Array]]]:
    """By variable, the name and values of each term that is one number made from it alone."""
    found: dict[str, list[tuple[str, Array]]] = {}
    for block, columns in zip(model.layout.blocks, model.design.columns, strict=True):
        for term in block.terms:
            if len(term.variables) == 1 and block.columns[term.start : term.stop] == (term.name,):
                found.setdefault(term.variables[0], []).append((term.name, columns[term.start]))
    return found
