"""The fitted mean over two variables."""

import numpy as np

from mdstats._typing import Array, At, Axes, Figure
from mdstats.fit.fitted import Fit
from mdstats.inference.curve_table import measure
from mdstats.inference.reference import AverageRow, numeric_values
from mdstats.plots import adjusted
from mdstats.plots.canvas import figure_of, panels
from mdstats.plots.rows import dot, draw_points, subset, subset_note, swatch
from mdstats.plots.text import Key, add_legend, label_axes, literal, unquoted, wrapped

_GRID = 201
_MOST_POINTS = 1200  # more would hide the surface


def contour(fit: Fit, x: str, y: str, at: At, ax: Axes | None) -> Figure:
    observed = numeric_values(fit.model, x), numeric_values(fit.model, y)
    held = adjusted.held(fit.model, at, x, y)
    across, up = np.meshgrid(_grid(x, observed[0]), _grid(y, observed[1]))
    row = AverageRow(fit.model, held)
    cells = row.cells({x: across.ravel(), y: up.ravel()})
    eta = (cells.mean(fit.predictor.eta(cells.columns)) + row.offset).reshape(across.shape)
    # A hazard ratio spans so much that even steps of it would leave the plot one colour.
    is_hazard = fit.model.specification.free_level
    means = eta if is_hazard else fit.model.link.mean(eta)
    undefined = np.isnan(means)
    means[cells.mean(fit.predictor.undetermined(cells.columns)).reshape(across.shape) > 0] = np.nan

    (ax,) = panels(ax)
    others = bool(fit.model.encoder.variables.keys() - {x, y})
    label = adjusted.outcome_label(fit.model, measure(fit.model, False), others, held)
    _draw_surface(ax, across, up, means, "log " * is_hazard + label)
    keys = [_draw_data(ax, *observed, fit.model.weights)]
    for blank, colour, label in (
        (undefined, "#cccccc", "undefined (f < 0)"),
        (np.isnan(means) & ~undefined, "#f0e6d2", "not determined by the data"),
    ):
        if blank.any():
            _shade(ax, across, up, blank, colour)
            keys.append((swatch(colour), label))
    label_axes(ax, x, y)
    add_legend(ax, keys)
    return figure_of(ax)


def _grid(name: str, values: Array) -> Array:
    if values.min() == values.max():
        raise ValueError(f"{name!r} has only one value, so it spans no area; choose another")
    return np.linspace(values.min(), values.max(), _GRID)


def _draw_surface(ax: Axes, across: Array, up: Array, means: Array, label: str) -> None:
    if np.isnan(means).all():
        return
    filled = ax.contourf(across, up, means, levels=12, cmap="viridis", zorder=0.5)
    ax.contour(filled, colors="white", linewidths=0.4, alpha=0.6, linestyles="-", zorder=0.6)
    ax.figure.colorbar(filled, ax=ax).set_label(wrapped(unquoted(label)), **literal(label))


def _shade(ax: Axes, across: Array, up: Array, blank: Array, colour: str) -> None:
    # Contours stop at the last grid point with a mean, so the shading reaches right up to it.
    shading = ax.contourf(across, up, blank * 1.0, [1e-6, 2], colors=[colour], zorder=0.4)
    shading.set_label("_blank")


def _draw_data(ax: Axes, x: Array, y: Array, weights: Array | None) -> Key:
    rows = subset(_MOST_POINTS, x, y)
    sizes = None if weights is None else weights[rows]
    style = {"edgecolors": "black", "linewidths": 0.4, "alpha": 0.8, "clip_on": False}
    draw_points(ax, x[rows], y[rows], sizes, "white", **style)
    label = "data" + subset_note(len(rows), len(x))
    key = dot("white", markeredgecolor="black", markeredgewidth=0.5)
    return key, label if weights is None else f"{label}; larger points weigh more"
