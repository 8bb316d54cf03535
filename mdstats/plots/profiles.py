"""Profiles: how the fit worsens as a parameter, or the correlation, is moved from its best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Axes, Figure
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit
from mdstats.inference.correlation import profile_corr
from mdstats.inference.profile import profile_curves
from mdstats.plots.canvas import COLOURS, figure_of, line_style, panels
from mdstats.plots.text import Key, add_legend, label_axes
from mdstats.predictor.edges import ESTIMATED
from mdstats.report.formats import percent, shown

_WIDEST_TERM = 8  # columns: the levels of a wider covariate are drawn only when named


def profile(fit: Fit, name: str | None, alpha: float, ax: Any) -> Figure:
    critical = critical_value(alpha, fit.df_tests)
    names = _profiled(fit) if name is None else [name]
    tables = profile_curves(fit, names, alpha)
    axes = panels(ax, len(tables))
    for panel, table in zip(axes, tables, strict=True):
        _draw_profile(panel, table, critical, alpha)
    return figure_of(axes[0])


def _profiled(fit: Fit) -> list[str]:
    names = [name for name, error in zip(fit.model.names, fit.bse, strict=True) if error > 0]
    if fit.exact or not names:
        raise ValueError("no parameter of this fit has a standard error, so none has a profile")
    block = fit.model.layout.covariates
    wide = (term for term in block.terms if term.stop - term.start > _WIDEST_TERM)
    folded = {name for term in wide for name in block.columns[term.start : term.stop]}
    return [name for name in names if name not in folded] or names[:_WIDEST_TERM]


def _draw_profile(ax: Axes, table: pd.DataFrame, critical: float, alpha: float) -> None:
    values, statistics = table.to_numpy().T
    ax.plot(values, np.abs(statistics), linewidth=2, label="_profile", **line_style(0))
    cutoff = ax.axhline(critical, linewidth=1, label="_cut-off", **line_style(1))
    ax.update_datalim([(values[0], critical)])
    ax.set_ylim(0, 1.05 * ax.dataLim.y1, auto=None)
    ax.locator_params(axis="x", nbins=5)
    label_axes(ax, table.columns[0], "profile |t|")
    add_legend(ax, [(cutoff, f"{percent(alpha)} cut-off")])


def correlation(fit: Fit, values: Sequence[float] | None, ax: Axes | None) -> Figure:
    specification = fit.model.specification
    # Three axes or more cannot all share a strongly negative correlation.
    if values is None and len(specification.estimated_pairs) == 1:
        values = (np.arange(-10, 11) / 10).tolist() if _estimates(fit)[0] < 0 else None
    table = profile_corr(fit, values).sort_index()
    measure = "mean squared error" if fit.model.least_squares else "deviance"
    (ax,) = panels(ax)
    (line,) = ax.plot(table.index, table.iloc[:, 0], marker="o", label="_profile", **line_style(0))
    keys = [(line, "correlation fixed"), *_mark_estimate(ax, fit)]
    ax.ticklabel_format(axis="y", useOffset=False)
    label_axes(ax, "correlation between axes", f"{measure} of {fit.model.layout.outcome}")
    add_legend(ax, keys)
    return figure_of(ax)


def _estimates(fit: Fit) -> np.ndarray:
    return fit.solution.params[fit.model.specification.spans[-2]]


def _mark_estimate(ax: Axes, fit: Fit) -> list[Key]:
    estimates = _estimates(fit)
    misfit = fit.solution.deviance / (fit.model.totals.nobs if fit.model.least_squares else 1)
    if len(estimates) > 1:
        # Separate correlations have no one place on an axis that holds them all equal.
        line = ax.axhline(misfit, label="_estimate", **line_style(1))
        return [(line, "each correlation estimated")]
    if not len(estimates):
        return []
    mark = fit.solution.marks[fit.model.specification.spans[-2].start]
    note = "" if mark == ESTIMATED else f" ({mark})"
    (point,) = ax.plot(estimates, [misfit], "D", color=COLOURS[1], markersize=7, label="_estimate")
    return [(point, f"estimate: {shown(float(estimates[0]))}{note}")]
