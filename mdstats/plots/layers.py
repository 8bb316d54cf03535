"""The layers of a plot of one variable: means, bands and partial residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mdstats._typing import Array
from mdstats.fit.fitted import Fit
from mdstats.plots.adjusted import Sweep
from mdstats.plots.canvas import GREY, line_style
from mdstats.plots.rows import MOST_POINTS, dot, draw_rows, subset, subset_note
from mdstats.plots.text import Key

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVEL_WIDTH = 0.7
_MOST_SEGMENTS = 2000


def offset(along: Sweep, index: Any, count: int) -> Any:
    """How far to move a group sideways, so that groups stand side by side at a level."""
    return 0.0 if along.levels is None else _LEVEL_WIDTH * ((index + 0.5) / count - 0.5)


def scattered(along: Sweep, members: Array, count: int) -> Array:
    """Where the rows go across the plot. At a level they are jittered, so as not to pile up."""
    if along.levels is None:
        return along.places
    jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(members))
    return np.asarray(along.places + offset(along, members + jitter, count))


def draw_means(ax: "Axes", along: Sweep, means: Array, index: int, count: int) -> Any:
    style = line_style(index)
    if along.levels is not None:
        style |= {"linestyle": "", "marker": "osD^v"[index % 5]}
    places = along.grid + offset(along, index, count)
    # The axis spans the data even where the curve is undefined, so that the gap shows.
    ax.update_datalim([(places[0], 0), (places[-1], 0)], updatey=False)
    return ax.plot(places, means, linewidth=2, markersize=5, zorder=3, label="_mean", **style)[0]


def draw_interval(ax: "Axes", along: Sweep, low: Array, high: Array, index: int, count: int) -> Any:
    """Draw a band, or bars at levels. Call it after the means and the rows."""
    colour, places = line_style(index)["color"], along.grid + offset(along, index, count)
    if along.levels is not None:
        ax.plot(np.tile(places, 2), np.r_[low, high], "_", color=colour, markersize=12, mew=1.5)
        return ax.vlines(places, low, high, colour, linewidth=2, zorder=2.5, label="_interval")
    before = ax.dataLim.frozen()
    band = ax.fill_between(
        places, low, high, color=colour, alpha=0.25, linewidth=0, zorder=2, label="_interval"
    )
    # The band is unbounded where f nears 0, and must not squash everything else.
    reach = 0.15 * before.height
    ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, before.y0 - reach, before.y1 + reach)
    return band


def draw_partial_residuals(
    ax: "Axes", fit: Fit, places: Array, heights: Array, colours: Any = GREY
) -> list[Key]:
    defined = ~np.isnan(heights)
    weights = None if fit.model.weights is None else fit.model.weights[defined]
    if not isinstance(colours, str):
        colours = colours[defined] if defined.sum() <= MOST_POINTS else GREY
    keys = draw_rows(ax, places[defined], (heights + fit.residuals)[defined], weights, colours)
    if not defined.all():
        lost = (
            f"not shown: {np.count_nonzero(~defined):,} rows where the curve is undefined (f < 0)"
        )
        keys.append((dot("none"), lost))
    return keys


def draw_segments(ax: "Axes", fit: Fit, places: Array, heights: Array) -> Key:
    defined = np.flatnonzero(~np.isnan(heights))
    rows = defined[subset(_MOST_SEGMENTS, fit.residuals[defined])]
    ends = heights[rows], heights[rows] + fit.residuals[rows]
    segments = ax.vlines(
        places[rows], *ends, GREY, linewidth=0.5, alpha=0.5, zorder=0.8, label="_residuals"
    )
    return segments, "residuals" + subset_note(len(rows), len(defined))
