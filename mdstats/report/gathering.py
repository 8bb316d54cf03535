"""Gather one variable's results from a fit."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel
from mdstats.inference.reference import numeric_values
from mdstats.inference.splines import Spread
from mdstats.inference.turning import TurningPoint
from mdstats.report.findings import Report, Turn
from mdstats.report.formats import shown
from mdstats.report.subject import Subject
from mdstats.selection.alternatives import alternatives_table

_SHARES = [0.05, 0.25, 0.5, 0.75, 0.95]
_STEPS = 25  # the fewest round values between the outer two of those


def round_percentiles(model: BoundModel, name: str) -> Array:
    """The 5th, 25th, 50th, 75th and 95th, rounded as a table would give them."""
    spread = Spread(numeric_values(model, name), model.weights)
    values, found = spread.distinct, spread.quantiles(_SHARES).astype(float)
    if found[0] == found[-1]:
        found[[0, -1]] = values[[0, -1]]
    # On a skewed variable, the lower percentiles need digits that its whole range does not.
    sizes = np.minimum(np.ptp(found), 2.5 * np.where(found == 0, np.inf, np.abs(found)))
    digits = np.ceil(-np.log10(np.where(sizes > 0, sizes, 1.0) / _STEPS)).astype(int)
    rounded = np.array(list(map(round, found.tolist(), digits.tolist(), strict=True)))
    return np.where((rounded < values[0]) | (rounded > values[-1]), found, rounded)


def turn_of(point: TurningPoint, group: Any = None) -> Turn:
    """Where the data bend the other way, their interval is not about the fitted curve's turn."""
    ends = point.conf_int if point.data_kind == point.kind else (-np.inf, np.inf)
    preferred = np.nan if ends[0] <= point.estimate <= ends[1] else float(point.data_estimate)
    place = float(point.estimate), *ends
    return Turn(group, point.kind, *place, point.inside, point.verdict, point.supported, preferred)


def _turn_notes(points: Mapping[Any, TurningPoint], by: str | None) -> Iterator[str]:
    for group, point in points.items():
        whose = "" if by is None else f" for {by} = {shown(group)}"
        if point.form_rejected:
            preferred = ""
            if point.verdict in ("U", "inverted U") and np.isfinite(point.data_estimate):
                preferred = (
                    f"; they put the {point.data_kind} at {shown(float(point.data_estimate))}"
                )
            yield (
                f"The data reject the fitted curve's form{whose} (P = {point.form_pvalue:.2g})"
                f"{preferred}. The table assumes that form."
            )
        if point.others:
            others = ", ".join(shown(float(place)) for place in point.others)
            yield f"The curve{whose} also turns at {others}."
        if point.shape.obstacle:
            yield f"The shape{whose} cannot be tested: {point.shape.obstacle}."
    if any(point.kind != "none" for point in points.values()):
        yield "A turn's interval holds for any U or inverted U, not only for the fitted form."


def _reference_note(var: str, ref: Any, used: Any) -> str:
    if ref is None:
        return f"The reference is the median, {var} = {shown(used)}; ref= sets another."
    if isinstance(used, dict):
        return "The reference is each group's own turn."
    return f"The reference is {'the turn, ' * isinstance(ref, str)}{var} = {shown(used)}."


@one_thread()
def report(
    subject: Subject,
    var: str,
    ref: Any,
    values: Any,
    by: str | None,
    at: Mapping[str, Any] | None,
    alpha: float,
    rivals: bool,
) -> Report:
    model, fits, typical = subject.model, subject.fits, round_percentiles(subject.model, var)
    groups = None if by is None else subject.turning_points_by(var, by, at, alpha)
    points = groups.points if groups else {None: subject.turning_point(var, at, alpha)}
    used = float(typical[2]) if ref is None else ref
    if values is None:
        own = points[None].estimate if isinstance(used, str) and by is None else used
        values = np.union1d(typical, [own] * (isinstance(own, Real) and math.isfinite(own)))
    table = subject.table(var, values, used, at, by, alpha)
    notes = [_reference_note(var, ref, table.attrs["ref"]), *_turn_notes(points, by)]
    if table.iloc[:, -4].isna().any():
        notes.append("The curve is undefined where f < 0, or where the data cannot determine it.")
    if settings := ", ".join(f"{name} = {shown(value)}" for name, value in (at or {}).items()):
        notes.append(f"The turn and the table are at {settings}; the P values are for all rows.")
    if others := [name for name in model.encoder.variables if name not in (var, by)]:
        notes.append(f"Adjusted for {', '.join(others)}.")

    pvalues = {"association": subject.association_test(var).pvalue}
    ranking: pd.DataFrame | None = None
    try:
        pvalues["non-linearity"] = subject.nonlinearity_test(var).pvalue
        ranking = alternatives_table(fits[0], var) if rivals else None
    except DataError as error:
        both = "Non-linearity and the rivals are" if rivals else "Non-linearity is"
        left_out = "The rivals are" if len(pvalues) > 1 else both
        notes.append(f"{left_out} left out: {error}.")
    if groups:
        pvalues |= {"unequal curves": groups.curves_pvalue, "unequal turns": groups.pvalue}
    for name in [name for name, pvalue in pvalues.items() if np.isnan(pvalue)]:
        del pvalues[name]
        notes.append(f"No P for {name}: there is no noise, or too few rows or clusters.")
    if ranking is not None:
        failed = ranking.status[ranking.delta_aic.isna()]
        notes += [f"Not fitted, {name}: {reason}." for name, reason in failed.items()]
    if any(fit.solution.edges.separated or not fit.solution.evidence.converged for fit in fits):
        which = "The" if len(fits) == 1 else "Some"
        notes.append(f"{which} fit has no finite optimum, or did not reach it: see summary().")
    if any(fit.n_compared > 1 for fit in fits):
        notes.append("The model was selected on the same data, so these figures are optimistic.")
    sizes = [(fit.model.totals.nobs, fit.model.totals.n_events or 0) for fit in fits]
    nobs, events = sizes[0] if len(fits) == 1 else np.mean(sizes, axis=0).round().tolist()
    return Report(
        variable=var,
        outcome="hazard" if model.specification.free_level else model.layout.outcome,
        nobs=nobs,
        n_events=None if model.totals.n_events is None else events,
        pvalues=pvalues,
        turns=[turn_of(point, group) for group, point in points.items()],
        table=table,
        alpha=alpha,
        notes=notes,
        by=by,
        differences=groups.differences if groups else None,
        rivals=ranking,
    )
