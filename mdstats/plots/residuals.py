"""Residual diagnostics."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from mdstats._typing import Array
from mdstats.fit.fitted import Fit
from mdstats.inference.influence import Influence, influence, weighted_residuals
from mdstats.plots.canvas import COLOURS, figure_of, panels
from mdstats.plots.rows import dot, draw_points, draw_rows, subset_note
from mdstats.plots.text import Key, add_legend, label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GUIDE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--", "zorder": 1.5}
_MOST_QUANTILES, _TAIL = 2000, 250
_MOST_BINS, _ROWS_PER_BIN = 15, 20
_NAMED = 3  # most influential rows
_STUDENTISED = "studentised residual"


def diagnostics(fit: Fit, ax: Any) -> "Figure":
    # An exact fit's residuals are rounding error, whose pattern means nothing.
    residuals = weighted_residuals(fit) * (not fit.exact)
    axes = panels(ax, 1 if ax is not None and np.size(ax) == 1 else 4)
    _against_fitted(axes[0], fit, residuals)
    if len(axes) > 1:
        _draw_studentised(axes[1:], fit)
    return figure_of(axes[0])


def _against_fitted(ax: "Axes", fit: Fit, residuals: Array) -> None:
    scaled = fit.model.weight_kind == "precision"
    label_axes(ax, _fitted_label(fit), "weighted residual" if scaled else "residual")
    ax.axhline(0, **_GUIDE)
    add_legend(ax, _draw_with_trend(ax, fit.fitted, residuals, _shares(fit)))


def _fitted_label(fit: Fit) -> str:
    return f"fitted {fit.model.layout.outcome}"


def _shares(fit: Fit) -> Array | None:
    """How much each row counts. Precision weights are in the residuals already."""
    return None if fit.model.weight_kind == "precision" else fit.model.weights


def _draw_studentised(axes: list["Axes"], fit: Fit) -> None:
    quantiles, spread, leverage = axes
    label_axes(quantiles, "normal quantile", _STUDENTISED)
    label_axes(spread, _fitted_label(fit), f"√|{_STUDENTISED}|")
    label_axes(leverage, "leverage", _STUDENTISED)
    if fit.exact or fit.df_resid <= 0:
        for ax in axes:
            ax.text(0.5, 0.5, "no residual variation", ha="center", transform=ax.transAxes)
            ax.set(xticks=[], yticks=[])
        return
    found, shares = influence(fit), _shares(fit)
    # A row with a leverage of 1 is fitted exactly, and has no studentised residual.
    rows = np.flatnonzero(np.isfinite(found.resid_studentized_internal))
    values, shares = (
        found.resid_studentized_internal[rows],
        None if shares is None else shares[rows],
    )
    _draw_quantiles(quantiles, values, shares)
    add_legend(spread, _draw_with_trend(spread, fit.fitted[rows], np.sqrt(np.abs(values)), shares))
    leverage.axhline(0, **_GUIDE)
    leverage.ticklabel_format(axis="x", scilimits=(-3, 3))
    leverage.locator_params(axis="x", nbins=5)
    keys = draw_rows(leverage, found.hat_matrix_diag[rows], values, shares)
    add_legend(leverage, [*keys, *_mark_influential(leverage, found, rows)])


def _draw_with_trend(ax: "Axes", x: Array, y: Array, weights: Array | None) -> list[Key]:
    keys = draw_rows(ax, x, y, weights)
    count = min(len(x) // _ROWS_PER_BIN, _MOST_BINS)
    if count < 3:
        return keys
    bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
    weights = np.ones(len(x)) if weights is None else weights
    totals, across, up = (np.bincount(bins, weights * each) for each in (1, x, y))
    used = totals > 0
    means = across[used] / totals[used], up[used] / totals[used]
    (line,) = ax.plot(*means, "o-", color=COLOURS[1], markersize=3, label="_trend")
    return [(line, "binned mean"), *keys]


def _draw_quantiles(ax: "Axes", values: Array, weights: Array | None) -> None:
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


def _mark_influential(ax: "Axes", found: Influence, rows: Array) -> list[Key]:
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
