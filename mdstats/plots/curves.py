"""Gather what a plot of one variable shows, from one fit or from several that are pooled."""

from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import At
from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.fit.covariance import check_alpha
from mdstats.fit.fitted import Fit
from mdstats.inference.reference import check_curves_differ
from mdstats.plots import adjusted
from mdstats.plots.adjusted import Group, Sweep
from mdstats.plots.picture import Picture
from mdstats.report.findings import Turn
from mdstats.report.gathering import turn_of
from mdstats.report.subject import Subject


@one_thread()
def picture(
    subject: Subject,
    var: str,
    ref: Any,
    by: str | None,
    at: At,
    points: bool,
    residuals: bool,
    bins: int | None,
    xlim: Any,
    alpha: float,
) -> Picture:
    check_alpha(alpha)
    model, points = subject.model, points or residuals
    along, held = adjusted.sweep(model, var, xlim, points), adjusted.held(model, at, var, by)
    if by is not None and by not in model.encoder.variables:
        check_curves_differ(model, var, by)
    groups = adjusted.groups(model, by, held)
    turns = _inside_turns(subject, var, by, groups, alpha) if along.levels is None else []
    if xlim is None and along.levels is None:
        ends = [*along.grid[[0, -1]], *(turn.estimate for turn in turns if turn.supported)]
        along = replace(along, grid=np.linspace(min(ends), max(ends), len(along.grid)))
    places = [turn.estimate for turn in turns] + [ref] * isinstance(ref, Real)
    tables = {by and g.at[by]: table_along(subject, along, g, ref, alpha, places) for g in groups}
    measure = next(iter(tables.values())).attrs["measure"]
    outcome = adjusted.outcome_label(model, measure, adjusted.is_adjusted(model, var, groups), held)
    first, is_pooled = subject.fits[0], len(subject.fits) > 1
    labels = [group.label or "pooled " * is_pooled + "fit" for group in groups]
    if is_pooled:
        along = replace(adjusted.sweep(first.model, var), grid=along.grid)
        groups = [replace(g, rows=g.rows[g.rows < len(along.places)]) for g in groups]
    note = ", first imputation" * is_pooled
    found = Picture(along, tables, labels, outcome, alpha, turns, residuals, note)
    return with_data(found, first, groups, bins, points, alpha)


def _inside_turns(
    subject: Subject, var: str, by: str | None, groups: list[Group], alpha: float
) -> list[Turn]:
    """Groups whose curves differ only in height share one turn, from all the rows."""
    settings: list[tuple[Any, dict[str, Any], Any]]
    settings = [(None, {k: v for k, v in groups[0].at.items() if k != by}, None)]
    if by is not None:
        with suppress(DataError):
            check_curves_differ(subject.model, var, by)
            settings = [(group.at[by], group.at, group.rows) for group in groups]
    found = []
    for value, at, rows in settings:
        curve = subject.curve(var, at)
        if any(curve.low <= place <= curve.high for place, _ in curve.turns()):
            found.append(turn_of(subject.turning_point(var, at, alpha, None, rows), value))
    return [turn for turn in found if turn.inside]


def table_along(
    subject: Subject, along: Sweep, group: Group, ref: Any, alpha: float, more: Any = ()
) -> pd.DataFrame:
    """On the grid and at ``more`` places, but not past the group's own rows."""
    values = along.values
    if along.levels is None:
        own = along.places[group.rows]
        ends = [own.min(), own.max()] if len(own) < len(along.places) else along.grid[[0, -1]]
        low, high = np.clip(ends, along.grid[0], along.grid[-1])
        values = np.union1d(values, more)
        values = np.union1d(values[(values > low) & (values < high)], [low, high])
    return subject.table(along.name, values, ref, group.at, None, alpha)


def with_data(
    picture: Picture, fit: Fit, groups: list[Group], bins: int | None, points: bool, alpha: float
) -> Picture:
    """With ``fit``'s binned estimates or partial residuals."""
    if bins is not None and not (isinstance(bins, int | np.integer) and bins >= 0):
        raise ValueError(f"bins is {bins!r}; give a whole number, or 0 for none")
    refs = [table.attrs["ref"] for table in picture.tables.values()][: len(groups)]
    if points:
        members = np.zeros(len(picture.along.places), dtype=int)
        for index, group in enumerate(groups):
            members[group.rows] = index
        found = adjusted.partial_residuals(fit, picture.along, groups, refs)
        picture, bins = replace(picture, points=(members, *found)), bins or 0
    return replace(picture, bins=adjusted.binned(fit, picture.along, groups, refs, bins, alpha))
