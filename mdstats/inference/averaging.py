"""Means and slopes, averaged over the fitted rows or taken at the average row.

A total is an array: the value, NaN where the fit says nothing, and then its derivatives.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.design.layout import Columns
from mdstats.fit.fitted import Fit
from mdstats.inference.reference import (
    AverageRow,
    as_columns,
    neighbours,
    read_at,
    starts_vertically,
    under_root,
    without_jumps,
)
from mdstats.predictor.fitted import Blocks


class Averaging:
    """``at`` is "overall" or "mean", and ``given`` sets variables in every row."""

    def __init__(self, fit: Fit, at: Any, given: Mapping[str, Any] | None) -> None:
        if not isinstance(at, str) or at not in ("overall", "mean"):
            raise ValueError(
                f'at is {at!r}; use "overall", "mean", or a dict of values by variable'
            )
        model = fit.model
        self._model, self._predictor, self._link = model, fit.predictor, model.link
        self._fixed, self._overall = read_at(model, given), at == "overall"
        self.where = "averaged over the rows" if self._overall else "at the mean"
        self.where += "".join(f", {name} = {value}" for name, value in self._fixed.items())
        count = len(model.design.endog) if self._overall else 1
        counted = self._overall and model.weights is not None and model.weight_kind != "precision"
        weights = np.asarray(model.weights) if counted else np.ones(count)
        self._weights = weights / weights.sum()
        offset = model.family.offset if self._overall else self._row.offset
        self._offset = np.broadcast_to(0.0 if offset is None else offset, count)

    @cached_property
    def _row(self) -> AverageRow:
        return AverageRow(self._model, self._fixed)

    def means(self, name: str, values: Sequence[Any]) -> Array:
        """The total of the mean with the variable at each value, one to a column."""
        if len(values) < 3 or not self._only_shifts(name):
            each = [self._means({name: value}, np.zeros((1, 1))) for value in values]
            return np.concatenate(each, axis=1)
        # One pass over the rows then serves every level.
        eta, jacobian = self._row.gradient(self._predictor, {name: values})
        shifts = np.concatenate([eta[None], jacobian])
        first = int(np.isnan(eta).argmin())
        return self._means({name: values[first]}, shifts - shifts[:, [first]])

    def slope(self, name: str) -> Array:
        """The total of the mean's slope in a variable."""
        model, link, observed = self._model, self._link, self._model.design.variables[name]
        own = self._fixed.get(name, observed) if self._overall else self._row.typical[name]
        values = np.broadcast_to(own, self._weights.shape)
        below, above = neighbours(observed, values)
        here, shares = self._here if self._overall else self._columns({name: values})
        low, high = (self._columns({name: each})[0] for each in (below, above))
        step, span = above - below, np.ptp(observed)
        total = np.zeros(1 + self._predictor.n_directions)
        if (
            not span
            or not without_jumps(model, low, high, step, span)
            or (values.min() == observed.min() and starts_vertically(model, name))
            or self._undetermined(low, high)
        ):
            return total + np.nan
        weights = self._weights / step
        if not link.is_identity:
            eta, jacobian = self._linearised if self._overall else self._gradient(here, shares)
            weights, bends = weights * link.slope(eta), weights * link.bend(eta)
        for span, change, gradient in _merged(
            self._predictor.differential(here, low, high), shares
        ):
            total += np.append(change @ weights[span], gradient @ weights[span])
            if not link.is_identity:
                total[1:] += jacobian[:, span] @ (change * bends[span])
        return total

    def _means(self, changed: Mapping[str, Any], shifts: Array) -> Array:
        """With each of the ``shifts``, a total, added to every row's predictor."""
        columns, shares = self._columns(changed)
        totals = np.zeros((1 + self._predictor.n_directions, shifts.shape[1]))
        for span, eta, jacobian in _merged(self._predictor.linearised(columns), shares):
            shifted, weights = eta + self._offset[span] + shifts[0, :, None], self._weights[span]
            slopes = self._link.slope(shifted) * weights
            totals[0] += self._link.mean(shifted) @ weights
            totals[1:] += jacobian @ slopes.T
            if len(shifts) > 1:
                totals[1:] += shifts[1:] * slopes.sum(axis=1)
        return totals + np.nan if self._undetermined(columns) else totals

    def _columns(self, changed: Mapping[str, Any]) -> tuple[Columns, Array | None]:
        """With the shares of the average row's cells."""
        if not self._overall:
            return self._row.cells(changed)
        model, design = self._model, self._model.design
        if not (changed or self._fixed):
            return design.columns, None
        values = design.variables | self._fixed | dict(changed)
        return model.encoder.encode(as_columns(model, values, len(design.endog))).columns, None

    @cached_property
    def _here(self) -> tuple[Columns, Array | None]:
        return self._columns({})

    @cached_property
    def _linearised(self) -> tuple[Array, Array]:
        return self._gradient(*self._here)

    def _gradient(self, columns: Columns, shares: Array | None) -> tuple[Array, Array]:
        _, *parts = zip(*_merged(self._predictor.linearised(columns), shares), strict=True)
        eta, jacobian = (np.concatenate(part, axis=-1) for part in parts)
        return eta + self._offset, jacobian

    def _undetermined(self, *rows: Columns) -> bool:
        return any(self._predictor.undetermined(columns).any() for columns in rows)

    def _only_shifts(self, name: str) -> bool:
        """Whether the variable moves every row's predictor by the same amount."""
        layout = self._model.layout
        terms = (term.variables for term in layout.covariates.terms if name in term.variables)
        return name not in under_root(layout) and all(len(term) == 1 for term in terms)


def _merged(blocks: Blocks, shares: Array | None) -> Blocks:
    """The average row's cells as one row."""
    if shares is None:
        return blocks
    _, *parts = zip(*blocks, strict=True)
    values, jacobian = (np.concatenate(part, axis=-1) @ shares[:, None] for part in parts)
    return iter([(slice(None), values, jacobian)])
