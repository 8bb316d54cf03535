"""What is needed to compare fits, ours or statsmodels', and the check that they are comparable."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families
from statsmodels.regression.linear_model import WLS

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.families.gaussian import gaussian_loglike, rounding_ssr
from mdstats.fit.fitted import Fit


@dataclass(frozen=True, eq=False)
class Entry:
    """A Gaussian fit on one convention: ``k`` leaves out the error variance."""

    name: str
    outcome: str
    endog: Array
    weights: Array
    nobs: float
    index: pd.Index
    variables: Mapping[str, Any]
    k: int
    ssr: float
    llf: float
    fitted: Any = None  # statsmodels' only; ours are made on demand
    exog: Array | None = None


def entry(name: str, fit: Any) -> Entry:
    fit = getattr(fit, "_fit", fit)
    return _ours(name, fit) if isinstance(fit, Fit) else _theirs(name, fit)


def _ours(name: str, fit: Fit) -> Entry:
    model, design = fit.model, fit.model.design
    if model.weight_kind == "sampling":
        raise ValueError(
            f"{name} has sampling weights, so it has no likelihood or AIC; "
            "test its terms with wald_test_terms()"
        )
    weights = np.ones(1) if model.weights is None else model.weights
    return Entry(
        name,
        model.layout.outcome,
        design.endog,
        weights,
        model.totals.nobs,
        design.index,
        design.variables,
        fit.solution.rank,
        fit.solution.deviance,
        fit.llf,
    )


def _theirs(name: str, results: Any) -> Entry:
    model = getattr(results, "model", None)
    if isinstance(model, WLS):
        precision, counts = np.asarray(model.weights, dtype=float), np.ones(1)
    elif isinstance(getattr(model, "family", None), families.Gaussian):
        precision, counts = results.model.var_weights, results.model.freq_weights
    else:
        raise TypeError(
            f"{name} is a {type(results).__name__}; give fitted results of mdstats, or of "
            "statsmodels' OLS, WLS or Gaussian GLM"
        )
    endog, fitted = np.asarray(results.model.endog, float), np.asarray(results.fittedvalues)
    weights = np.broadcast_to(precision * counts, endog.shape)
    nobs = float(np.broadcast_to(counts, endog.shape).sum())
    ssr = float(weights @ (endog - fitted) ** 2)
    spread = weights @ (endog - np.average(endog, weights=weights)) ** 2
    floor = rounding_ssr(spread, weights @ endog**2)
    log_weights = float(np.broadcast_to(counts * np.log(precision), endog.shape).sum())
    labels = results.model.data.row_labels
    return Entry(
        name,
        str(results.model.endog_names),
        endog,
        weights,
        nobs,
        pd.RangeIndex(len(endog)) if labels is None else labels,
        {},
        round(nobs - results.df_resid),
        ssr,
        gaussian_loglike(max(ssr, floor), nobs, log_weights),
        fitted,
        np.asarray(results.model.exog, float),
    )


def check_comparable(a: Entry, b: Entry) -> Array | slice:
    """Refuse fits of different rows, outcomes or weights. Gives ``b``'s rows in ``a``'s order."""
    names = f"{a.name} and {b.name}"
    order = _matching_rows(a, b)
    if order is None:
        raise DataError(
            f"{names} were fitted to different rows ({len(a.endog):,} and {len(b.endog):,}); "
            "drop the rows that are incomplete for any of the models, and fit them all again"
        )
    if not _close(a.endog, b.endog[order]):
        raise DataError(
            f"{names} have different outcomes ({a.outcome} and {b.outcome}) or different rows; "
            "fit both to the same values"
        )
    weights = b.weights[order] if len(b.weights) > 1 else b.weights
    if not _close(*np.broadcast_arrays(a.weights, weights)) or not np.isclose(a.nobs, b.nobs):
        raise DataError(f"{names} have different weights; fit both with the same ones")
    return order


def _close(a: Array, b: Array) -> bool:
    """To the precision of float32, in which one of the fits may have worked."""
    return a is b or bool((np.abs(a - b) <= 3e-7 * np.abs(a) + 1e-7 * a.std()).all())


def _matching_rows(a: Entry, b: Entry) -> Array | slice | None:
    if len(a.index) != len(b.index):
        return None
    if a.index.equals(b.index):
        return slice(None)
    if a.index.is_unique and b.index.is_unique and a.index.nlevels == b.index.nlevels:
        order = b.index.get_indexer(a.index)
        if (order >= 0).all() and _close(a.endog, b.endog[order]):
            return np.asarray(order)
    # Arrays, or a reset index, leave only the values to go by.
    counted = pd.RangeIndex(len(a.index))
    shared = a.variables.keys() & b.variables.keys()
    same = all(np.array_equal(a.variables[name], b.variables[name]) for name in shared)
    unlabelled = a.index.equals(counted) or b.index.equals(counted)
    return slice(None) if unlabelled and same and _close(a.endog, b.endog) else None
