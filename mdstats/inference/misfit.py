"""Where the data depart from a fit: by bins of a variable, and through a Cox model's time."""

import numpy as np

from mdstats._typing import Array
from mdstats.families.cox import Cox
from mdstats.fit import covariance
from mdstats.fit.fitted import Fit

_STEPS = 4  # of scoring, each at most 1 on a ratio's log scale


def bin_shifts(fit: Fit, bins: Array, count: int) -> tuple[Array, Array]:
    """What each bin's rows would add to the fitted predictor, with its standard error.

    ``bins`` has each row's bin, or ``count`` for a row in none. Every bin has rows.
    """
    family, errors = fit.model.family, fit.off_edges.errors
    shifts, longest = np.zeros(count + 1), 1.0 if fit.model.link.ratio_name else np.inf

    def totals(values: Array | None) -> Array:
        return np.bincount(bins, values, count + 1)[:count]

    # Only a ratio's scale has room for a mean wherever a step may lead.
    for _ in range(_STEPS if fit.model.link.ratio_name else 1):
        eta = fit.eta + shifts[bins]
        response, weights = family.working(eta)
        scores = (response - eta) * (1.0 if weights is None else weights)
        information = np.where(totals(weights) > 0, totals(weights), np.nan)
        shifts[:count] += np.nan_to_num(totals(scores) / information).clip(-longest, longest)
    if errors.dependent:
        parts = ((scores * (bins == index))[None] for index in range(count))
        robust = np.ravel([covariance.meat(errors, family, part, fit.df_resid) for part in parts])
    else:
        robust = totals(scores * scores / (1.0 if family.counts is None else family.counts))
    # A bin with few rows or events can show too little spread of its own.
    return shifts[:count], np.sqrt(np.fmax(robust, fit.scale * information)) / information


def schoenfeld_residuals(family: Cox, eta: Array) -> tuple[Array, Array]:
    """The events' rows, and each one's predictor less its mean over the rows then at risk."""
    events, full = np.flatnonzero(family.status), family.with_offset(eta)
    risks = np.exp(full - full.max()) * (1.0 if family.weights is None else family.weights)
    strata = np.zeros(len(eta)) if family.strata is None else family.strata
    wanted = (strata + 1j * family.outcome)[events]  # complex numbers sort by their real part first

    def from_then_on(times: Array) -> Array:
        keys = strata + 1j * times
        order = np.argsort(keys)
        tails = np.cumsum(np.array([risks, risks * eta])[:, order[::-1]], axis=1)[:, ::-1]
        return np.pad(tails, [(0, 0), (0, 1)])[:, np.searchsorted(keys[order], wanted)]

    # Later strata are in both sums, and cancel.
    entries = np.full(len(eta), family.outcome.min() - 1) if family.entry is None else family.entry
    total, moment = from_then_on(family.outcome) - from_then_on(entries)
    return events, eta[events] - moment / np.where(total > 0, total, np.nan)
