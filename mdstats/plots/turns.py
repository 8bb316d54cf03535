"""Turning points on a curve, each with the verdict of the shape test."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from mdstats.errors import DataError
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.reference import check_curves_differ
from mdstats.inference.turning import turning_point
from mdstats.plots.adjusted import Group, Sweep
from mdstats.plots.text import Key
from mdstats.report.findings import Turn
from mdstats.report.formats import percent, shown
from mdstats.report.gathering import turn_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LISTED = 3


def inside_turns(
    fit: Fit, along: Sweep, by: str | None, groups: list[Group], alpha: float
) -> list[Turn]:
    """Groups whose curves differ only in height share one turn, from all the rows."""
    if along.levels is not None:
        return []
    settings: list[tuple[Any, dict[str, Any], Any]]
    settings = [(None, {k: v for k, v in groups[0].at.items() if k != by}, None)]
    if by is not None:
        with suppress(DataError):
            check_curves_differ(fit.model, along.name, by)
            settings = [(group.at[by], group.at, group.rows) for group in groups]
    found = []
    for value, at, rows in settings:
        curve = Curve(fit, along.name, at)
        if any(curve.low <= place <= curve.high for place, _ in curve.turns()):
            found.append(turn_of(turning_point(fit, along.name, at, alpha, None, rows), value))
    return [turn for turn in found if turn.inside]


def draw_turns(
    ax: "Axes", along: Sweep, turns: list[Turn], lines: dict[Any, Any], alpha: float
) -> list[Key]:
    """``lines`` has each group's drawn curve."""
    keys: dict[str, Any] = {}
    for turn in turns:
        label = turn.described(alpha).replace(", but", ",\nbut")
        if len(turns) > _MOST_LISTED:
            # Each one's numbers would fill the plot, so those with the same verdict share an entry.
            label = f"{turn.kind}, {percent(alpha)} CI"
        elif turn.group is not None:
            label = f"{shown(turn.group)}: {label}"
        if not turn.supported:
            label += f"\nnot confirmed by the shape test: {turn.verdict}"
        for group, line in lines.items():
            if turn.group in (None, group) and along.grid[0] <= turn.estimate <= along.grid[-1]:
                colour = "black" if len(lines) == 1 else line.get_color()
                height = np.interp(turn.estimate, *line.get_data())
                keys.setdefault(label, _draw_turn(ax, along, turn, height, colour))
    return [(marker, label) for label, marker in keys.items()]


def _draw_turn(ax: "Axes", along: Sweep, turn: Turn, height: float, colour: str) -> object:
    ends = np.array([turn.lower, turn.upper])
    visible = np.clip(ends, along.grid[0], along.grid[-1])
    style: dict[str, Any] = {"color": colour, "linewidth": 1.2, "zorder": 4}
    ax.plot(visible, [height] * 2, label="_turn interval", **style)
    for end, cut, arrow in zip(visible, visible != ends, "<>", strict=True):
        ax.plot(end, height, marker=arrow if cut else "|", **style)
    style["mfc"] = colour if turn.supported and np.isnan(turn.preferred) else "white"
    return ax.plot(turn.estimate, height, "D-", markersize=6, label="_turn", **style)[0]
