"""Draw one variable's curves with their bands, turns and data. It needs no fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array, Axes, Figure
from mdstats.plots import layers
from mdstats.plots.adjusted import Sweep
from mdstats.plots.canvas import GREY, figure_of, panels
from mdstats.plots.rows import dot
from mdstats.plots.text import Key, add_legend, label_axes, label_levels
from mdstats.report.findings import Turn
from mdstats.report.formats import percent, shown

_MOST_LISTED = 3  # turns whose figures the legend gives
_WIDEST_RATIO = 1e30  # a log axis has no place for the 0 and infinity that separation gives
_HIGHEST = 1e150  # past which matplotlib's own sums may overflow


@dataclass(frozen=True, eq=False)
class Picture:
    """All that a plot of one variable shows, with no fit behind it.

    ``tables`` has a table like `curve_table`'s for each line, by its group's value or its label.
    With no ``alpha`` there are no bands. ``points`` has each row's group, height and residual.
    """

    along: Sweep
    tables: dict[Any, pd.DataFrame]
    labels: Sequence[str]
    outcome: str
    alpha: float | None
    turns: list[Turn] = field(default_factory=list)
    joined: bool = False  # each point to its curve
    data_note: str = ""
    bins: list[Array] = field(default_factory=list)
    points: tuple[Array, Array, Array] | None = None

    def draw(self, ax: Axes | None) -> Figure:
        is_ratio = "ratio" in next(iter(self.tables.values())).attrs["measure"]
        ends = (1 / _WIDEST_RATIO, _WIDEST_RATIO) if is_ratio else (-_HIGHEST, _HIGHEST)
        return self._within(*ends)._draw(panels(ax)[0], is_ratio)

    def _draw(self, ax: Axes, is_ratio: bool) -> Figure:
        along = self.along
        earlier = ax.dataLim.intervaly.copy() if ax.has_data() else []
        attrs = next(iter(self.tables.values())).attrs
        if is_ratio:
            ax.set_yscale("log")
        data_keys = self._draw_data(ax)
        points = ax.dataLim.intervaly.copy() if self.points else []
        lines, keys, limits = self._draw_curves(ax)
        guide = [1.0] if is_ratio else [0.0] if attrs["ref"] is not None else []
        for height in guide:
            ax.axhline(height, color=GREY, linewidth=0.8, linestyle=":", label="_no effect")
        keys = self._draw_turns(ax, lines, keys)
        heights = [line.get_ydata() for line in lines.values()] + [each[1] for each in self.bins]
        strip = along.levels is None and self.points is None
        layers.set_frame(
            ax, along, np.concatenate([*heights, guide, points, earlier]), limits, strip
        )
        label_axes(ax, along.name, self.outcome + self._against())
        if along.levels is not None:
            label_levels(ax, along.levels)
        is_free = strip and not len(earlier)
        add_legend(ax, keys + data_keys, self._skyline(ax.dataLim.y1) if is_free else None)
        if is_ratio:
            layers.ratio_ticks(ax)
        elif not guide and ax.dataLim.y0 >= 0:
            # The room for the distribution and the legend is no part of the outcome's range.
            bottom, top = ax.get_ylim()
            most = 1.0 if self.outcome.startswith("probability") and ax.dataLim.y1 <= 1 else top
            if bottom < 0 or most < top:
                ticks = (float(f"{tick:.12g}") for tick in ax.get_yticks())  # 1 may be just over 1
                ax.set_yticks([tick for tick in ticks if max(bottom, 0) <= tick <= most])
        return figure_of(ax)

    def _within(self, least: float, most: float) -> Picture:
        tables = {key: table.copy() for key, table in self.tables.items()}
        for table in tables.values():
            table.iloc[:, -4:-1] = table.iloc[:, -4:-1].clip(least, most)
        bins = [np.vstack([each[:1], each[1:].clip(least, most)]) for each in self.bins]
        return replace(self, tables=tables, bins=bins)

    def _draw_curves(self, ax: Axes) -> tuple[dict[Any, Any], list[Key], Array]:
        along, count = self.along, len(self.tables)
        lines, keys, bands = {}, [], [np.empty((2, 0))]
        for index, ((group, table), label) in enumerate(
            zip(self.tables.items(), self.labels, strict=True)
        ):
            places = table.iloc[:, -5].to_numpy(float) if along.levels is None else along.grid
            values = table.iloc[:, -4:-1].to_numpy(float).T
            lines[group] = artist = layers.draw_means(ax, along, places, values[0], index, count)
            if self.alpha is not None:
                bands.append(values[1:])
                artist = layers.draw_interval(ax, along, places, values[1:], index, count), artist
                label += f", {percent(self.alpha)} CI"
            keys.append((artist, label))
        return lines, keys, np.concatenate(bands, axis=1)

    def _draw_turns(self, ax: Axes, lines: dict[Any, Any], line_keys: list[Key]) -> list[Key]:
        """Gives the lines' legend entries and the turns'. A group's turn joins that of its line."""
        keys = dict(zip(lines, line_keys, strict=True))
        labels = dict(zip(lines, self.labels, strict=True))
        shared: dict[str, Any] = {}
        (low, high), alpha = self.along.grid[[0, -1]], self.alpha or 0.0
        # Many turns' figures would fill the plot, so those with the same verdict share an entry.
        is_listed = len(self.turns) <= _MOST_LISTED
        for turn in (turn for turn in self.turns if low <= turn.estimate <= high):
            text = turn.described(alpha) if is_listed else f"{turn.kind}, {percent(alpha)} CI"
            text = text.replace(", but", ",\nbut")
            if not turn.supported:
                text += f"\nnot confirmed by the shape test: {turn.verdict}"
            for group in (group for group in lines if turn.group in (None, group)):
                colour = "black" if len(lines) == 1 else lines[group].get_color()
                height = np.interp(turn.estimate, *lines[group].get_data())
                marker = layers.draw_turn(ax, self.along, turn, height, colour)
                if is_listed and turn.group is not None:
                    keys[group] = keys[group][0], f"{labels[group]}: {text}"
                else:
                    shared.setdefault(text, marker)
        return [*keys.values(), *((marker, text) for text, marker in shared.items())]

    def _draw_data(self, ax: Axes) -> list[Key]:
        keys = []
        if self.bins:
            key = layers.draw_bins(ax, self.bins, self.along)
            keys.append((key, "binned estimates" + self.data_note))
        if self.points is not None:
            keys += [(dot(), "data" + self.data_note)] * bool(self.data_note)
            keys += layers.draw_partial_residuals(ax, self.along, *self.points, self.joined)
        elif self.along.levels is None:
            keys.append(layers.draw_distribution(ax, self.along))
        return keys

    def _skyline(self, highest: float) -> Array:
        top = -4 if self.alpha is None else -2
        parts = [table.iloc[:, [-5, top]].to_numpy(float).T for table in self.tables.values()]
        places, heights = np.concatenate([*parts, *(each[[0, 3]] for each in self.bins)], axis=1)
        return np.array([places, np.minimum(heights, highest)])

    def _against(self) -> str:
        refs = [table.attrs["ref"] for table in self.tables.values()]
        if refs[0] is None:
            return "\nagainst the average row" * self.outcome.startswith("hazard ratio")
        if len({shown(ref) for ref in refs}) > 1:
            return "\nagainst each curve's turn"
        return f"\nagainst {self.along.name} = {shown(refs[0])}"
