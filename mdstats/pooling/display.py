"""The report and the plot of one variable, from pooled parts."""

import math
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.inference.reference import check_curves_differ
from mdstats.inference.terms import association_test
from mdstats.plots import adjusted
from mdstats.plots.curves import Picture, with_data
from mdstats.pooling import turns
from mdstats.pooling.curves import curve_table
from mdstats.pooling.imputations import Imputations
from mdstats.report import gathering
from mdstats.report.findings import Report


@one_thread()
def report(
    imputed: Imputations, var: str, ref: Any, values: Any, by: str | None, at: Any, alpha: float
) -> Report:
    model, typical = imputed.model, gathering.round_percentiles(imputed.model, var)
    groups = None if by is None else turns.turning_points_by(imputed, var, by, at, alpha)
    points = groups.points if groups else {None: turns.turning_point(imputed, var, at, alpha, None)}
    used = float(typical[2]) if ref is None else ref
    if values is None:
        own = points[None].estimate if isinstance(used, str) and by is None else used
        values = np.union1d(typical, [own] * bool(isinstance(own, Real) and math.isfinite(own)))
    table = curve_table(imputed, var, values, used, at, by, alpha)
    notes = [gathering.reference_note(var, ref, table.attrs["ref"])]
    notes += gathering.turn_notes(points, by)
    if table.iloc[:, -4].isna().any():
        notes.append("The curve is undefined where some fit has f < 0, or cannot determine it.")
    if settings := ", ".join(f"{name} = {value}" for name, value in (at or {}).items()):
        notes.append(f"The turn and the table are at {settings}; the P values are for all rows.")
    if others := [name for name in model.encoder.variables if name not in (var, by)]:
        notes.append(f"Adjusted for {', '.join(others)}.")
    if any(f.solution.edges.separated or not f.solution.evidence.converged for f in imputed.fits):
        notes.append("Some fit has no finite optimum, or did not reach it: see summary().")
    pvalues = {"association": turns.joint(association_test(f, var) for f in imputed.fits).pvalue}
    try:
        pvalues["non-linearity"] = turns.nonlinearity_test(imputed, var).pvalue
    except DataError as error:
        notes.append(f"Non-linearity is left out: {error}.")
    if groups:
        pvalues |= {"unequal curves": groups.curves_pvalue, "unequal turns": groups.pvalue}
    sizes = [(fit.model.totals.nobs, fit.model.totals.n_events or 0) for fit in imputed.fits]
    nobs, events = np.mean(sizes, axis=0).round().tolist()
    outcome = "hazard" if model.specification.free_level else model.layout.outcome
    events = None if model.totals.n_events is None else events
    found = [gathering.turn_of(point, group) for group, point in points.items()]
    gaps = groups.differences if groups else None
    return Report(var, outcome, nobs, events, pvalues, found, table, alpha, notes, by, gaps)


@one_thread()
def picture(
    imputed: Imputations,
    var: str,
    ref: Any,
    by: str | None,
    at: Any,
    bins: int | None,
    xlim: Any,
    alpha: float,
) -> Picture:
    model, first = imputed.model, imputed.fits[0]
    along, held = adjusted.sweep(model, var, xlim), adjusted.held(model, at, var, by)
    if by is not None and by not in model.encoder.variables:
        check_curves_differ(model, var, by)
    groups, points, tables = adjusted.groups(model, by, held), {}, {}
    if along.levels is None:
        with suppress(DataError):  # groups with one curve have one turn
            points = turns.turning_points_by(imputed, var, by, held, alpha).points if by else {}
        points = points or {None: turns.turning_point(imputed, var, held, alpha, None)}
    found = [gathering.turn_of(point, group) for group, point in points.items() if point.inside]
    if xlim is None and along.levels is None:
        ends = [*along.grid[[0, -1]], *(turn.estimate for turn in found if turn.supported)]
        along = replace(along, grid=np.linspace(min(ends), max(ends), len(along.grid)))
    for group in groups:
        values, own = along.values, along.places[group.rows]
        if along.levels is None:
            values = np.union1d(values, [t.estimate for t in found] + [ref] * isinstance(ref, Real))
            values = values.clip(own.min(), own.max()) if by else values
            values = np.unique(values.clip(*along.grid[[0, -1]]))
        table = curve_table(imputed, var, values, ref, group.at, None, alpha)
        tables[by and group.at[by]] = table
    moved = adjusted.is_adjusted(model, var, groups)
    outcome = adjusted.outcome_label(model, table.attrs["measure"], moved, held)
    rows = replace(adjusted.sweep(first.model, var), grid=along.grid)
    labels = [group.label if by else "pooled fit" for group in groups]
    shown = Picture(rows, tables, labels, outcome, alpha, found, data_note=", first imputation")
    groups = [replace(group, rows=imputed.split(group.rows)[0]) for group in groups]
    return with_data(shown, first, groups, bins, False, alpha)
