"""The data in a plot: points while they can be told apart, and their density beyond that."""

from typing import Any

import numpy as np
lazy from matplotlib.colors import LinearSegmentedColormap, PowerNorm
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import Patch

from mdstats._typing import Array, Axes
from mdstats.plots.canvas import GREY
from mdstats.plots.text import Key

MOST_POINTS = 5000
_CELLS = 110  # along each side of a density
_EXTREMES = 25  # rows kept at each end of each variable in a subset


def draw_rows(
    ax: Axes, x: Array, y: Array, weights: Array | None, colours: Any = GREY
) -> list[Key]:
    """Draw every row. Gives the legend entry that explains sizes or shades, if one is needed."""
    if len(x) > MOST_POINTS:
        _draw_density(ax, x, y, weights)
        weighted = "" if weights is None else "weighted "
        return [(swatch("#b0b0b0"), f"{len(x):,} rows, shaded by {weighted}density")]
    draw_points(ax, x, y, weights, colours)
    return [] if weights is None else [(dot(), "larger points weigh more")]


def draw_points(
    ax: Axes, x: Array, y: Array, weights: Array | None, colours: Any = GREY, **style: Any
) -> None:
    crowding = np.sqrt(max(len(x), 100) / 100)
    area = np.full(len(x), max(22 / np.sqrt(crowding), 6))
    if weights is not None and len(weights):
        area *= np.clip(weights / weights.mean(), 0.15, 12)
    style = {"alpha": max(0.7 / np.sqrt(crowding), 0.25), "linewidths": 0} | style
    ax.scatter(x, y, area, colours, label="_rows", **style)


def subset(limit: int, *variables: Array) -> Array:
    """Up to ``limit`` rows: each variable's extremes, and others at random, the same every time."""
    count = len(variables[0])
    if count <= limit:
        return np.arange(count)
    ends = np.r_[:_EXTREMES, -_EXTREMES:0]
    kept = [np.argpartition(values, [_EXTREMES, -_EXTREMES])[ends] for values in variables]
    others = np.random.default_rng(0).choice(count, limit - len(ends) * len(kept), replace=False)
    return np.unique(np.concatenate([*kept, others]))


def subset_note(drawn: int, count: int) -> str:
    return "" if drawn == count else f" ({drawn:,} of {count:,}, extremes kept)"


def swatch(colour: str, **style: Any) -> Any:
    return Patch(facecolor=colour, linewidth=0, **style)


def dot(colour: str = GREY, **style: Any) -> Any:
    style = {"marker": "o", "markersize": 4, **style}
    return Line2D([], [], color=colour, linestyle="", **style)


def _draw_density(ax: Axes, x: Array, y: Array, weights: Array | None) -> None:
    (across, x_edges), (up, y_edges) = _cells(x), _cells(y)
    shape = len(y_edges) - 1, len(x_edges) - 1
    totals = np.bincount(up * shape[1] + across, weights, shape[0] * shape[1]).reshape(shape)
    # The lightest shade is well clear of white, so that a lone outlier still shows.
    greys = LinearSegmentedColormap.from_list("density", ["#dcdcdc", "#8c8c8c"])
    mesh = ax.pcolormesh(
        x_edges,
        y_edges,
        np.ma.masked_equal(totals, 0),
        cmap=greys,
        norm=PowerNorm(0.6, vmin=0),
        rasterized=True,
        zorder=0.5,
        label="_density",
    )
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def _cells(values: Array) -> tuple[Array, Array]:
    """Each value's cell, and the cells' edges."""
    low, span = values.min(), np.ptp(values)
    width = span / _CELLS or 1.0
    if span > 10 and (values == np.rint(values)).all():
        # Cells that held unequal numbers of whole values would show as stripes.
        width, low = np.ceil(width), low - 0.5
    else:
        low -= width / 2
    cells = ((values - low) / width).astype(np.intp)
    return cells, low + width * np.arange(cells.max() + 2)
