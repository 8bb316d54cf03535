"""The report and the plot of one variable, from pooled parts."""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.inference.terms import association_test
from mdstats.pooling import turns
from mdstats.pooling.curves import PooledCurve, curve_table
from mdstats.pooling.imputations import Imputations
from mdstats.report import gathering
from mdstats.report.findings import Report
from mdstats.report.formats import shown
from mdstats.report.subject import Subject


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
    if settings := ", ".join(f"{name} = {shown(value)}" for name, value in (at or {}).items()):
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


def subject(imputed: Imputations) -> Subject:
    parts = partial(PooledCurve, imputed), partial(curve_table, imputed)
    turn, words = partial(turns.turning_point, imputed), ("pooled fit", ", first imputation")
    return Subject(imputed.model, imputed.fits[0], *parts, turn, *words)
