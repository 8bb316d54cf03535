"""The rows at which curves and effects are evaluated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.design.layout import Columns
from mdstats.design.scope import suggestion
from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel


def check_variable(model: BoundModel, name: str) -> None:
    variables = model.encoder.variables
    if name not in variables:
        raise ValueError(
            f"{name!r} is not among the model's variables; {suggestion(str(name), variables)}"
        )


def observed_values(model: BoundModel, name: str) -> Any:
    """A variable's fitted rows: an array or, if it has only certain values, a Categorical.

    In ``C(dose) + age:dose`` the dose is a number, but the model has no value between two doses.
    """
    check_variable(model, name)
    values, info = model.design.variables[name], model.encoder.variables[name]
    if info.levels is None and model.encoder.reads_as_factor(name):
        return pd.Categorical(values.astype(np.int64) if info.kind == "integer" else values)
    return values


def numeric_values(model: BoundModel, name: str) -> Array:
    values = observed_values(model, name)
    if isinstance(values, pd.Categorical):
        raise DataError(f"{name!r} is a factor, so it has no curve; compare levels with contrast()")
    return np.asarray(values)


def only_extremes(observed: Array) -> bool:
    """Whether every value is the least or the greatest, which says nothing of a curve between."""
    return bool(((observed == observed.min()) | (observed == observed.max())).all())


def read_at(model: BoundModel, at: Mapping[str, Any] | None) -> dict[str, Any]:
    if at is not None and not isinstance(at, Mapping):
        raise ValueError(f'at is {at!r}; give values by variable, as in at={{"age": 50}}')
    for name, value in (at or {}).items():
        check_variable(model, name)
        if np.ndim(value) or pd.isna(value):
            raise ValueError(f"at gives {value!r} for {name!r}; give one value")
    return dict(at or {})


def as_columns(model: BoundModel, values: Mapping[str, Any], count: int) -> dict[str, Any]:
    """Spread single values over ``count`` rows, a level as a level whatever its type."""
    columns = dict(values)
    for name, value in values.items():
        if not np.ndim(value):
            is_level = model.encoder.variables[name].levels is not None
            codes = np.zeros(count, dtype=np.int8)
            columns[name] = (
                pd.Categorical([value]).take(codes) if is_level else np.full(count, value)
            )
    return columns


class AverageRow:
    """A row with every column at its mean, but for the terms of the variables that are set.

    In those terms, any other variable is at its mean or its commonest level.
    """

    def __init__(self, model: BoundModel, at: Mapping[str, Any] | None = None) -> None:
        self._bound, self._at = model, read_at(model, at)
        weights = model.weights
        self._means = [
            np.average(block, axis=1, weights=weights) if len(block) else block[:, 0]
            for block in model.design.columns
        ]
        observed = {name: observed_values(model, name) for name in model.design.variables}
        self.typical = {
            name: values.categories[np.bincount(values.codes, weights).argmax()]
            if isinstance(values, pd.Categorical)
            else float(np.average(values, weights=weights))
            for name, values in observed.items()
        } | self._at

    def columns(self, values: Mapping[str, Any]) -> Columns:
        """One row for each of the ``values``, which are arrays of one length."""
        count = max(map(np.size, values.values()), default=1)
        encoded = self._bound.encoder.encode(
            as_columns(self._bound, self.typical | dict(values), count)
        )
        if encoded.complete is not None:
            raise DataError(f"a value given for {', '.join(values)} is missing; give a number")
        given = {*values, *self._at}
        for block, array, means in zip(
            self._bound.layout.blocks, encoded.columns, self._means, strict=True
        ):
            for term in block.terms:
                if given.isdisjoint(term.variables):
                    array[term.start : term.stop] = means[term.start : term.stop, None]
        return encoded.columns


def neighbours(observed: Array, points: Array) -> tuple[Array, Array]:
    """Points a small step below and above, for a derivative, that stay within the data's range."""
    low, high = float(observed.min()), float(observed.max())
    reach = np.maximum(high - low, np.abs(points - low))
    if low > 0:
        # A transform such as log bends on the scale of the value itself.
        reach = np.where(points > 0, np.minimum(reach, 10 * points), reach)
    step = 1e-6 * np.where(reach > 0, reach, 1.0)
    below, above = points - step, points + step
    if low < high:
        inside = (points >= low) & (points <= high)
        below = np.where(inside, np.maximum(below, low), below)
        above = np.where(inside, np.minimum(above, high), above)
    return below, above


def starts_vertically(model: BoundModel, name: str) -> bool:
    """Whether a column's slope is infinite at the least value, as that of ``np.sqrt`` is at 0."""
    observed = model.design.variables[name]
    least = observed.min(keepdims=True)
    step = neighbours(observed, least)[1] - least
    columns = np.concatenate(AverageRow(model).columns({name: least + step * [0, 0.25, 1]}))
    near, far = np.abs(columns[:, 1:] - columns[:, :1]).T
    return bool(
        ((near > 0.3 * far) & (near < 0.99 * far) & (far > 1e-9 * np.abs(columns[:, 0]))).any()
    )


def without_jumps(
    model: BoundModel, below: Columns, above: Columns, step: Array, span: float
) -> bool:
    """Hold still the columns that jump, as that of ``I(age > 65)`` does. True if any move."""
    moves = False
    for low, high, fitted in zip(below, above, model.design.columns, strict=True):
        for index in np.flatnonzero((low != high).any(axis=1)):
            change = np.abs(high[index] - low[index])
            jumps = (change > 0.02 * np.ptp(fitted[index])) & (step < 1e-4 * span)
            high[index, jumps] = low[index, jumps]
            moves |= bool((change[~jumps] > 0).any())
    return moves
