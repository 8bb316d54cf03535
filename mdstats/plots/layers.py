"""The layers of a plot of one variable, and its frame. None of them needs a fit."""

from typing import Any

import numpy as np
lazy from matplotlib.ticker import MaxNLocator

from mdstats._typing import Array, Axes
from mdstats.plots.adjusted import Sweep
from mdstats.plots.canvas import GREY, line_style
from mdstats.plots.rows import MOST_POINTS, dot, draw_rows, subset, subset_note, swatch
from mdstats.plots.text import Key
from mdstats.report.findings import Turn

_LEVEL_WIDTH = 0.7
_MOST_SEGMENTS, _MOST_RUG, _BARS = 2000, 300, 40
_STRIP, _PAD = 0.12, 0.04  # of the frame's height: the distribution's, and a margin
_RUNAWAY = 4.0  # times the median width of a band, past which it does not set the frame
_LIGHT = "#d0d0d0"
_TICKS = ((1.0,), (2.0, 5.0), (1.5, 3.0), (7.0, 8.0), (1.2, 4.0, 6.0, 9.0))  # the roundest first


def offset(along: Sweep, index: Any, count: int) -> Any:
    """How far to move a group sideways, so that groups stand side by side at a level."""
    return 0.0 if along.levels is None else _LEVEL_WIDTH * ((index + 0.5) / count - 0.5)


def draw_means(ax: Axes, along: Sweep, places: Array, means: Array, index: int, count: int) -> Any:
    style = line_style(index)
    if along.levels is not None:
        style |= {"linestyle": "", "marker": "osD^v"[index % 5]}
    places = places + offset(along, index, count)
    return ax.plot(places, means, linewidth=2, markersize=5, zorder=3, label="_mean", **style)[0]


def draw_interval(
    ax: Axes, along: Sweep, places: Array, limits: Array, index: int, count: int
) -> Any:
    """Draw a band, or bars at levels."""
    colour, places = line_style(index)["color"], places + offset(along, index, count)
    if along.levels is not None:
        ax.plot(np.tile(places, 2), limits.ravel(), "_", color=colour, markersize=12, mew=1.5)
        return ax.vlines(places, limits[0], limits[1], colour, lw=2, zorder=2.5, label="_interval")
    style: dict[str, Any] = {"alpha": 0.2, "linewidth": 0, "zorder": 2, "label": "_interval"}
    return ax.fill_between(places, *limits, color=colour, **style)


def draw_turn(ax: Axes, along: Sweep, turn: Turn, height: float, colour: str) -> Any:
    ends = np.array([turn.lower, turn.upper])
    visible = np.clip(ends, along.grid[0], along.grid[-1])
    style: dict[str, Any] = {"color": colour, "linewidth": 1.2, "zorder": 4}
    ax.plot(visible, [height] * 2, label="_turn interval", **style)
    for end, cut, arrow in zip(visible, visible != ends, "<>", strict=True):
        ax.plot(end, height, marker=arrow if cut else "|", **style)
    style["mfc"] = colour if turn.supported and np.isnan(turn.preferred) else "white"
    return ax.plot(turn.estimate, height, "D-", markersize=6, label="_turn", **style)[0]


def draw_bins(ax: Axes, bins: list[Array], along: Sweep) -> Any:
    """Each group's places, estimates and limits."""
    for index, (places, estimates, low, high) in enumerate(bins):
        colour = "#404040" if len(bins) == 1 else line_style(index)["color"]
        # Groups' bins often share a place, and must not hide each other.
        places = places + 0.008 * np.ptp(along.grid) * (index - (len(bins) - 1) / 2)
        style: dict[str, Any] = {"color": colour, "zorder": 3.5}
        ax.vlines(places, low, high, linewidth=0.8, alpha=0.7, label="_bin limits", **style)
        marker = "osv^P"[index % 5]
        ax.plot(places, estimates, marker, markersize=4, mfc="white", label="_bins", **style)
    return dot("#404040", mfc="white")


def draw_distribution(ax: Axes, along: Sweep) -> Key:
    """Along the bottom, in heights that do not depend on the vertical scale."""
    framed, (low, high) = along.framed, along.grid[[0, -1]]
    values, beyond = along.places[framed], np.count_nonzero(~framed)
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "label": "_distribution"}
    distinct, lost = np.unique(values), f" ({beyond:,} out of frame)" * bool(beyond)
    if len(values) <= min(_MOST_RUG, 2 * len(distinct)) and along.weights is None:
        ax.vlines(values, 0, _STRIP / 3, GREY, linewidth=0.6, **style)
        return dot(marker="|", markersize=8), f"rows{lost}"
    # Bars that held unequal numbers of the recorded values would show as a comb.
    step = max(np.diff(distinct).min(initial=high - low), (high - low) / 1e4)
    width = step * np.ceil((high - low) / _BARS / step)
    edges = np.arange(values.min(initial=high) - step / 2, high + width, width)
    weights = None if along.weights is None else along.weights[framed]
    heights = np.histogram(values, edges, weights=weights)[0]
    heights = 0.9 * _STRIP * heights / (heights.max(initial=0) or 1)
    ax.bar(edges[:-1], heights, width, align="edge", color=_LIGHT, ec="white", lw=0.3, **style)
    return swatch(_LIGHT), f"{'rows' if weights is None else 'weighted rows'}{lost}"


def draw_partial_residuals(
    ax: Axes, along: Sweep, members: Array, heights: Array, residuals: Array, joined: bool
) -> list[Key]:
    """``members`` has each row's group."""
    count, places = members.max() + 1, along.places
    if along.levels is not None:
        jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(members))
        places = places + offset(along, members + jitter, count)
    rows = np.flatnonzero(~np.isnan(heights))
    # At levels, position tells the groups apart, and coloured points would hide the intervals.
    coloured = count > 1 and along.levels is None and len(rows) <= MOST_POINTS
    colours = [line_style(member)["color"] for member in members[rows]] if coloured else GREY
    weights = None if along.weights is None else along.weights[rows]
    keys = draw_rows(ax, places[rows], (heights + residuals)[rows], weights, colours)
    if lost := len(heights) - len(rows):
        keys.append((dot("none"), f"not shown: {lost:,} rows where the curve is undefined (f < 0)"))
    if joined:
        some = rows[subset(_MOST_SEGMENTS, residuals[rows])]
        ends = heights[some], (heights + residuals)[some]
        style: dict[str, Any] = {"linewidth": 0.5, "alpha": 0.5, "zorder": 0.8}
        segments = ax.vlines(places[some], *ends, GREY, label="_residuals", **style)
        keys.append((segments, "residuals" + subset_note(len(some), len(rows))))
    return keys


def set_frame(ax: Axes, along: Sweep, shown: Array, limits: Array, strip: bool) -> None:
    """Fit the frame to the values ``shown``, and to a band's ``limits`` unless they run away."""
    scale = ax.yaxis.get_transform()
    with np.errstate(all="ignore"):
        shown, limits = (scale.transform(v.ravel()).reshape(v.shape) for v in (shown, limits))
        widths = limits[1] - limits[0]
    shown, bounded = shown[np.isfinite(shown)], np.isfinite(widths)
    if along.levels is None:
        margin = 0.02 * np.ptp(along.grid)
        ax.set_xlim(along.grid[0] - margin, along.grid[-1] + margin)
    if not len(shown):
        return
    limits, widths = limits[:, bounded], widths[bounded]
    if along.levels is None and len(widths):
        reach = max(0.4 * np.ptp(shown), 1.5 * np.median(widths))
        limits = limits[:, widths <= _RUNAWAY * np.median(widths)]
        limits = limits.clip(shown.min() - reach, shown.max() + reach)
    shown = np.append(shown, limits)
    low, high = shown.min(), shown.max()
    height = max(high - low, 1e-6 * abs(high)) or 1.0
    ends = [low, high, low - (_PAD + 1.3 * _STRIP * strip) * height, high + _PAD * height]
    low, high, bottom, top = scale.inverted().transform(np.array(ends))
    ax.dataLim.intervaly = low, high
    ax.set_ylim(bottom, top)


def ratio_ticks(ax: Axes) -> None:
    """Plain, round numbers on a log axis, with 1 among them and none crowded."""
    low, high = np.log10(ax.get_ylim())
    ticks = [1.0]
    powers = 10.0 ** np.arange(max(np.floor(low), -300), min(np.ceil(high), 300))
    for value in (v for each in _TICKS for v in np.outer(powers, each).ravel()):
        if np.abs(np.log10(np.divide(ticks, value))).min() > (high - low) / 11:
            ticks.append(value)
    ticks = [tick for tick in sorted(ticks) if low <= np.log10(tick) <= high]
    if len(ticks) < 4:
        even = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(10**low, 10**high)
        ticks = [tick for tick in even if 10**low <= tick <= 10**high]
    ax.set_yticks(ticks, [f"{tick:.10g}" for tick in ticks])
    ax.set_yticks([], minor=True)
