"""The numbers behind a plot of one variable: its curve, its groups and its partial residuals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.design.layout import Columns
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.inference.prediction import mean_and_variance
from mdstats.inference.reference import AverageRow, observed_values, only_extremes, read_at
from mdstats.plots.text import shown

_GRID = 401
_FEW_VALUES, _MOST_GROUPS = 5, 12
_QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True, eq=False)
class Sweep:
    """A variable along the horizontal axis: a range, or ``levels`` placed at 0, 1, 2 and so on."""

    name: str
    observed: Any
    places: Array  # of the fitted rows
    grid: Array
    levels: list[Any] | None


@dataclass(frozen=True, eq=False)
class Group:
    """One curve: the values that it holds other variables at, and the rows drawn around it."""

    label: str
    at: dict[str, Any]
    rows: Array | slice


def sweep(fit: Fit, name: str) -> Sweep:
    observed = observed_values(fit.model, name)
    if isinstance(observed, pd.Categorical):
        levels, places = list(observed.categories), observed.codes.astype(float)
        return Sweep(name, observed, places, np.arange(len(levels), dtype=float), levels)
    low, high = float(observed.min()), float(observed.max())
    if only_extremes(observed):
        levels, places = sorted({low, high}), (observed > low).astype(float)
        return Sweep(name, observed, places, np.arange(len(levels), dtype=float), levels)
    return Sweep(name, observed, observed, np.linspace(low, high, _GRID), None)


def held(fit: Fit, at: Mapping[str, Any] | None, *drawn: str | None) -> dict[str, Any]:
    """``at``, checked against the variables that the plot itself varies."""
    values = read_at(fit.model, at)
    names = [*values, *(name for name in drawn if name is not None)]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} has two roles in this plot; name each variable once")
    return values


def groups(fit: Fit, by: str | None, at: dict[str, Any]) -> list[Group]:
    if by is None:
        return [Group("fitted mean", at, slice(None))]
    values, codes = _divided(observed_values(fit.model, by), fit.model.weights)
    if len(values) > _MOST_GROUPS:
        raise ValueError(
            f"{by!r} has {len(values)} levels, and more than {_MOST_GROUPS} curves cannot be told "
            f"apart; draw one level at a time, with at={{{by!r}: level}}"
        )
    return [
        Group(f"{by} = {shown(value)}", at | {by: value}, np.flatnonzero(codes == code))
        for code, value in enumerate(values)
    ]


def _divided(observed: Any, weights: Array | None) -> tuple[list[Any], Array]:
    """The values to draw curves at, and the nearest of them to each row."""
    if isinstance(observed, pd.Categorical):
        return list(observed.categories), observed.codes
    values, inverse = np.unique(observed, return_inverse=True)
    if len(values) > _FEW_VALUES:
        below = np.cumsum(np.bincount(inverse, weights))
        values = np.unique(values[below.searchsorted(np.multiply(_QUANTILES, below[-1]))])
    return values.tolist(), np.searchsorted((values[1:] + values[:-1]) / 2, observed)


def estimates(fit: Fit, columns: Columns) -> tuple[Array, Array]:
    """Means and their standard errors, NaN where the fit says nothing."""
    means, variances = mean_and_variance(fit.for_effects, columns)
    means[fit.predictor.undetermined(columns)] = np.nan
    return means, np.where(np.isnan(means), np.nan, standard_errors(variances))


def on_grid(fit: Fit, along: Sweep, at: dict[str, Any]) -> tuple[Array, Array]:
    values = along.grid if along.levels is None else along.levels
    return estimates(fit, AverageRow(fit.model, at).mean_columns({along.name: values}))


def at_rows(fit: Fit, along: Sweep, drawn: list[Group]) -> Array:
    """The height of each row's own curve at that row."""
    heights = np.empty(len(along.places))
    for group in drawn:
        values = along.observed[group.rows]
        if len(values):
            columns = AverageRow(fit.model, group.at).mean_columns({along.name: values})
            heights[group.rows] = fit.predictor.eta(columns)
    return heights


def is_adjusted(fit: Fit, along: Sweep, drawn: list[Group]) -> bool:
    """Whether any row differs from its curve in another variable, and so has been moved."""
    variables = fit.model.design.variables
    return not all(
        name in group.at and bool((variables[name][group.rows] == group.at[name]).all())
        for name in variables.keys() - {along.name}
        for group in drawn
    )


def outcome_label(fit: Fit, adjusted: bool, at: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{name} = {shown(value)}" for name, value in at.items())
    notes = ["adjusted"] * adjusted + [f"at {settings}"] * bool(at)
    return fit.model.layout.outcome + (f" ({', '.join(notes)})" if notes else "")
