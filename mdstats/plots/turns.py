"""Turning points on a curve, each with the verdict of the shape test."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.turning import TurningPoint, turning_point
from mdstats.plots.adjusted import Group, Sweep
from mdstats.plots.canvas import line_style
from mdstats.plots.text import Key, percent, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LISTED = 3


class Turn(NamedTuple):
    group: Group
    colour: str
    point: TurningPoint
    height: float


def inside_turns(fit: Fit, along: Sweep, groups: list[Group], alpha: float) -> list[Turn]:
    """Intervals take many refits, so groups that turn at the same place share one."""
    if along.levels is not None:
        return []
    found: list[Turn] = []
    for index, group in enumerate(groups):
        curve = Curve(fit, along.name, group.at)
        places = [place for place, _ in curve.turns() if curve.low <= place <= curve.high]
        if not places:
            continue
        near = 1e-7 * (curve.high - curve.low)
        same = [t.point for t in found if any(abs(t.point.estimate - x) < near for x in places)]
        point = same[0] if same else turning_point(fit, along.name, group.at, alpha)
        if point.inside:
            height = curve.eta(np.array([point.estimate]))[0]
            colour = "black" if len(groups) == 1 else line_style(index)["color"]
            found.append(Turn(group, colour, point, float(height)))
    return found


def draw_turns(ax: "Axes", along: Sweep, turns: list[Turn], n_groups: int) -> list[Key]:
    markers = [_draw_turn(ax, along, turn) for turn in turns]
    if len(turns) == n_groups and all(turn.point is turns[0].point for turn in turns):
        return [(markers[0], _described(turns[0].point, n_groups))]
    if len(turns) > _MOST_LISTED:
        # Each one's numbers would fill the plot, so those with the same verdict share an entry.
        points = [turn.point for turn in turns]
        labels = [f"{p.kind}, {percent(p.alpha)} CI\n{_verdict(p, n_groups)}" for p in points]
        return [(markers[labels.index(label)], label) for label in dict.fromkeys(labels)]
    return [
        (marker, f"{turn.group.label}: {_described(turn.point, n_groups)}")
        for marker, turn in zip(markers, turns, strict=True)
    ]


def _draw_turn(ax: "Axes", along: Sweep, turn: Turn) -> object:
    point, ends = turn.point, np.array(turn.point.conf_int)
    visible = np.clip(ends, along.grid[0], along.grid[-1])
    style: dict[str, Any] = {"color": "black", "linewidth": 1.2, "zorder": 4}
    ax.plot(visible, [turn.height] * 2, label="_turn interval", **style)
    for end, cut, arrow in zip(visible, visible != ends, "<>", strict=True):
        ax.plot(end, turn.height, marker=arrow if cut else "|", **style)
    style |= {"mfc": turn.colour} if point.supported else {"mfc": "white", "mec": turn.colour}
    return ax.plot(point.estimate, turn.height, "D-", markersize=6, label="_turn", **style)[0]


def _described(point: TurningPoint, n_groups: int) -> str:
    low, high = (shown(float(end)) if np.isfinite(end) else "unbounded" for end in point.conf_int)
    interval = f"{percent(point.alpha)} CI {low} to {high}"
    return f"{point.kind} at {shown(point.estimate)} ({interval})\n{_verdict(point, n_groups)}"


def _verdict(point: TurningPoint, n_groups: int) -> str:
    test = "shape test" if n_groups == 1 else "shape test on all rows"
    doubt = "" if point.supported else ", so the turn is not confirmed"
    return f"{test}: {point.verdict}{doubt}"
