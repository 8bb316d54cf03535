"""The rows at which curves and effects are evaluated."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.design import quote
from mdstats.design.column import Column
from mdstats.design.layout import Block, Columns, Layout
from mdstats.design.scope import suggestion
from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel
from mdstats.inference.splines import Spread
from mdstats.predictor.fitted import Predictor

_FEW_VALUES, _QUANTILES = 5, [0.1, 0.5, 0.9]


def check_variable(model: BoundModel, name: str) -> None:
    variables = model.encoder.variables
    if not isinstance(name, Hashable):
        raise ValueError(f"give the name of one variable, not {name!r}; call once for each")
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


class Cells(NamedTuple):
    """The rows behind some points of the average row: one for each point and group of rows."""

    columns: Columns
    shares: Array  # of the groups, which vary fastest

    def mean(self, values: Array) -> Array:
        """Over the groups, along the last axis."""
        return np.asarray(values.reshape(*values.shape[:-1], -1, len(self.shares)) @ self.shares)


class AverageRow:
    """A row with every column at its mean, but for the terms of the variables that are set.

    Half a dummy is no group's value, so the predictor is averaged over the levels of any factor, or
    number with two values, that is under the root or in those terms. Other variables in those terms
    are at their means. ``values`` are single values, or arrays of one length, by variable.
    """

    def __init__(self, model: BoundModel, at: Mapping[str, Any] | None = None) -> None:
        self._bound, self._at = model, read_at(model, at)
        weights = model.weights
        self._means = [
            np.average(block, axis=1, weights=weights) if len(block) else block[:, 0]
            for block in model.design.columns
        ]
        self._observed = {name: observed_values(model, name) for name in model.design.variables}
        self.typical = {
            name: values.categories[np.bincount(values.codes, weights).argmax()]
            if isinstance(values, pd.Categorical)
            else float(np.average(values, weights=weights))
            for name, values in self._observed.items()
        } | self._at
        self._groups: dict[frozenset[str], tuple[dict[str, Any], Array]] = {}

    @cached_property
    def offset(self) -> float:
        """The mean offset. An exposure is 1, so that a mean is a rate."""
        offset = self._bound.design.extras.get("offset")
        return 0.0 if offset is None else float(np.average(offset, weights=self._bound.weights))

    def eta(self, predictor: Predictor, values: Mapping[str, Any]) -> Array:
        """The predictor without the offset."""
        cells = self.cells(values)
        return cells.mean(predictor.eta(cells.columns))

    def gradient(self, predictor: Predictor, values: Mapping[str, Any]) -> tuple[Array, Array]:
        """The predictor, NaN where the fit says nothing, and its derivatives."""
        cells = self.cells(values)
        eta, jacobian = predictor.gradient(cells.columns)
        eta[predictor.undetermined(cells.columns)] = np.nan
        return cells.mean(eta), cells.mean(jacobian)

    def cells(self, values: Mapping[str, Any]) -> Cells:
        model, given = self._bound, frozenset([*values, *self._at])
        count = max(map(np.size, values.values()), default=1)
        if given not in self._groups:
            self._groups[given] = self._find_groups(given)
        levels, shares = self._groups[given]
        rows = self.typical | dict(values)
        if levels:
            point, group = np.divmod(np.arange(count * len(shares)), len(shares))
            rows |= {name: pd.Series(v).values[point] for name, v in values.items() if np.ndim(v)}
            rows |= {name: v[group] for name, v in levels.items()}
        encoded = model.encoder.encode(as_columns(model, rows, count * len(shares)))
        if encoded.complete is not None:
            raise DataError(f"a value given for {', '.join(values)} is missing; give a number")
        for block, array, means in zip(
            model.layout.blocks, encoded.columns, self._means, strict=True
        ):
            # An axis's groups stay apart only if all the terms of an interaction agree on the row.
            fixed = given if block.kind == "covariate" else _partners([block], {*given, *levels})
            for term in block.terms:
                if fixed.isdisjoint(term.variables):
                    array[term.start : term.stop] = means[term.start : term.stop, None]
        return Cells(encoded.columns, shares)

    def _find_groups(self, given: frozenset[str]) -> tuple[dict[str, Any], Array]:
        """The combinations of levels that occur, by variable, and their shares of the rows."""
        layout = self._bound.layout
        involved = (_partners(layout.blocks, given) | under_root(layout)) - given
        labels = {name: self._labels(name) for name in self._observed if name in involved}
        if not any(labels.values()):
            return {}, np.ones(1)
        codes = np.zeros(len(self._bound.design.endog), dtype=np.intp)
        for each in itertools.chain(*labels.values()):
            own, distinct = pd.factorize(each)
            codes = pd.factorize(codes * len(distinct) + own)[0]
        sizes = np.bincount(codes, self._bound.weights)
        example = np.empty(len(sizes), dtype=np.intp)
        example[codes] = np.arange(len(codes))
        levels = {
            name: values[example]
            if labels[name][0] is values
            else pd.Series(values).groupby(codes).quantile(interpolation="lower").to_numpy()
            for name, values in self._observed.items()
            if labels.get(name)
        }
        return levels, sizes / sizes.sum()

    def _labels(self, name: str) -> list[Any]:
        """What a variable divides the rows by: itself, or factors such as ``I(bmi > 30)``."""
        values, encoder = self._observed[name], self._bound.encoder
        if isinstance(values, pd.Categorical) or only_extremes(values):
            return [values]
        column = {name: Column(encoder.variables[name].kind, values)}
        return [
            factor.evaluate(column, len(values))
            for factor in encoder.factors.values()
            if factor.levels and {ref.name for ref in factor.program.inputs} == {name}
        ]


def under_root(layout: Layout) -> set[str]:
    return {name for axis in layout.axes for term in axis.terms for name in term.variables}


def _partners(blocks: Iterable[Block], names: Set[str]) -> frozenset[str]:
    """The variables of every term that reads one of ``names``."""
    terms = (term.variables for block in blocks for term in block.terms)
    return frozenset(name for term in terms if not names.isdisjoint(term) for name in term)


class Subgroup(NamedTuple):
    value: Any
    rows: Array  # positions among the fitted rows


def subgroups(model: BoundModel, by: str) -> list[Subgroup]:
    """A factor's levels, a number's few values, or three quantiles with the rows nearest each."""
    observed = observed_values(model, by)
    if isinstance(observed, pd.Categorical):
        values, codes = observed.categories, observed.codes
    else:
        spread = Spread(observed, model.weights)
        few = len(spread.distinct) <= _FEW_VALUES
        values = spread.distinct if few else np.unique(spread.quantiles(_QUANTILES))
        codes = np.searchsorted((values[1:] + values[:-1]) / 2, observed)
    groups = (Subgroup(v, np.flatnonzero(codes == code)) for code, v in enumerate(values.tolist()))
    return [group for group in groups if len(group.rows)]


def check_curves_differ(model: BoundModel, name: str, by: str) -> None:
    """Refuse groups whose curves can differ only in height, and show a formula that frees them."""
    layout, rule = model.layout, model.encoder.intercept_rule
    if by == name:
        raise ValueError(f"{name!r} is both the variable and by=; group by another variable")
    if by in _partners(layout.blocks, {name}) or {name, by} <= under_root(layout):
        return
    group = next(
        (t.name for b in layout.blocks for t in b.terms if t.variables == (by,)), quote(by)
    )

    def crossed(block: Block) -> list[str]:
        return [f"{t.name} * {group}" if name in t.variables else t.name for t in block.terms]

    axes = [
        f"{axis.kind}({' + '.join(['0'] * (not axis.intercept) + crossed(axis)) or 1})"
        for axis in layout.axes
    ]
    outer = crossed(layout.covariates)
    outer += [group] * (not any(term.endswith(group) for term in outer))
    start = ["1"] * (layout.covariates.intercept and bool(axes) and rule == "written")
    start += ["0"] * (not layout.covariates.intercept and rule == "usual")
    formula = f"{model.encoder.formula.split('~')[0].strip()} ~ {' + '.join(start + axes + outer)}"
    raise DataError(
        f"the formula gives every group of {by!r} one curve in {name}, apart from its height; "
        f'to let the curves differ, fit "{formula}"'
    )


def neighbours(observed: Array, points: Array) -> tuple[Array, Array]:
    """Points a small step below and above, for a derivative, that stay within the data's range."""
    low, high = float(observed.min()), float(observed.max())
    reach = np.maximum(high - low, np.abs(points - low))
    if low > 0:
        # A transform such as log bends on the scale of the value itself. Far below the data, a
        # step on that scale would be lost to rounding.
        own = 10 * np.maximum(points, 1e-3 * low)
        reach = np.where(points > 0, np.minimum(reach, own), reach)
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
    cells = AverageRow(model).cells({name: least + step * [0, 0.25, 1]})
    columns = cells.mean(np.concatenate(cells.columns))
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
