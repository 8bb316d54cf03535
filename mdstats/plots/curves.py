"""The adjusted curve in one variable, with its band, its turn and the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import check_alpha
from mdstats.fit.fitted import Fit
from mdstats.inference.curve_table import curve_table
from mdstats.inference.reference import check_curves_differ
from mdstats.plots import adjusted, layers
from mdstats.plots.adjusted import Group, Sweep
from mdstats.plots.canvas import GREY, figure_of, panels
from mdstats.plots.rows import dot
from mdstats.plots.text import Key, add_legend, label_axes, label_levels
from mdstats.plots.turns import draw_turns, inside_turns
from mdstats.report.findings import Turn
from mdstats.report.formats import percent, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDEST_RATIO = 1e30  # a log axis has no place for the 0 and infinity that separation gives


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
    bins: list[Array] = field(default_factory=list)
    points: tuple[Array, Array, Array] | None = None
    joined: bool = False  # each point to its curve
    data_note: str = ""

    def draw(self, ax: "Axes | None") -> "Figure":
        is_ratio = "ratio" in next(iter(self.tables.values())).attrs["measure"]
        picture = self._within(1 / _WIDEST_RATIO, _WIDEST_RATIO) if is_ratio else self
        return picture._draw(panels(ax)[0], is_ratio)

    def _draw(self, ax: "Axes", is_ratio: bool) -> "Figure":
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
        keys += draw_turns(ax, along, self.turns, lines, self.alpha or 0.0)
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
                ax.set_yticks([tick for tick in ax.get_yticks() if max(bottom, 0) <= tick <= most])
        return figure_of(ax)

    def _within(self, least: float, most: float) -> "Picture":
        tables = {key: table.copy() for key, table in self.tables.items()}
        for table in tables.values():
            table.iloc[:, -4:-1] = table.iloc[:, -4:-1].clip(least, most)
        bins = [np.vstack([each[:1], each[1:].clip(least, most)]) for each in self.bins]
        return replace(self, tables=tables, bins=bins)

    def _draw_curves(self, ax: "Axes") -> tuple[dict[Any, Any], list[Key], Array]:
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

    def _draw_data(self, ax: "Axes") -> list[Key]:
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


def table_along(
    fit: Fit, along: Sweep, group: Group, ref: Any, alpha: float, more: Any = ()
) -> pd.DataFrame:
    """On the grid and at ``more`` places, but not past the group's own rows."""
    values = along.values
    if along.levels is None:
        own = along.places[group.rows]
        ends = [own.min(), own.max()] if len(own) < len(along.places) else along.grid[[0, -1]]
        low, high = np.clip(ends, along.grid[0], along.grid[-1])
        values = np.union1d(values, more)
        values = np.union1d(values[(values > low) & (values < high)], [low, high])
    return curve_table(fit, along.name, values, ref, group.at, None, alpha)


def with_data(
    picture: Picture, fit: Fit, groups: list[Group], bins: int | None, points: bool, alpha: float
) -> Picture:
    """With ``fit``'s binned estimates or partial residuals."""
    if bins is not None and not (isinstance(bins, int | np.integer) and bins >= 0):
        raise ValueError(f"bins is {bins!r}; give a whole number, or 0 for none")
    refs = [table.attrs["ref"] for table in picture.tables.values()][: len(groups)]
    if points:
        members = np.zeros(len(picture.along.places), dtype=int)
        for index, group in enumerate(groups):
            members[group.rows] = index
        found = adjusted.partial_residuals(fit, picture.along, groups, refs)
        picture, bins = replace(picture, points=(members, *found)), bins or 0
    return replace(picture, bins=adjusted.binned(fit, picture.along, groups, refs, bins, alpha))


@one_thread()
def curve(
    fit: Fit,
    var: str,
    ref: Any,
    by: str | None,
    at: Mapping[str, Any] | None,
    points: bool,
    residuals: bool,
    bins: int | None,
    xlim: Any,
    alpha: float,
) -> Picture:
    check_alpha(alpha)
    model, points = fit.model, points or residuals
    along, held = adjusted.sweep(model, var, xlim, points), adjusted.held(model, at, var, by)
    if by is not None and by not in model.encoder.variables:
        check_curves_differ(model, var, by)
    groups = adjusted.groups(model, by, held)
    turns = inside_turns(fit, along, by, groups, alpha)
    if xlim is None and along.levels is None:
        ends = [*along.grid[[0, -1]], *(turn.estimate for turn in turns if turn.supported)]
        along = replace(along, grid=np.linspace(min(ends), max(ends), len(along.grid)))
    places = [turn.estimate for turn in turns] + [ref] * isinstance(ref, Real)
    tables = {
        by and group.at[by]: table_along(fit, along, group, ref, alpha, places) for group in groups
    }
    first = next(iter(tables.values())).attrs
    moved = adjusted.is_adjusted(model, var, groups)
    label = adjusted.outcome_label(model, first["measure"], moved, held)
    labels = [group.label for group in groups]
    picture = Picture(along, tables, labels, label, alpha, turns, joined=residuals)
    return with_data(picture, fit, groups, bins, points, alpha)
