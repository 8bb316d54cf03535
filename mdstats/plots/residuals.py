"""Residual diagnostics."""

from typing import Any

import numpy as np
from scipy import special

from mdstats._typing import Array, Axes, Figure
from mdstats.families.cox import Cox
from mdstats.fit.fitted import Fit
from mdstats.inference.influence import Influence, influence, weighted_residuals
from mdstats.inference.misfit import schoenfeld_residuals
from mdstats.inference.reference import observed_values, only_extremes
from mdstats.plots.canvas import COLOURS, figure_of, panels
from mdstats.plots.rows import dot, draw_points, draw_rows, subset_note
from mdstats.plots.text import Key, add_legend, label_axes

_GUIDE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--", "zorder": 1.5}
_MOST_QUANTILES, _TAIL = 2000, 250
_MOST_BINS, _ROWS_PER_BIN = 15, 20
_NAMED = 3  # most influential rows
_STUDENTISED = "studentised residual"


def diagnostics(fit: Fit, ax: Any) -> Figure:
    model = fit.model
    axes = panels(ax, 1 if ax is not None and np.size(ax) == 1 else 4)
    third = _deviance if model.family.rowwise else _schoenfeld
    others = (_quantiles, _spread) if model.least_squares else (_binned_variable, third)
    found = influence(fit) if len(axes) > 1 and fit.df_resid > 0 and not fit.exact else None
    (_against_fitted if model.least_squares else _binned_fitted)(axes[0], fit)
    for panel, draw in zip(axes[1:], [*others, _leverage], strict=False):
        if found is None:
            panel.text(0.5, 0.5, "no residual variation", ha="center", transform=panel.transAxes)
            panel.set(xticks=[], yticks=[])
        else:
            draw(panel, fit, found)
    return figure_of(axes[0])


def _against_fitted(ax: Axes, fit: Fit) -> None:
    # An exact fit's residuals are rounding error, whose pattern means nothing.
    residuals = weighted_residuals(fit) * (not fit.exact)
    scaled = fit.model.weight_kind == "precision"
    label_axes(ax, _fitted_label(fit), "weighted residual" if scaled else "residual")
    ax.axhline(0, **_GUIDE)
    add_legend(ax, _draw_with_trend(ax, fit.fitted, residuals, _shares(fit)))


def _fitted_label(fit: Fit) -> str:
    if fit.model.specification.free_level:
        return "fitted log hazard ratio"
    return f"fitted {fit.model.layout.outcome}"


def _fitted(fit: Fit) -> Array:
    return fit.eta if fit.model.specification.free_level else fit.fitted


def _binned_fitted(ax: Axes, fit: Fit) -> None:
    _draw_binned_residuals(ax, fit, _fitted(fit), _fitted_label(fit))


def _binned_variable(ax: Axes, fit: Fit, found: Influence) -> None:
    """Against the first variable that can curve, with the axes' own first."""
    terms = (term for block in fit.model.layout.blocks for term in block.terms)
    for name in (name for term in terms for name in term.variables):
        values = observed_values(fit.model, name)
        if isinstance(values, np.ndarray) and not only_extremes(values):
            return _draw_binned_residuals(ax, fit, values, name)
    return _draw_binned_residuals(ax, fit, np.arange(1.0, len(fit.eta) + 1), "row")


def _draw_binned_residuals(ax: Axes, fit: Fit, x: Array, name: str) -> None:
    """Single residuals of an event or a small count fall in bands, and show nothing."""
    family = fit.model.family
    label_axes(ax, name, f"mean {'Pearson' if family.rowwise else 'martingale'} residual")
    residuals = family.residuals(fit.eta, "pearson" if family.rowwise else "martingale")
    _draw_binned(ax, x, residuals, _shares(fit), family.counts)


def _draw_binned(ax: Axes, x: Array, y: Array, weights: Array | None, counts: Any) -> None:
    across, up, errors = _binned_means(x, y, weights, counts)
    ax.axhline(0, **_GUIDE)
    ax.vlines(across, up - 2 * errors, up + 2 * errors, COLOURS[0], linewidth=1, label="_limits")
    (dots,) = ax.plot(across, up, "o", color=COLOURS[0], markersize=4, label="_bins")
    add_legend(ax, [(dots, "bins, with two standard errors")])


def _deviance(ax: Axes, fit: Fit, found: Influence) -> None:
    label_axes(ax, _fitted_label(fit), "deviance residual")
    ax.axhline(0, **_GUIDE)
    residuals = fit.model.family.residuals(fit.eta, "deviance")
    add_legend(ax, draw_rows(ax, _fitted(fit), residuals, _shares(fit)))


def _schoenfeld(ax: Axes, fit: Fit, found: Influence) -> None:
    family = fit.model.family
    assert isinstance(family, Cox)
    events, residuals = schoenfeld_residuals(family, fit.eta)
    events, residuals = events[np.isfinite(residuals)], residuals[np.isfinite(residuals)]
    label_axes(ax, fit.model.layout.outcome, "mean Schoenfeld residual\nof the log hazard ratio")
    weights, counts = (w if w is None else w[events] for w in (family.weights, family.counts))
    _draw_binned(ax, family.outcome[events], residuals, weights, counts)


def _shares(fit: Fit) -> Array | None:
    """How much each row counts. Precision weights are in the residuals already."""
    return None if fit.model.weight_kind == "precision" else fit.model.weights


def _studentised(fit: Fit, found: Influence) -> tuple[Array, Array, Array | None]:
    """A row with a leverage of 1 is fitted exactly, and has no studentised residual."""
    rows, shares = np.flatnonzero(np.isfinite(found.resid_studentized_internal)), _shares(fit)
    return rows, found.resid_studentized_internal[rows], None if shares is None else shares[rows]


def _spread(ax: Axes, fit: Fit, found: Influence) -> None:
    rows, values, shares = _studentised(fit, found)
    label_axes(ax, _fitted_label(fit), f"√|{_STUDENTISED}|")
    add_legend(ax, _draw_with_trend(ax, fit.fitted[rows], np.sqrt(np.abs(values)), shares))


def _leverage(ax: Axes, fit: Fit, found: Influence) -> None:
    rows, values, shares = _studentised(fit, found)
    label_axes(ax, "leverage", _STUDENTISED)
    ax.axhline(0, **_GUIDE)
    ax.ticklabel_format(axis="x", scilimits=(-3, 3))
    ax.locator_params(axis="x", nbins=5)
    keys = draw_rows(ax, found.hat_matrix_diag[rows], values, shares)
    add_legend(ax, [*keys, *_mark_influential(ax, found, rows)])


def _binned_means(x: Array, y: Array, weights: Array | None, counts: Any = None) -> Array:
    """Each bin's mean of ``x``, and of ``y`` with its standard error."""
    count = int(np.clip(len(x) // _ROWS_PER_BIN, 3, _MOST_BINS))
    bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
    weights = np.ones(len(x)) if weights is None else weights
    totals = np.bincount(bins, weights)
    shares = weights / totals[bins]
    across, up = np.bincount(bins, shares * x), np.bincount(bins, shares * y)
    squares = (shares * (y - up[bins])) ** 2 / (1 if counts is None else counts)
    return np.array([across, up, np.sqrt(np.bincount(bins, squares))])[:, totals > 0]


def _draw_with_trend(ax: Axes, x: Array, y: Array, weights: Array | None) -> list[Key]:
    keys = draw_rows(ax, x, y, weights)
    if len(x) < 3 * _ROWS_PER_BIN:
        return keys
    means = _binned_means(x, y, weights)[:2]
    (line,) = ax.plot(*means, "o-", color=COLOURS[1], markersize=3, label="_trend")
    return [(line, "binned mean"), *keys]


def _quantiles(ax: Axes, fit: Fit, found: Influence) -> None:
    _, values, weights = _studentised(fit, found)
    label_axes(ax, "normal quantile", _STUDENTISED)
    if weights is None:
        ordered, weights = np.sort(values), np.ones(len(values))
    else:
        order = np.argsort(values)
        ordered, weights = values[order], weights[order]
    rows = _spread_ranks(len(values))
    expected = special.ndtri(((np.cumsum(weights) - weights / 2) / weights.sum())[rows])
    draw_points(ax, expected, ordered[rows], None, alpha=0.7)
    ax.plot(expected[[0, -1]], expected[[0, -1]], **_GUIDE)
    if len(rows) < len(values):
        add_legend(ax, [(dot(), "rows" + subset_note(len(rows), len(values)))])


def _spread_ranks(count: int) -> Array:
    """Both tails in full, and between them ranks that are evenly spaced along the plot."""
    if count <= _MOST_QUANTILES:
        return np.arange(count)
    edge = special.ndtri(_TAIL / count)
    between = count * special.ndtr(np.linspace(edge, -edge, _MOST_QUANTILES - 2 * _TAIL))
    return np.unique(np.r_[:_TAIL, between.astype(int), count - _TAIL : count])


def _mark_influential(ax: Axes, found: Influence, rows: Array) -> list[Key]:
    distances = found.cooks_distance[0]
    count = min(_NAMED, len(rows))
    largest = rows[np.argpartition(distances[rows], -count)[-count:]]
    largest = largest[np.argsort(-distances[largest])]
    # Named in the legend, as labels beside the points would collide when the rows are alike.
    keys = []
    for row, marker, name in zip(largest, "os^", found.index[largest].tolist(), strict=False):
        place = found.hat_matrix_diag[row], found.resid_studentized_internal[row]
        (ring,) = ax.plot(*place, marker, color=COLOURS[1], mfc="none", label="_influential")
        keys.append((ring, f"row {name}: Cook's D {distances[row]:.2g}"))
    return keys
