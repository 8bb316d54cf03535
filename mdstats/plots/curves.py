"""The adjusted curve in one variable, with its band, the data and the turning point."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mdstats._typing import Array
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit
from mdstats.plots import adjusted, layers
from mdstats.plots.adjusted import Group, Sweep
from mdstats.plots.canvas import GREY, figure_of, line_style, panels
from mdstats.plots.text import Key, add_legend, label_axes, label_levels, percent
from mdstats.plots.turns import draw_turns, inside_turns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def curve(
    fit: Fit,
    var: str,
    by: str | None,
    at: Mapping[str, Any] | None,
    residuals: bool,
    alpha: float,
    ax: "Axes | None",
) -> "Figure":
    along, held = adjusted.sweep(fit, var), adjusted.held(fit, at, var, by)
    groups = adjusted.groups(fit, by, held)
    critical = critical_value(alpha, fit.df_tests)
    curves = [adjusted.on_grid(fit, along, group.at) for group in groups]
    turns = inside_turns(fit, along, groups, alpha)

    (ax,) = panels(ax)
    row_keys = _draw_data(ax, fit, along, groups, residuals)
    keys = [
        (_draw_curve(ax, along, means, critical * errors, index, len(groups)), group.label)
        for index, (group, (means, errors)) in enumerate(zip(groups, curves, strict=True))
    ]
    keys = [(artists, f"{label}, {percent(alpha)} CI") for artists, label in keys]
    moved = adjusted.is_adjusted(fit, along, groups)
    label_axes(ax, var, adjusted.outcome_label(fit, moved, held))
    if along.levels is not None:
        label_levels(ax, along.levels)
    add_legend(ax, keys + draw_turns(ax, along, turns, len(groups)) + row_keys)
    return figure_of(ax)


def _draw_curve(
    ax: "Axes", along: Sweep, means: Array, margins: Array, index: int, count: int
) -> tuple[Any, Any]:
    line = layers.draw_means(ax, along, means, index, count)
    return layers.draw_interval(ax, along, means - margins, means + margins, index, count), line


def _draw_data(
    ax: "Axes", fit: Fit, along: Sweep, groups: list[Group], residuals: bool
) -> list[Key]:
    members = np.zeros(len(along.places), dtype=int)
    for index, group in enumerate(groups):
        members[group.rows] = index
    # At levels, position tells the groups apart, and coloured points would hide the intervals.
    palette = np.array([line_style(index)["color"] for index in range(len(groups))], dtype=object)
    colours = palette[members] if len(groups) > 1 and along.levels is None else GREY
    places = layers.scattered(along, members, len(groups))
    heights = adjusted.at_rows(fit, along, groups)
    keys = layers.draw_partial_residuals(ax, fit, places, heights, colours)
    return [*keys, layers.draw_segments(ax, fit, places, heights)] if residuals else keys
