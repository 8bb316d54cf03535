"""Several fits on one set of axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdstats._typing import At, Axes, Figure
from mdstats.errors import DataError
from mdstats.fit.fitted import Fit
from mdstats.inference.comparable import check_comparable, entry
from mdstats.plots import adjusted
from mdstats.plots.curves import table_along, with_data
from mdstats.plots.picture import Picture
from mdstats.report.gathering import round_percentiles
from mdstats.report.subject import single

_ALPHA = 0.05  # of the binned estimates


def plot_fits(
    fits: Mapping[str, Any],
    var: str,
    *,
    ref: Any = None,
    at: At = None,
    points: bool = False,
    bins: int | None = None,
    xlim: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw several fits' curves in one variable over the data, with each AIC in the legend.

    Parameters
    ----------
    fits : dict
        Results of mdstats by label, all of one outcome on the same rows. The binned estimates or
        points are adjusted by the first fit.
    var : str
        A variable of every fit.
    at : dict, optional
        Values of other variables, for the fits that have them; the rest are at their means.
    ref, points, bins, xlim : optional
        As in `plot`. Cox models are by default drawn against the median.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    named = _read_fits(fits)
    label, first = next(iter(named.items()))
    model, along = first.model, adjusted.sweep(first.model, var, xlim, points)
    if ref is None and model.specification.free_level:
        # Each fit has an average row of its own, so their hazard ratios need a common reference.
        ref = along.levels[0] if along.levels else float(round_percentiles(model, var)[2])
    tables, groups = {}, []
    for (name, fit), held in zip(
        named.items(), _settings(list(named.values()), var, at), strict=True
    ):
        if along.levels is None and adjusted.sweep(fit.model, var).levels is not None:
            raise DataError(f"{var!r} is a factor in a later fit only; put that fit first")
        groups += adjusted.groups(model, None, held)
        tables[name] = table_along(single(fit), along, groups[-1], ref, _ALPHA)
    moved = adjusted.is_adjusted(model, var, groups[:1])
    outcome = adjusted.outcome_label(model, tables[label].attrs["measure"], moved, at or {})
    labels = [_with_aic(*pair) for pair in named.items()]
    picture = Picture(
        along, tables, labels, outcome, None, data_note=f", adjusted by {label}" * moved
    )
    return with_data(picture, first, groups[:1], bins, points, _ALPHA).draw(ax)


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
    if len({(fit.model.layout.outcome, fit.model.family_kind.name) for fit in named.values()}) > 1:
        raise DataError("the fits have different outcomes or families, which cannot share an axis")
    # AICs side by side invite a comparison, so it must be a fair one.
    entries = [entry(label, fit) for label, fit in named.items() if not np.isnan(fit.aic)]
    for other in entries[1:]:
        check_comparable(entries[0], other)
    return named


def _settings(fits: list[Fit], var: str, at: At) -> list[dict[str, Any]]:
    """Each fit's part of ``at``. A name that no fit has is left in, to be refused."""
    if not isinstance(at, Mapping):
        return [adjusted.held(fit.model, at, var) for fit in fits]
    known = {name for fit in fits for name in fit.model.encoder.variables}
    foreign = [known - fit.model.encoder.variables.keys() for fit in fits]
    return [
        adjusted.held(fit.model, {name: at[name] for name in at if name not in lacks}, var)
        for fit, lacks in zip(fits, foreign, strict=True)
    ]


def _with_aic(label: str, fit: Fit) -> str:
    return label if np.isnan(fit.aic) else f"{label} (AIC {fit.aic:.1f})"
