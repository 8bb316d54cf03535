"""The numbers behind a plot of one variable: its frame, its groups, and the data beside a curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array, At
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit
from mdstats.inference.curve_table import curve_estimates
from mdstats.inference.misfit import bin_shifts
from mdstats.inference.reference import (
    AverageRow,
    observed_values,
    only_extremes,
    read_at,
    subgroups,
)
from mdstats.report.formats import shown

_GRID, _MOST_GROUPS = 401, 12
_TRIMMED, _MARGIN = 0.01, 0.15  # of the rows at each end, and of the range that is left
_MOST_BINS, _BIN_SIZE, _FEW_VALUES = 10, 20, 15  # a bin's size is in events, where they are rarer


@dataclass(frozen=True, eq=False)
class Sweep:
    """A variable along the horizontal axis: a range, or ``levels`` placed at 0, 1, 2 and so on."""

    name: str
    observed: Any
    weights: Array | None
    places: Array  # of the fitted rows
    grid: Array
    levels: list[Any] | None

    @property
    def values(self) -> Any:
        return self.grid if self.levels is None else self.levels

    @property
    def framed(self) -> Array:
        return (self.places >= self.grid[0]) & (self.places <= self.grid[-1])


@dataclass(frozen=True, eq=False)
class Group:
    """One curve: the values that it holds other variables at, and the rows drawn around it."""

    label: str
    at: dict[str, Any]
    rows: Array


def sweep(model: BoundModel, name: str, xlim: Any = None, whole: bool = False) -> Sweep:
    """Unless it is to be ``whole``, the range leaves out a few rows that lie far from the rest."""
    observed, weights = observed_values(model, name), model.weights
    if isinstance(observed, pd.Categorical):
        levels, places = list(observed.categories), observed.codes.astype(float)
        return Sweep(name, observed, weights, places, np.arange(float(len(levels))), levels)
    low, high = float(observed.min()), float(observed.max())
    if only_extremes(observed):
        levels, places = sorted({low, high}), (observed > low).astype(float)
        return Sweep(name, observed, weights, places, np.arange(float(len(levels))), levels)
    if xlim is not None:
        if np.shape(xlim) != (2,) or not -np.inf < xlim[0] < xlim[1] < np.inf:
            raise ValueError(f"xlim is {xlim!r}; give a lower and a higher value of {name!r}")
        low, high = xlim
    elif not whole:
        low, high = _bulk(observed)
    return Sweep(name, observed, weights, observed, np.linspace(low, high, _GRID), None)


def _bulk(values: Array) -> tuple[float, float]:
    trimmed = max(int(_TRIMMED * len(values)), min(len(values) // 20, 3))
    low, high = np.partition(values, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]]
    margin = _MARGIN * (high - low) or np.inf
    near = values[(values >= low - margin) & (values <= high + margin)]
    return float(near.min()), float(near.max())


def held(model: BoundModel, at: At, *drawn: str | None) -> dict[str, Any]:
    """``at``, checked against the variables that the plot itself varies."""
    values = read_at(model, at)
    names = [*values, *(name for name in drawn if name is not None)]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} has two roles in this plot; name each variable once")
    return values


def groups(model: BoundModel, by: str | None, at: dict[str, Any]) -> list[Group]:
    if by is None:
        return [Group("", at, np.arange(len(model.design.endog)))]
    found = subgroups(model, by)
    if len(found) > _MOST_GROUPS:
        raise ValueError(
            f"{by!r} has {len(found)} levels, and more than {_MOST_GROUPS} curves cannot be told "
            f"apart; draw one level at a time, with at={{{by!r}: level}}"
        )
    return [Group(f"{by} = {shown(value)}", at | {by: value}, rows) for value, rows in found]


def _on_scale(fit: Fit, name: str, eta: Array, ref: Any, at: dict[str, Any]) -> Array:
    """From the link's scale to that of the curve's table."""
    link = fit.model.link
    if ref is None:
        return link.mean(eta)
    base = curve_estimates(fit, name, [ref], None, at).values
    with np.errstate(over="ignore"):
        return np.exp(eta - base) if link.ratio_name else link.mean(eta) - link.mean(base)


def _bin_codes(places: Array, count: int, least: float) -> Array:
    """A bin for each of a few values, or else ``count`` bins of about as many rows each."""
    values, codes, sizes = np.unique(places, return_inverse=True, return_counts=True)
    if len(values) <= _FEW_VALUES and np.median(sizes) >= least:
        # A rare value joins the nearest that is not.
        common = values[sizes >= least]
        return np.searchsorted((common[1:] + common[:-1]) / 2, places)
    middles = (np.cumsum(sizes) - sizes / 2) / len(places)
    return np.asarray(np.unique((middles * count).astype(int), return_inverse=True)[1][codes])


def binned(
    fit: Fit, along: Sweep, drawn: list[Group], refs: list[Any], bins: int | None, alpha: float
) -> list[Array]:
    """For each group, its bins' places, estimates and limits: the curve, moved by their misfit."""
    model, framed = fit.model, along.framed
    if along.levels is not None or bins == 0 or fit.exact or not framed.any():
        return []
    n_rows, totals = len(framed), model.totals
    events = totals.n_events or totals.nobs
    if model.family_kind.name == "binomial" and events < totals.nobs:
        events = min(events, totals.nobs - events)
    least = _BIN_SIZE * max(n_rows / events, 1.0)
    codes, edges = np.full(n_rows, -1), [0]
    for group in drawn:
        rows = group.rows[framed[group.rows]]
        if len(rows):
            count = bins or int(np.clip(len(rows) / least, 4, _MOST_BINS / np.sqrt(len(drawn))))
            own = _bin_codes(along.places[rows], count, np.inf if bins else least / 2)
            codes[rows] = edges[-1] + own
        edges.append(codes.max() + 1)
    codes[codes < 0] = edges[-1]
    shifts, errors = bin_shifts(fit, codes, edges[-1])
    weights = np.ones(n_rows) if along.weights is None else along.weights
    centres = np.bincount(codes, weights * along.places) / np.bincount(codes, weights)
    centres = centres.clip(along.places.min(), along.places.max())
    margins = np.outer([0, -1, 1], errors) * critical_value(alpha, fit.for_effects.df_tests)
    found = []
    for group, ref, span in zip(drawn, refs, starmap(slice, pairwise(edges)), strict=True):
        if span.start == span.stop:
            found.append(np.empty((4, 0)))
            continue
        eta = curve_estimates(fit, along.name, centres[span], None, group.at).values
        values = _on_scale(fit, along.name, eta + (shifts + margins)[:, span], ref, group.at)
        found.append(np.vstack([centres[span], values]))
    return found


def partial_residuals(
    fit: Fit, along: Sweep, drawn: list[Group], refs: list[Any]
) -> tuple[Array, Array]:
    """The height of each row's own curve at that row, and the row's residual from there."""
    model, link = fit.model, fit.model.link
    if model.specification.free_level or (link.ratio_name and refs[0] is not None):
        remedy = "use plot_diagnostics()" if model.specification.free_level else "leave out ref="
        raise ValueError(f"single rows have no {link.ratio_name} to draw as points; {remedy}")
    heights, slopes = np.empty((2, len(along.places)))
    for group, ref in zip(drawn, refs, strict=True):
        row = AverageRow(model, group.at)
        eta = row.eta(fit.predictor, {along.name: along.observed[group.rows]}) + row.offset
        heights[group.rows] = _on_scale(fit, along.name, eta, ref, group.at)
        slopes[group.rows] = link.slope(eta)
    return heights, slopes * model.family.residuals(fit.eta, "working")


def is_adjusted(model: BoundModel, name: str, drawn: list[Group]) -> bool:
    """Whether any row differs from its curve in another variable, and so has been moved."""
    variables = model.design.variables
    return not all(
        other in group.at and bool((variables[other][group.rows] == group.at[other]).all())
        for other in variables.keys() - {name}
        for group in drawn
    )


def outcome_label(model: BoundModel, measure: str, adjusted: bool, at: Mapping[str, Any]) -> str:
    outcome = model.layout.outcome
    if model.specification.free_level:
        outcome = measure
    elif measure != "mean":
        joint = {"difference": "in", "rate": "of"}.get(measure, "for")
        outcome = f"{measure} {joint} {outcome}"
    elif model.family_kind.name == "binomial":
        outcome = f"probability of {outcome}"
    settings = ", ".join(f"{name} = {shown(value)}" for name, value in at.items())
    notes = ["adjusted"] * adjusted + [f"at {settings}"] * bool(at)
    return outcome + (f" ({', '.join(notes)})" if notes else "")
