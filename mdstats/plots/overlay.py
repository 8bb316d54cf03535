"""Several fits on one set of axes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.fit.fitted import Fit
from mdstats.inference.comparable import check_comparable, entry
from mdstats.plots import adjusted, layers
from mdstats.plots.canvas import figure_of, panels
from mdstats.plots.rows import dot
from mdstats.plots.text import add_legend, label_axes, label_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_fits(
    fits: Mapping[str, Any],
    var: str,
    *,
    at: Mapping[str, Any] | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw several fits' curves in one variable over the data, with each AIC in the legend.

    Parameters
    ----------
    fits : dict
        Results of mdstats by label, all of one outcome on the same rows. The points are the
        first fit's partial residuals: the outcomes themselves, if it has no other variable.
    var : str
        A variable of every fit.
    at : dict, optional
        Values of other variables, for the fits that have them; the rest are at their means.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    named = _read_fits(fits)
    label, first = next(iter(named.items()))
    along, settings = adjusted.sweep(first, var), _settings(list(named.values()), var, at)
    curves = [_curve(fit, along, held) for fit, held in zip(named.values(), settings, strict=True)]
    whole = adjusted.groups(first, None, settings[0])

    (ax,) = panels(ax)
    places = layers.scattered(along, np.zeros(len(along.places)), 1)
    row_keys = layers.draw_partial_residuals(
        ax, first, places, adjusted.at_rows(first, along, whole)
    )
    keys = [
        (layers.draw_means(ax, along, means, index, len(named)), _with_aic(*pair))
        for index, (pair, means) in enumerate(zip(named.items(), curves, strict=True))
    ]
    moved = adjusted.is_adjusted(first, along, whole)
    if moved:
        row_keys.insert(0, (dot(), f"data, adjusted by {label}"))
    label_axes(ax, var, adjusted.outcome_label(first, moved, at or {}))
    if along.levels is not None:
        label_levels(ax, along.levels)
    add_legend(ax, keys + row_keys)
    return figure_of(ax)


def _read_fits(fits: Mapping[str, Any]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping) or not fits:
        raise TypeError('give the fits in a dict, as in plot_fits({"OLS": a, "MDVLM": b}, "age")')
    for label, results in fits.items():
        if not isinstance(getattr(results, "_fit", None), Fit):
            raise TypeError(
                f"{label} is a {type(results).__name__}; give fitted results of mdstats, "
                "such as mdstats.ols(formula, data).fit()"
            )
    named = {str(label): results._fit for label, results in fits.items()}
    if len({fit.model.layout.outcome for fit in named.values()}) > 1:
        raise DataError("the fits have different outcomes, which cannot share an axis")
    # AICs side by side invite a comparison, so it must be a fair one.
    entries = [entry(label, fit) for label, fit in named.items() if not np.isnan(fit.aic)]
    for other in entries[1:]:
        check_comparable(entries[0], other)
    return named


def _settings(fits: list[Fit], var: str, at: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Each fit's part of ``at``. A name that no fit has is left in, to be refused."""
    if not isinstance(at, Mapping):
        return [adjusted.held(fit, at, var) for fit in fits]
    known = {name for fit in fits for name in fit.model.encoder.variables}
    foreign = [known - fit.model.encoder.variables.keys() for fit in fits]
    return [
        adjusted.held(fit, {name: at[name] for name in at if name not in lacks}, var)
        for fit, lacks in zip(fits, foreign, strict=True)
    ]


def _curve(fit: Fit, along: adjusted.Sweep, held: dict[str, Any]) -> Array:
    if along.levels is None and adjusted.sweep(fit, along.name).levels is not None:
        raise DataError(f"{along.name!r} is a factor in a later fit only; put that fit first")
    return adjusted.on_grid(fit, along, held)[0]


def _with_aic(label: str, fit: Fit) -> str:
    return label if np.isnan(fit.aic) else f"{label} (AIC {fit.aic:.1f})"
